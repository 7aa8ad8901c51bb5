"""What a format declares about a column or a file is read as declared, or named in a warning."""

import io
import re
import uuid
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from plurisk.core.tables.table import Table
from tests.core.tables.files import (
    as_parquet,
    as_statistical,
    as_xlsx,
    cells_of,
    codes_of,
    displayed,
    formatted,
    one_column,
    read,
    refusal,
)

DAY = 86_400
SAS_DAY = (date(2014, 2, 9) - date(1960, 1, 1)).days
SPSS_DAY = (date(2014, 2, 9) - date(1582, 10, 14)).days * DAY
NOON, STAYS = "2014-02-09T12:00:00", [6.5 * 3600, 26.5 * 3600]
DISPLAYS = [
    *(
        ("sav", f, [SPSS_DAY], "date", ["2014-02-09"])
        for f in ("DATE11", "JDATE7", "MOYR8", "QYR8", "WKYR10")
    ),
    *(("sav", f, [SPSS_DAY + DAY / 2], "date", [NOON]) for f in ("DATETIME23.2", "YMDHMS19")),
    ("sav", "DATE11", [DAY, SPSS_DAY + 2_000_000 * DAY], "date", ["1582-10-15", "7489-12-03"]),
    *(("sav", f, STAYS, "hours", [6.5, 26.5]) for f in ("TIME8", "DTIME12", "MTIME8")),
    ("sav", "DTIME12", [556 * DAY, -DAY], "days", [556, -1]),
    ("sav", "TIME5", [30_600, 82_800, 60], "text", ["08:30", "23:00", "00:01"]),
    ("sav", "WKDAY9", [1, 7], "categorical", ["Sunday", "Saturday"]),
    ("sav", "MONTH9", [2, 12], "categorical", ["February", "December"]),
    ("sav", "N5", [101, 46222, 7], "text", ["00101", "46222", "00007"]),
    *(("sav", f, [12.5], "numeric", [12.5]) for f in ("PCT8.1", "DOLLAR8.2", "E10.3", "Z5")),
    *(("dta", f, [SAS_DAY], "date", ["2014-02-09"]) for f in ("%td", "%-tdDD/NN/CCYY", "%d", "%dM_d,_CY")),
    ("dta", "%td", [-1, -100_000], "date", ["1959-12-31", "1686-03-17"]),
    *(("dta", f, [(SAS_DAY + 0.5) * DAY * 1000], "date", [NOON]) for f in ("%tcDDmonCCYY_HH:MM", "%tcHH:MM")),
    ("dta", "%tcHH:MM:SS", [1000 * stay for stay in STAYS], "hours", [6.5, 26.5]),
    ("dta", "%tw", [54 * 52 + 5, -1], "date", ["2014-02-05", "1959-12-24"]),
    ("dta", "%tmMon_CCYY", [649, -1], "date", ["2014-02-01", "1959-12-01"]),
    ("dta", "%tq", [217], "date", ["2014-04-01"]),
    ("dta", "%th", [109], "date", ["2014-07-01"]),
    ("dta", "%ty", [2014], "date", ["2014-01-01"]),
    ("dta", "%05.0f", [101, 46222, 7], "text", ["00101", "46222", "00007"]),
    *(("dta", f, [12], "numeric", [12]) for f in ("%tg", "%9.2fc", "%02.0f")),
    *(
        ("xport", f, [SAS_DAY], "date", ["2014-02-09"])
        for f in ("DATE9.", "E8601DA10.", "MONYY7.", "YYQ6.", "WORDDATE18.", "EURDFDD10.", "NLDATE20.")
    ),
    *(
        ("xport", f, [(SAS_DAY + 0.5) * DAY], "date", [NOON])
        for f in ("DATETIME20.", "DTDATE9.", "E8601DZ20.", "NLDATM30.", "TOD8.")
    ),
    *(("xport", f, STAYS, "hours", [6.5, 26.5]) for f in ("TIME8.", "HHMM5.", "MMSS8.", "HOUR4.1")),
    ("xport", "Z5.", [101, 46222, 7], "text", ["00101", "46222", "00007"]),
    *(("xport", f, [12.5], "numeric", [12.5]) for f in ("BEST12.", "8.2", "COMMA9.1", "Z5.2")),
]


def kind_of(reading):
    column = reading.table.find("x")
    return column.unit or column.type


@pytest.mark.parametrize(("kind", "display", "stored", "read_as", "expected"), DISPLAYS, ids=str)
def test_a_display_format_says_what_the_numbers_are(kind, display, stored, read_as, expected):
    reading = read(displayed(kind, display, [*stored, None]))
    assert (kind_of(reading), cells_of(reading, "x")) == (read_as, [*expected, None])
    assert not reading.warnings


