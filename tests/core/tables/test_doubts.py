"""What the evidence settles is done, and what it doesn't is asked in one refusal."""

import pandas as pd
import pytest

from plurisk.core.errors import InputError
from tests.core.tables.files import as_csv, as_statistical, cells_of, codes_of, one_column, read
from tests.core.tables.test_remedies import AGES, DAYS, LAB, NOTES, WORDS, but, table, with_stray_byte

DOSES = but([1 + n % 20 for n in range(40)], r7="None")


def remedies(content):
    with pytest.raises(InputError) as caught:
        read(content)
    return caught.value.remedies


def test_one_refusal_settles_every_doubt():
    days = but(DAYS, r9="2104-06-17")
    content = table(dose=DOSES, day=days, x=but(LAB, r3="clotted"), seen=["01/02/2024"] * 40)
    offered = remedies(content)
    first, *_, last = readings = [read(content, **remedy.options) for remedy in offered]
    assert first.table.rows(5, 1)[0]["dose"] == 0
    assert (cells_of(first, "day"), cells_of(first, "x")) == (but(DAYS, r9=None), but(LAB, r3=None))
    assert (cells_of(last, "day"), cells_of(last, "dose")) == (days, but(DOSES, r7=None))
    assert {cells_of(one, "seen")[0] for one in readings} == {"2024-02-01", "2024-01-02"}


@pytest.mark.parametrize(
    "columns",
    [
        {"x": but(LAB, r7="None")},
        {"x": but(DOSES, r2=0)},
        {"x": DOSES, "age": but(AGES, r9="None")},
        {"x": DOSES, "day": but(DAYS, r9="None")},
    ],
    ids=["far from 0", "beside a 0", "also among ages", "also among dates"],
)
def test_none_is_missing_where_it_cannot_be_0(columns):
    assert cells_of(read(table(**columns)), "x")[5] is None


def test_none_is_never_0_among_ages():
    with pytest.raises(InputError, match="'None' in row 7"):
        read(table(x=but(AGES, r7="None")), not_missing=["None"])


def test_a_code_among_words_is_missing_for_new_patients_too():
    reading = read(table(x=but(WORDS, r7=-9)))
    assert cells_of(reading, "x") == but(WORDS, r7=None)
    assert reading.table.conventions.missing_codes == {"x": [(-9, -9)]}


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["AB", "AB", "ab", "A", "O"], {"AB", "A", "O"}),
        (["Ja", "Ja", "ja", "Nein"], {"Ja", "Nein"}),
        (["II", "II", "ii", "III"], {"II", "III"}),
        (["CO", "CO", "Co", "Hb"], {"CO", "Co", "Hb"}),
        (["AA", "Aa", "BB", "Bb"], {"AA", "Aa", "BB", "Bb"}),
    ],
)
def test_short_levels_join_where_case_means_nothing(cells, levels):
    assert set(cells_of(one_column(cells * 3), "x")) == levels


def labelled(cells, labels):
    return read(as_statistical("sav", pd.DataFrame({"x": cells}), variable_value_labels={"x": labels}))


def test_a_label_shows_a_code_for_missing_even_among_the_values():
    reading = labelled([*range(80, 95)], {88: "Don't know", 94: "94 or older"})
    assert cells_of(reading, "x") == [None if age == 88 else age for age in range(80, 95)]
    assert reading.table.conventions.missing_codes == {"x": [(88, 88)]}


def test_one_code_without_a_label_makes_no_category_a_quantity():
    reading = labelled([1, 2, 3, 4], {1: "white", 2: "black", 3: "asian"})
    assert reading.table.find("x").levels == ["white", "black", "asian", "4"]


@pytest.mark.parametrize("kind", ["csv", "xport", "dta"])
def test_stray_bytes_do_not_garble_utf8(kind):
    frame = pd.DataFrame({"x": WORDS, "note": NOTES})
    reading = read(with_stray_byte(frame.to_csv() if kind == "csv" else as_statistical(kind, frame)))
    assert (cells_of(reading, "x"), cells_of(reading, "note")[5]) == (WORDS, "µg")
    assert codes_of(reading) == ["mixed_encodings"]


def test_two_exports_in_two_encodings_share_their_levels():
    content = table(x=WORDS).encode() + "50,sévère\n".encode("cp1252")
    assert cells_of(read(content), "x") == [*WORDS, "sévère"]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["мужской", "женский", "тяжелая пневмония"]),
        ("cp1253", ["άνδρας", "γυναίκα", "σοβαρή πνευμονία"]),
        ("cp1250", ["mały", "średni", "ciężki przebieg"]),
        ("cp932", ["男性", "女性", "重症の肺炎です"]),
    ],
)
def test_another_alphabet_is_refused_and_a_remedy_reads_it(encoding, words):
    content = as_csv([["id", "x"], *enumerate(words * 10)]).encode(encoding)
    assert words * 10 in [cells_of(read(content, **remedy.options), "x") for remedy in remedies(content)]


@pytest.mark.parametrize("word", ["määrä", "päällikkö", "coração", "GRÖßE", "µmol/L", "m³/h", "NÃO", "Åsa"])
def test_western_text_is_not_refused(word):
    assert cells_of(read(f"id,x\n1,{word}\n".encode("cp1252")), "x") == [word]


def test_a_wide_table_is_not_taken_for_a_long_one():
    cells = [value if n % 2 else "not taken" for n, value in enumerate(LAB)]
    (remedy, *_) = remedies(table(site=["A", "B"] * 20, troponin=cells))
    assert remedy.options == {"numeric": ["troponin"]}
