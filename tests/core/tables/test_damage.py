"""Damaged files and files past a limit get a clear error."""

import gzip
import io
import json
import random
import subprocess
import sys
import zipfile
from contextlib import suppress

import pandas as pd
import pytest

from plurisk.core.errors import InputError, LimitError
from plurisk.core.limits import Limits
from tests.core.tables.files import WRITERS, as_csv, as_xlsx, read, refusal


@pytest.mark.parametrize("kind", [*WRITERS, "gzip"])
def test_a_file_cut_short_is_refused(kind):
    content = gzip.compress(as_csv().encode()) if kind == "gzip" else WRITERS[kind]()
    for length in (len(content) - 31, len(content) * 6 // 10):
        assert "cut short" in refusal(content[:length])


@pytest.mark.parametrize("kind", WRITERS)
def test_damage_raises_no_other_error(kind):
    content, rng = WRITERS[kind](), random.Random(0)
    refused = 0
    for _ in range(40):
        damaged = bytearray(content)
        start = rng.randrange(len(content))
        damaged[start : start + 16] = rng.randbytes(rng.choice([0, 16]))
        refused += 1
        with suppress(InputError):
            read(bytes(damaged)).table.rows(0, 10)
            refused -= 1
    assert refused


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \r\n\n", "empty"),
        (b"age,sex\n", "no rows"),
        (b"[]", "no rows"),
        (b'[{"a": 1}, 2]', "Row 2 is not an object"),
        (b'[{"a": 1},\n]', "line 2"),
        (b"%PDF-1.7 and so on", "PDF"),
        (b"<html><table><tr><td>1</td></tr></table>", "web page"),
        (random.Random(0).randbytes(4000), "no format that can be read"),
        (b"\0" * 100, "no format that can be read"),
    ],
    ids=range(10),
)
def test_what_is_no_table_is_named(content, cause):
    assert cause in refusal(content)


def test_a_zip_archive_is_named():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("cohort.csv", as_csv())
    assert "zip archive" in refusal(file.getvalue())


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(("limit", "size"), [("max_rows", 6), ("max_columns", 9), ("max_cells", 54)])
def test_a_limit_is_exact_and_named(kind, limit, size):
    content = WRITERS[kind]()
    assert read(content, Limits(**{limit: size})).table.row_count == 6
    with pytest.raises(LimitError, match=f"limit is {size - 1} .*PLURISK_{limit.upper()}"):
        read(content, Limits(**{limit: size - 1}))


@pytest.mark.parametrize(
    "write",
    [
        lambda rows: gzip.compress(as_csv(rows).encode()),
        as_xlsx,
        lambda rows: pd.DataFrame(rows[1:], columns=rows[0]).to_parquet(),
    ],
)
def test_the_size_once_unpacked_counts(write):
    content = write([["note", "x"], *[["long " * 1000, 1]] * 200])
    assert len(content) < 100_000
    with pytest.raises(LimitError, match="PLURISK_MAX_UPLOAD_BYTES"):
        read(content, Limits(max_upload_bytes=100_000))


def test_a_far_off_cell_is_refused_before_the_sheet_is_allocated():
    with pytest.raises(LimitError, match="PLURISK_MAX_CELLS"):
        read(as_xlsx(edit=lambda book: book.active.cell(1_000_000, 16_000, "stray")))


@pytest.mark.parametrize("depth", [40, 5000])
def test_json_depth_is_bounded(depth):
    with pytest.raises(LimitError, match="PLURISK_MAX_JSON_DEPTH"):
        read("[" + '{"a":' * depth + "1" + "}" * depth + "]")


@pytest.mark.parametrize("wrapped", ['// exported today\n[{"age": 71}]', '```json\n[{"age": 71}]\n```'])
def test_json_under_a_comment_or_a_fence_is_refused_as_json(wrapped):
    assert "not valid JSON" in refusal(wrapped)


def test_the_api_imports_no_reader():
    code = "import json, sys, plurisk_api.app;print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert not {"pandas", "pyreadstat", "python_calamine", "charset_normalizer"} & set(modules)