@pytest.mark.parametrize(
    ("kind", "display", "code"),
    [
        ("xport", "SEXF.", "unknown_format"),
        ("dta", "%tbnyse", "unknown_format"),
        ("dta", "%tC", "leap_seconds"),
    ],
)
def test_a_format_that_cannot_be_read_rightly_is_named(kind, display, code):
    assert codes_of(read(displayed(kind, display, [1, 2]))) == [code]


def test_numeric_gives_a_date_as_it_is_stored():
    assert cells_of(read(displayed("dta", "%ty", [2014]), numeric=["x"]), "x") == [2014]


HOURS = [6.5, 26.5, 1450.5, 9000, -2]
CELL_FORMATS = [
    *((f, [h / 24 for h in HOURS], "hours", HOURS) for f in ("[h]:mm", "h:mm", "[$-F400]h:mm:ss\\ AM/PM")),
    ("[h]:mm:ss", [556, 273], "days", [556, 273]),
    ("mm:ss", [90 / DAY, 45 / DAY], "hours", [0.025, 0.0125]),
    ("h:mm", [0.25, 0.5, 0.75], "text", ["06:00", "12:00", "18:00"]),
    ("h:mm", [datetime(2014, 2, 9, 12)], "date", [NOON]),
    ("mmm-yy", [date(2014, 2, 9)], "date", ["2014-02-09"]),
    *(
        (f, [101, 46222, 7], "text", ["00101", "46222", "00007"])
        for f in ("00000", "000\\-00", '"No. "00000')
    ),
    *((f, [0.46, 7], "numeric", [0.46, 7]) for f in ("0%", '0.00" mmHg"', "#,##0.00", "0.00E+00", "00")),
]


@pytest.mark.parametrize(("display", "stored", "read_as", "expected"), CELL_FORMATS, ids=str)
@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_a_cell_format_says_what_the_numbers_are(display, stored, read_as, expected, epoch):
    reading = read(formatted(display, [*stored, "n/a"], epoch))
    assert (kind_of(reading), cells_of(reading, "x")) == (read_as, [*expected, None])
    assert not reading.warnings


def test_an_xls_file_is_read_by_its_values_and_warns_of_the_rest():
    """Its columns have the formats h:mm, [h]:mm, 00000 and h:mm, then formulas, then dates."""
    reading = read(Path(__file__).with_name("formats.xls").read_bytes(), as_written=["f"])
    assert cells_of(reading, "stay") == cells_of(reading, "el") == [6.5, 26.5, 48, 1500.5]
    assert (cells_of(reading, "at")[0], cells_of(reading, "d")[0]) == ("02:00", "2012-04-03")
    assert codes_of(reading) == ["unknown_format"]
    assert "uncalculated_formulas" in [decision.code for decision in reading.read_as.columns]


def test_formulas_without_results_are_counted():
    content = as_xlsx([["kg", "x"], [70, "=A2*2"], [80, 160], [90, "=A4*2"], [60, "=A5*2"]])

    def with_results(result):
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
            for name in old.namelist():
                new.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>%d</v>" % result, old.read(name)))
        return file.getvalue()

    for file in (content, with_results(0)):
        assert "'x': It has 3 formulas without a stored result, first in row 2" in refusal(file)
        assert cells_of(read(file, as_written=["x"]), "x") == [None, 160, None, None]
    calculated = read(with_results(7))
    assert (cells_of(calculated, "x"), calculated.warnings) == ([7, 160, 7, 7], [])


@pytest.mark.parametrize(
    ("cells", "read_as", "expected"),
    [
        *(
            (pa.array([timedelta(556), timedelta(273)], pa.duration(unit)), "days", [556, 273])
            for unit in ("s", "ms", "us", "ns")
        ),
        (pa.array([timedelta(milliseconds=450), timedelta(hours=-2)]), "hours", [0.45 / 3600, -2]),
        (
            pa.array([time(8, 30), time(9), time(0, 0, 1)], pa.time64("ns")),
            "text",
            ["08:30", "09:00", "00:00:01"],
        ),
        (pa.array([date(1500, 1, 1), date(8999, 1, 1)]), "date", ["1500-01-01", "8999-01-01"]),
        (pa.array([datetime(2014, 2, 9, 12)], pa.timestamp("s")), "date", [NOON]),
        (pa.array(np.array([1.5, 2.25], np.float16)), "numeric", [1.5, 2.25]),
        (pa.array([255, 7], pa.uint8()), "numeric", [255, 7]),
        (pa.array([b"a", b"b"], pa.large_binary()), "categorical", ["a", "b"]),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), "categorical", [str(uuid.UUID(int=1))]),
    ],
    ids=lambda one: str(getattr(one, "type", "")),
)
def test_a_parquet_type_is_read_as_itself(cells, read_as, expected):
    reading = read(as_parquet(x=cells))
    assert (kind_of(reading), cells_of(reading, "x"), reading.warnings) == (read_as, expected, [])


