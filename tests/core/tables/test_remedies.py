"""Every remedy of every awkward file is followed, and must give the right table."""

import json
from datetime import date, timedelta
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from plurisk.core.errors import InputError
from tests.core.tables.files import (
    as_csv,
    as_parquet,
    as_statistical,
    as_xlsx,
    cells_of,
    displayed,
    formatted,
    read,
)

ROWS = 40
LAB = [round(0.5 + 0.03 * n, 2) for n in range(ROWS)]
AGES = [45 + n * 7 % 41 for n in range(ROWS)]
DAYS = [str(date(2014, 1, 13) + timedelta(31 * n)) for n in range(ROWS)]
WORDS = ["légère", "sévère"] * (ROWS // 2)
BOXES = ["1", "1,2", "2", "2,4", "4", "1,4", "", "2"] * 5
STAYS = [n / 4 for n in range(1, ROWS + 1)]


def table(write=as_csv, **columns):
    columns = {"age": AGES} | columns
    return write([list(columns), *map(list, zip(*columns.values(), strict=True))])


def but(cells, **changes):
    """`but(cells, r7="x")` has "x" in row 7 of the file, whose header is row 1."""
    return [changes.get(f"r{row}", cell) for row, cell in enumerate(cells, 2)]


def ticked(box):
    return [int(box in cell) if cell else None for cell in BOXES]


def transport(version):
    first, second = (
        as_statistical("xport", pd.DataFrame({"x": cells}), table_name=name, file_format_version=version)
        for name, cells in (("VISITS", [1, 2]), ("COHORT", LAB))
    )
    return first + second[240:]


def with_stray_byte(content):
    return (content.encode() if isinstance(content, str) else content).replace(b"QQ", b"\xb5g")


NOTES = but([""] * ROWS, r7="QQ")
IN_UNIT = [f"{value} mg/dL" for value in LAB]
NO_SEVENTH = {"x": but(LAB, r7=None)}
NO_DAY = {"x": but(DAYS, r7=None)}
SAS_DAYS = [(date.fromisoformat(day) - date(1960, 1, 1)).days for day in DAYS]
PARTIAL = but(DAYS, r7="2014-06", r8="2014", r9="UNJUL2014")
HALF_PARTIAL = [day if n % 3 == 0 else day[:7] for n, day in enumerate(DAYS)]
SWAPPED = but([f"{day[5:7]}/{day[8:]}/{day[:4]}" for day in DAYS], r7="25/06/2014")
PRESSURES = [f"{110 + n}/{60 + n}" for n in range(ROWS)]
SPLIT = {"x_1": [*range(110, 110 + ROWS)], "x_2": [*range(60, 60 + ROWS)]}
PHONES = [2025550100 + n for n in range(ROWS)]
PATIENTS = [["id", "x"], *([f"P{n}", value] for n, value in enumerate(LAB))]

# The file, the options sent, words in the advice, and for each remedy the columns that it must give.
CASES = {
    "another unit": (
        table(x=but(IN_UNIT, r7="106 µmol/L")),
        {},
        ["mg/dL", "'106 µmol/L' in row 7"],
        [NO_SEVENTH],
    ),
    "a unit that converts": (
        table(creatinine=but(IN_UNIT, r7="221 µmol/L", r8="12 mg/L")),
        {},
        ["unit=creatinine:mg/dL"],
        [{"creatinine": pytest.approx(but(LAB, r7=2.5, r8=1.2))}, {"creatinine": but(LAB, r7=None, r8=None)}],
    ),
    "another unit first": (
        table(x=but(IN_UNIT, r2="106 µmol/L")),
        {},
        ["'106 µmol/L' in row 2"],
        [{"x": but(LAB, r2=None)}],
    ),
    "a missing unit": (table(x=but(IN_UNIT, r7=0.65)), {}, ["'0.65' in row 7"], [{"x": LAB}, NO_SEVENTH]),
    "a missing unit in a sheet": (
        table(as_xlsx, x=but(IN_UNIT, r7=106)),
        {},
        ["'106' in row 7"],
        [NO_SEVENTH],
    ),
    "a stray unit": (table(x=but(LAB, r7="0.65mg/dL")), {}, ["row 7"], [{"x": LAB}, NO_SEVENTH]),
    "a stray unit of another size": (table(x=but(LAB, r7="106 µmol/L")), {}, ["row 7"], [NO_SEVENTH]),
    "half in another unit": (
        table(x=IN_UNIT[:21] + [f"{n} µmol/L" for n in range(100, 119)]),
        {},
        ["19 cells", "row 23"],
        [{"x": LAB[:21] + [None] * 19}, {"x": IN_UNIT[:21] + [ANY] * 19}],
    ),
    "a unit of two words": (
        table(x=but([f"{age} mL/min/1.73 m2" for age in AGES], r7="1.2 mL/s")),
        {},
        ["row 7"],
        [{"x": but(AGES, r7=None)}],
    ),
    "a code among levels": (table(x=but(WORDS, r7=-9)), {}, ["'-9' in row 7"], [{"x": but(WORDS, r7="-9")}]),
    "a word among units": (table(x=but(IN_UNIT, r7="clotted")), {}, ["'clotted' in row 7"], [NO_SEVENTH]),
    "a word among durations": (
        formatted("[h]:mm", but([hours / 24 for hours in STAYS], r7="still in")),
        {},
        ["durations", "'still in' in row 7"],
        [{"x": but(STAYS, r7=None)}],
    ),
    "odd cells in two columns": (
        table(x=but(LAB, r7="clotted"), y=but(DAYS, r9="soon"), z=but(LAB, r3="<0.5")),
        {"numeric": ["age"]},
        ["row 7", "row 9", "row 3"],
        [NO_SEVENTH | {"y": but(DAYS, r9=None), "z": but(LAB, r3=z)} for z in (0.5, 0.25, None)],
    ),
    "one leading zero": (
        table(x=but(LAB, r7="00.65")),
        {},
        ["'00.65' in row 7"],
        [{"x": but([*map(str, LAB)], r7="00.65")}],
    ),
    "no such day": (
        table(x=but(DAYS, r7="2014-02-30")),
        {},
        ["row 7"],
        [NO_DAY, {"x": but(DAYS, r7="2014-02-30")}],
    ),
    "one date in the other order": (
        table(x=SWAPPED),
        {},
        ["'25/06/2014' in row 7"],
        [NO_DAY, {"x": SWAPPED}],
    ),
    "partial dates": (
        table(x=PARTIAL),
        {},
        ["3 are partial dates"],
        [{"x": but(DAYS, r7=None, r8=None, r9=None)}, {"x": PARTIAL}],
    ),
    "mostly partial dates": (
        table(x=HALF_PARTIAL),
        {},
        ["26 are partial dates"],
        [{"x": [day if len(day) > 7 else None for day in HALF_PARTIAL]}, {"x": HALF_PARTIAL}],
    ),
    **{
        f"a year past 9999 in {name}": (content, {}, ["'x'", "row 6"], [NO_DAY, {"x": but(DAYS, r7=ANY)}])
        for name, content in {
            "Stata": displayed("dta", "%td", but(SAS_DAYS, r7=6_596_000)),
            "SAS": displayed("xport", "DATE9.", but(SAS_DAYS, r7=1e30)),
            "Parquet": as_parquet(
                x=pa.array([day - 3653 for day in but(SAS_DAYS, r7=6_596_000)], pa.date32())
            ),
        }.items()
    },
    "a mistyped year": (
        table(x=but(DAYS, r7="2104-06-17")),
        {},
        ["'2104-06-17' in row 7"],
        [NO_DAY, {"x": but(DAYS, r7="2104-06-17")}],
    ),
    "day numbers": (table(date=[day + 21916 for day in SAS_DAYS]), {}, ["Excel"], [{"date": DAYS}]),
    "dates as digits": (table(x=[day.replace("-", "") for day in DAYS]), {}, ["dates"], [{"x": DAYS}]),
    "a stray byte in SPSS": (
        with_stray_byte(as_statistical("sav", pd.DataFrame({"x": WORDS, "note": NOTES}))),
        {},
        ["character set"],
        [{"x": WORDS}],
    ),
    "a stray byte in stated UTF-8": (
        with_stray_byte(table(x=WORDS, note=NOTES)),
        {"encoding": "utf-8"},
        ["row 7"],
        [{}, {"x": WORDS}],
    ),
    "a wrong encoding": (
        table(x=WORDS).encode("cp1252"),
        {"encoding": "utf-8"},
        ["row 2"],
        [{"x": WORDS}, {}],
    ),
    **{
        f"{code} for missing beside {cells[0]}": (
            table(x=but(cells, r7=code, r8=code)),
            {"missing": ["n/r"]},
            [f"'x': It holds {code} in 2 rows", "code for missing"],
            [{"x": but(cells, r7=None, r8=None)}],
        )
        for code, cells in [
            (-9, LAB),
            (-1, AGES),
            (-1, [0, 1] * 20),
            (999, AGES),
            (99.9, LAB),
            (9, [1, 2] * 20),
            (-999, [-3, -1.5, 0, 5] * 10),
        ]
    },
    "a code that is a value elsewhere": (
        table(x=but(LAB, r7=99, r8=99), y=range(60, 100)),
        {},
        ["99 in 2 rows"],
        [{"x": but(LAB, r7=None, r8=None), "y": [*range(60, 100)]}],
    ),
    "two codes": (
        table(as_xlsx, x=but(AGES, r7=-8, r8=-9)),
        {},
        ["-9 and -8"],
        [{"x": but(AGES, r7=None, r8=None)}],
    ),
    "a pile of zeros": (
        table(x=[0] * 5 + AGES[5:], died=[0, 1] * 20),
        {},
        ["0 in 5 rows"],
        [{"x": [None] * 5 + AGES[5:], "died": [0, 1] * 20}],
    ),
    "a pile in another unit": (
        table(x=[70, 88, 106, 95, 120, *LAB[5:]]),
        {},
        ["70 to 120 in 5 rows"],
        [{"x": [None] * 5 + LAB[5:]}],
    ),
    **{
        f"a code labelled {label}": (
            as_statistical(
                "sav", pd.DataFrame({"x": but(AGES, r7=0)}), variable_value_labels={"x": {0: label}}
            ),
            {},
            [f"0 = {label}"],
            [{"x": but(AGES, r7=cell)} for cell in cells],
        )
        for label, cells in [("unknown", [0]), ("see notes", [None, 0])]
    },
    "top-coded ages": (
        table(x=but(AGES, r7="90+", r8="> 89", r9="90 or older")),
        {},
        ["top-coded", "row 7"],
        [{"x": but(AGES, r7=90, r8=89, r9=90)}],
    ),
    "bounds counted as text": (
        table(x=but(AGES, r7="90+")),
        {"numeric": ["x"]},
        ["row 7"],
        [{"x": but(AGES, r7=90)}],
    ),
    "boxes or decimals": (
        table(x=BOXES),
        {},
        ["lists", "categorical", "decimal"],
        [
            {f"x_{box}": ticked(box) for box in "124"},
            {"x": [cell or None for cell in BOXES]},
            {"x": [float(cell.replace(",", ".")) if cell else None for cell in BOXES]},
        ],
    ),
    "boxes": (
        table(x=[cell.replace(",", "; ") for cell in BOXES]),
        {},
        ["'1; 2' in row 3"],
        [{"x_4": ticked("4")}],
    ),
    "pairs": (table(x=PRESSURES), {}, ["pairs", "'110/60' in row 2"], [SPLIT]),
    "pairs as numeric": (table(x=PRESSURES), {"numeric": ["age", "x"]}, ["empty"], [SPLIT, {"x": PRESSURES}]),
    "words as numeric": (table(x=WORDS), {"numeric": ["x"]}, ["empty"], [{"x": WORDS}]),
    "numbers as dates": (table(x=LAB), {"date": ["x"]}, ["empty"], [{"x": LAB}]),
    "every value as missing": (
        table(x=[0, 1] * 20),
        {"missing": ["0", "1.0"]},
        ["empty"],
        [{"x": [0, 1] * 20}],
    ),
    "every bound as missing": (
        table(x=["<5", "<10"] * 20),
        {"numeric": ["x"], "detection_limits": "missing"},
        ["empty"],
        [{"x": [5, 10] * 20}],
    ),
    "words as pairs": (table(x=WORDS), {"split": ["x"]}, ["neither"], [{"x": WORDS}]),
    "long numbers": (table(x=PHONES), {}, ["phone numbers"], [{"x": [*map(str, PHONES)]}]),
    "postcodes": (
        table(postcode=[46200 + n % 15 for n in range(ROWS)]),
        {},
        ["postcodes", "read as text"],
        [{"postcode": [str(46200 + n % 15) for n in range(ROWS)]}],
    ),
    "an unlisted level": (table(x=WORDS), {"levels": ["x:sévère"]}, ["'légère'"], [{"x": WORDS}]),
    "a unit that is no time": (
        as_parquet(x=[timedelta(1)]),
        {"unit": ["x:kg"]},
        ["durations"],
        [{"x": [one]} for one in (86_400, 1440, 24, 1)],
    ),
    "a format that isn't in the file": (
        displayed("xport", "SEXF.", [1, 2]),
        {},
        ["SEXF"],
        [{"x": ["1", "2"]}],
    ),
    "codes whose format isn't in the file": (
        displayed("xport", "RACEF.", [1, 2, 3] * 3),
        {},
        ["RACEF", "read as codes"],
        [{"x": [1, 2, 3] * 3}],
    ),
    **{
        f"two tables in transport file {v}": (
            transport(v),
            {},
            ["'COHORT'", "'VISITS'"],
            [{"x": LAB}, {"x": [1, 2]}],
        )
        for v in (5, 8)
    },
    "two tables in JSON": (
        json.dumps({"a": [{"x": 1}], "b": [{"x": 2}]}),
        {},
        ["'a' and 'b'"],
        [{"x": [1]}, {"x": [2]}],
    ),
    **{
        f"two tables in {write.__name__}": (
            write([*PATIENTS, [], ["Visits"], ["id", "day", "x"], ["P1", 3, 70], ["P1", 9, 71]]),
            {},
            ["row 44"],
            [{"x": LAB}, {"x": [70, 71]}],
        )
        for write in (as_csv, as_xlsx)
    },
    "rows of labels and units": (
        as_csv(
            [["age", "x"], ["Age at entry", "Creatinine"], ["years", "mg/dL"], *zip(AGES, LAB, strict=True)]
        ),
        {},
        ["rows 2 and 3"],
        [{"x": LAB, "age": AGES}],
    ),
    "a total": (as_csv([*PATIENTS, ["Total", 43.4]]), {}, ["row 42"], [{"x": [*LAB, 43.4]}]),
    "a note": (as_csv([*PATIENTS, ["Jo Bloggs"]]), {}, ["row 42"], [{"x": [*LAB, None]}]),
    "a total that doesn't add up": (
        as_csv([*PATIENTS, ["Total", 52]]),
        {},
        ["Row 42"],
        [{"x": LAB}, {"x": [*LAB, 52]}],
    ),
    "either mark": ("id;x\n1;1,234\n", {}, ["row 2"], [{"x": [1234]}, {"x": [1.234]}]),
    "either order": ("id,x\n1,01/02/2024\n", {}, ["row 2"], [{"x": ["2024-02-01"]}, {"x": ["2024-01-02"]}]),
    "the wrong order": (
        "id,x\n1,25/01/2024\n",
        {"date_order": "month_first"},
        ["row 2"],
        [{"x": ["2024-01-25"]}, {"x": ["25/01/2024"]}],
    ),
    "a short row": ("id,y,x\n1,2,3\n4,5\n6,7,8\n", {}, ["Row 3"], [{"x": [3, None, 8]}, {"x": [3, 8]}]),
    "a long row": ("id,x\n1,2\n3,4,5\n6,7\n", {}, ["Row 3"], [{"x": [2, 7]}]),
    "no header": ("1,54\n2,61\n", {}, ["Row 1"], [{"column_2": [54, 61]}]),
    "no such header": ("id,x\n1,2\n", {"header_row": 9}, ["past the end"], [{"x": [2]}]),
    "one name twice": ("x,x\n1,2\n", {}, ["'x'"], [{"x": [1], "x_2": [2]}]),
    "the wrong format": ("id,x\n1,2\n", {"format": "spss"}, ["format"], [{"x": [2]}]),
    "no such sheet": (as_xlsx(PATIENTS), {"sheet": "Labs"}, ["'Sheet'"], [{"x": LAB}]),
    "spellings of a level": ("x\nMale\nmale\nmale\n", {}, ["'Male'"], [{"x": ["Male", "male", "male"]}]),
    "none among numbers": ("x\n1\nnone\n2\n", {}, ["row 3"], [{"x": [1, 0, 2]}, {"x": [1, None, 2]}]),
    "a number with the other mark": (
        table(x=but([str(value).replace(".", ",") for value in LAB], r7="1.125")),
        {},
        ["'1.125' in row 7"],
        [NO_SEVENTH, {"x": but(LAB, r7=1125)}],
    ),
    "a point in a file with both marks": (
        'a,b,x\n1.5,"2,5",1.234\n',
        {},
        ["'1.234' in row 2"],
        [{"x": [1.234]}, {"x": [1234]}],
    ),
    "two rows of names": (
        as_csv(
            [["id", "x", "y"], *([n, n / 2, n] for n in range(5)), ["id", "x", "y", "z"], *[[9, 8, 7, 6]] * 3]
        ),
        {},
        ["Rows 1 and 7"],
        [{"z": [6] * 3}, {"x": [0, 0.5, 1, 1.5, 2]}],
    ),
    "a word among codes": ("x\n0\n1\n1?\n", {}, ["'1?' in row 4"], [{"x": [0, 1, None]}]),
    "padded amounts": ("x\n01\n02\n01\n", {}, ["row 2"], [{"x": [1, 2, 1]}]),
}


def advice(content, options):
    """Everything that is said about a file, and every remedy."""
    try:
        warnings = read(content, **options).warnings
    except InputError as error:
        return error.detail, error.remedies
    return " ".join(w.message for w in warnings), [remedy for w in warnings for remedy in w.remedies]


@pytest.mark.parametrize("name", CASES)
def test_each_remedy_gives_the_right_table(name):
    content, sent, words, results = CASES[name]
    said, remedies = advice(content, sent)
    assert [word for word in words if word not in said] == [], said
    assert len(remedies) == len(results), remedies
    for remedy, expected in zip(remedies, results, strict=True):
        assert remedy.request == "upload"
        options = remedy.applied_to(sent)
        reading = read(content, **options)
        assert {name: cells_of(reading, name) for name in expected} == expected, remedy
        assert all(column.distinct for column in reading.table.columns)
        assert remedy not in advice(content, options)[1]


def test_a_remedy_keeps_what_was_sent_before():
    sent = {"missing": ["n/r"], "numeric": ["age", "x"], "decimal": "."}
    (split, _) = advice(table(x=PRESSURES), sent)[1]
    assert split.applied_to(sent) == sent | {"numeric": ["age"], "split": ["x"]}
    (missing, _) = advice(table(day=but(DAYS, r7="2104-06-17"), x=LAB), sent)[1]
    assert missing.options == {"missing": ["n/r", "2104-06-17"]}


rng = np.random.default_rng(0)
ORDINARY = {
    "a scale around 0": [-2, -1, 0, 1, 2, 3] * 10,
    "a scale from -1": [-1, 0, 1, 2, 3] * 10,
    "saturations": [99, 98, 97, 99, 96, 92, 99, 98] * 10,
    "a score to 9": [*range(10)] * 5,
    "counts": rng.poisson(2, 500),
    "skewed results": rng.lognormal(0, 1.5, 500).round(2),
    "doses with many zeros": [0] * 60 + [*range(5, 45)],
    "follow-up that ends at a year": [*rng.integers(1, 365, 50), *[365] * 200],
    "halves with a comma": ["1", "1,5", "2", "2,5", "3", "3,5"] * 5,
    "decimal commas": ["0,8", "0,9", "1", "1,2", "1,3", "2"] * 5,
    "doses as levels": ["5 mg", "10 mg", "placebo"] * 10,
    "labelled codes": ["1 none", "2 mild", "3 severe"] * 10,
    "acuities": ["20/20", "20/40", "20/200"] * 10,
    "dipsticks": ["negative", "1+", "2+", "3+"] * 10,
    "births": [str(date(1901 + n, 1, 1)) for n in range(90)],
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_column_gets_no_advice(name):
    assert advice(as_csv([["id", "x"], *enumerate(ORDINARY[name])]), {}) == ("", [])


OPERATIONS = [
    ["operation", "age", "sex"],
    *([("partial", "subtotal")[n % 2], AGES[n], "FM"[n % 2]] for n in range(9)),
]


@pytest.mark.parametrize("write", [as_csv, as_xlsx])
@pytest.mark.parametrize(
    ("last", "kept"),
    [
        (["total", 52, "F"], True),
        (["median", 52, "M"], True),
        (["Total", sum(AGES[:9]), None], False),
        (["Mean", round(np.mean(AGES[:9]), 1), None], False),
        (["Total", None, None], False),
    ],
)
def test_a_last_row_goes_only_on_the_evidence_of_its_cells(write, last, kept):
    assert read(write([*OPERATIONS, last])).table.row_count == 9 + kept
    assert read(write([*OPERATIONS, last]), last_row=11).table.row_count == 10


def test_a_last_row_in_doubt_is_likelier_a_patient_if_its_label_stands_among_levels():
    first, second = advice(as_csv([*OPERATIONS, ["total", 52, None]]), {})[1]
    assert (first.options, second.options) == ({"last_row": 11}, {"skip_rows": [11]})


def test_sums_without_a_label_are_a_total():
    reading = read(table(x=LAB) + f"{sum(AGES)},43.4\n")
    assert (cells_of(reading, "x"), reading.read_as.skipped_rows) == (LAB, [42])


@pytest.mark.parametrize("above", ["#Age\tLevel\n#NUMBER\tNUMBER\n#1\t1\n", "# a\tb\tc\td\n", "#one\n#two\n"])
def test_comments_above_the_header_are_passed_over(above):
    assert cells_of(read(above + table(x=LAB).replace(",", "\t")), "x") == LAB
    assert cells_of(read("#" + table(x=LAB)), "#age") == AGES


def test_a_column_that_was_never_filled_in_may_be_emptied():
    reading = read(table(x=[-9] * ROWS), missing=["-9"])
    assert [(warning.code, warning.columns) for warning in reading.warnings] == [("empty_column", ["x"])]


def test_a_pile_at_the_highest_age_is_named():
    (warning,) = read(as_csv([["age"], *([min(age, 90)] for age in range(50, 100))])).warnings
    assert (warning.code, "90, is in 10 rows" in warning.message) == ("top_coded", True)
