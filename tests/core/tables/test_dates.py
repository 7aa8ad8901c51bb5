"""Dates in many languages, months without a day, centuries, and stand-ins for no date."""

from datetime import date, timedelta

import pytest
from babel.dates import format_date

from plurisk.core.errors import InputError
from tests.core.tables.files import cells_of, codes_of, one_column, refusal

DAYS = [date(2021, 1, 13) + timedelta(17 * n) for n in range(44)]
ISO = list(map(str, DAYS))
NOW = date.today().year
LANGUAGES = (
    "en_GB en_US de de_AT fr es pt it nl ca ro da nb sv fi et lv lt pl cs sk sl hr sr hu tr el ru uk bg"
)


@pytest.mark.parametrize("language", f"{LANGUAGES} he hi id vi ja zh ko".split())
@pytest.mark.parametrize("length", ["medium", "long"])
def test_dates_are_read_as_a_language_writes_them(language, length):
    reading = one_column([format_date(day, length, language) for day in DAYS])
    assert (cells_of(reading, "x"), reading.warnings) == (ISO, [])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("03. Mrz 2021", "2021-03-03"),
        ("03-MÄR-2021", "2021-03-03"),
        ("3 fevr. 2021", "2021-02-03"),
        ("1er août 2021", "2021-08-01"),
        ("03OKT2021:14:30:00", "2021-10-03T14:30:00"),
        ("3oct2021", "2021-10-03"),
        ("Sunday, August 15th, 2021", "2021-08-15"),
        ("mar. 17 août 2021", "2021-08-17"),
        ("15. Mai 2021, 14:30 Uhr", "2021-05-15T14:30:00"),
        ("2021-Aug-15", "2021-08-15"),
        ("2021年8月15日 14時30分", "2021-08-15T14:30:00"),
        ("２０２１年８月１５日", "2021-08-15"),
        ("昭和20年8月15日", "1945-08-15"),
        ("令和元年5月1日", "2019-05-01"),
    ],
)
def test_other_spellings(cell, expected):
    assert cells_of(one_column([cell]), "x") == [expected]


def test_a_name_that_two_languages_share_follows_the_others():
    assert cells_of(one_column(["5 listopada 2021", "5 stycznia 2021"]), "x")[0] == "2021-11-05"
    assert cells_of(one_column(["5 listopada 2021", "5 siječnja 2021"]), "x")[0] == "2021-10-05"
    assert one_column(["5 listopada 2021"]).table.find("x").type != "date"


@pytest.mark.parametrize("form", ["yyyy-MM", "MM/yyyy", "MMM yyyy", "LLLL yyyy", "yyyy'M'MM", "yyyy年M月"])
def test_months_are_dates_and_that_is_said(form):
    reading = one_column([format_date(day, form, "de") for day in DAYS])
    assert cells_of(reading, "x") == [str(day.replace(day=1)) for day in DAYS]
    assert codes_of(reading) == ["periods"]


def test_quarters_and_stated_months():
    assert cells_of(one_column(["2021-Q3", "2022 Q1"]), "x") == ["2021-07-01", "2022-01-01"]
    assert cells_of(one_column([202108, 202212], date=["x"]), "x") == ["2021-08-01", "2022-12-01"]
    assert cells_of(one_column(["Aug-21", "Dez-22"], date=["x"]), "x") == ["2021-08-01", "2022-12-01"]


@pytest.mark.parametrize(
    "cells",
    [
        [f"2021-{n:02}" for n in range(1, 14)],
        ["2009-10", "2010-11", "2011-12"],
        ["2020-1", "2020-2", "2021-1"],
        ["Spring 2021", "Fall 2021"],
        ["12 Main 2020", "7 Oak 1999"],
        ["October 26-31", "May 12-14"],
    ],
)
def test_what_only_looks_like_a_date_is_none(cells):
    assert cells_of(one_column(cells), "x") == cells


@pytest.mark.parametrize(
    "stand_in", ["9999-99-99", "0000-00-00 00:00:00", "99/99/9999", "9999-12-31", "1900-01-01", "1753-01-01"]
)
@pytest.mark.parametrize("rows", [1, 400])
def test_a_stand_in_for_no_date_is_missing(stand_in, rows):
    reading = one_column([*ISO, *[stand_in] * rows])
    assert (cells_of(reading, "x"), codes_of(reading)) == ([*ISO, *[None] * rows], ["no_date"])


def test_a_stand_in_may_be_a_date():
    assert cells_of(one_column([*ISO, "1900-01-01"], not_missing=["1900-01-01"]), "x")[-1] == "1900-01-01"
    births = [f"{year}-01-01" for year in range(1930, 2000)]
    assert cells_of(one_column(births), "x") == births


def short(years):
    return [f"25/06/{year % 100:02}" for year in years]


@pytest.mark.parametrize(
    "years",
    [range(NOW - 90, NOW - 40), range(NOW - 106, NOW - 50), range(NOW - 5, NOW + 1), [NOW - 75, NOW - 30]],
)
def test_two_digit_years_are_one_run_in_the_past(years):
    assert cells_of(one_column(short(years)), "x") == [f"{year}-06-25" for year in years]


def test_two_digit_years_that_may_be_planned_are_refused():
    years = range(NOW - 4, NOW + 3)
    with pytest.raises(InputError, match="nothing shows their century") as caught:
        one_column(short(years))
    planned, born = (
        cells_of(one_column(short(years), **one.options), "x") for one in caught.value.remedies[:2]
    )
    assert (planned, born) == tuple([f"{year - back}-06-25" for year in years] for back in (0, 100))
    assert "latest_year" in refusal("x\n" + "\n".join(short(range(100))))


def test_a_short_year_may_come_first():
    assert cells_of(one_column([f"{day:%y/%m/%d}" for day in DAYS]), "x") == ISO
    assert cells_of(one_column([f"{day:%d/%m/%y}" for day in DAYS]), "x") == ISO