def test_sparks_timestamps_may_lie_outside_the_range_of_nanoseconds():
    content = as_parquet({"use_deprecated_int96_timestamps": True}, x=pa.array([datetime(9999, 12, 31)]))
    assert cells_of(read(content), "x") == ["9999-12-31"]


@pytest.mark.parametrize(("length", "start"), [("M", "2014-05-01"), ("Q", "2014-04-01"), ("D", "2014-05-09")])
def test_a_period_of_pandas_is_its_start(length, start):
    content = pd.DataFrame({"x": pd.PeriodIndex(["2014-05-09", None], freq=length)}).to_parquet()
    assert cells_of(read(content), "x") == [start, None]


def test_other_parquet_types_are_named():
    maps = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))
    for content, name in [
        (as_parquet(x=[[1], [2]]), "list"),
        (as_parquet(x=maps), "map"),
    ]:
        (warning,) = read(content).warnings
        assert (warning.code, name in warning.message) == ("unknown_type", True)


def test_a_duration_is_the_same_in_every_format_and_in_any_unit():
    stays = pd.to_timedelta([6.5, 26.5], "h")
    files = [
        pd.DataFrame({"x": stays}).to_parquet(),
        pd.DataFrame({"x": stays}).to_csv(index=False),
        formatted("[h]:mm", [6.5 / 24, 26.5 / 24]),
        displayed("sav", "DTIME12", STAYS),
    ]
    for content in files:
        assert cells_of(read(content), "x") == [6.5, 26.5]
        in_minutes = read(content, unit=["x:minutes"])
        assert (cells_of(in_minutes, "x"), in_minutes.table.conventions.units) == (
            [390, 1590],
            {"x": "minutes"},
        )
    typed = ["06:30", "26:30", "07:00"]
    assert one_column(typed).table.find("x").written_as == "clock"
    assert cells_of(one_column(typed, numeric=["x"]), "x") == [6.5, 26.5, 7]


PAIN = ["none", "mild", "moderate", "severe"]
FELT = ["severe", "none", None, "mild", "severe"]


def labelled(kind):
    frame = pd.DataFrame({"x": [10, -1, None, 2, 10]})
    return as_statistical(
        kind, frame, variable_value_labels={"x": dict(zip([-1, 2, 5, 10], PAIN, strict=True))}
    )


@pytest.mark.parametrize(
    "reading",
    [
        lambda: read(labelled("sav")),
        lambda: read(labelled("dta")),
        lambda: read(
            pd.DataFrame({"x": pd.Categorical(FELT, PAIN, ordered=True)}).to_parquet(row_group_size=2)
        ),
        lambda: read(pd.DataFrame({"x": pd.Categorical(FELT, PAIN)}).to_parquet()),
        lambda: one_column(FELT, levels=["X:None, mild,moderate,severe"]),
    ],
)
def test_a_declared_order_holds_and_is_stored(reading):
    reading().table.write(file := io.BytesIO())
    table = Table.open(file)
    codes, levels = table.codes("x")
    assert (codes.tolist(), levels) == ([2, 0, -1, 1, 2], ("none", "mild", "severe"))
    assert table.find("x").ordered


def test_an_order_at_upload_overrides_the_files_and_may_quote_a_level():
    assert read(labelled("sav"), levels=["x:severe,mild,none"]).table.codes("x")[1] == (
        "severe",
        "mild",
        "none",
    )
    assert one_column(["b, c", "a"], levels=['x:"b, c",a']).table.codes("x")[1] == ("b, c", "a")
    assert one_column(["N", "Yes"], levels=["x:yes,no"]).table.codes("x")[1] == ("yes", "no")
    assert one_column([2, 10, 1], levels=["x:1,2,10"]).table.codes("x")[1] == ("1", "2", "10")
    assert "a column's name and a colon" in refusal("x\na\n", levels=["y:a"])


def test_a_dictionary_alone_declares_no_order():
    for content in (as_parquet(x=pa.array(FELT).dictionary_encode()), as_parquet(x=FELT)):
        assert read(content).table.codes("x")[1] == ("mild", "none", "severe")


def test_a_portable_file_is_spss():
    frame = pd.DataFrame({"AGE": [61, 68.5], "SEX": ["male", "female"]})
    reading = read(as_statistical("por", frame))
    assert (reading.read_as.format, reading.table.rows(0, 2)) == ("spss", frame.to_dict("records"))


def test_dates_are_days_since_1970():
    days = one_column(["1970-01-02", "", "1969-12-31 12:00"]).table.days("x")
    np.testing.assert_array_equal(days, [1, np.nan, -0.5])
