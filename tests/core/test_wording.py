import pytest

from plurisk.core.values import Estimate
from plurisk.core.wording import counted, interval, listed, number, percent, plain, shortened, span, stated


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (-0.0, "0"),
        (0.012345, "0.0123"),
        (-2.5, "−2.50"),
        (12345.6, "12,346"),
        (99.96, "100"),
        (1e300, "1 × 10³⁰⁰"),
        (3e-9, "0.00000000300"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


def test_a_share_is_never_rounded_to_none_or_all():
    assert [percent(share) for share in (0, 1e-4, 0.1234, 0.9999, 1)] == [
        "0.0%",
        "<0.1%",
        "12.3%",
        ">99.9%",
        "100.0%",
    ]


def test_long_names_keep_the_ends_that_tell_them_apart():
    assert [shortened(f"serum creatinine\non admission_{end}", 15) for end in ("min", "max")] == [
        "serum c…ion_min",
        "serum c…ion_max",
    ]


def test_measured_values_have_no_exponent_and_no_trailing_zero():
    assert [plain(x) for x in (365.0, 2019, 4.10, 2e-5, 1.5e6, -0.0)] == [
        "365",
        "2019",
        "4.1",
        "0.00002",
        "1,500,000",
        "0",
    ]


def test_a_bound_near_zero_is_no_finer_than_its_interval():
    assert interval(Estimate(value=0.003, low=-5.7e-06, high=0.006)) == "0.003 (−0.00001 to 0.006)"


def test_a_range_never_looks_like_an_interval():
    assert span(0.1, 0.2, percent) == "from 10.0% to 20.0%"
    assert stated(Estimate(value=0.7, low=0.6, high=0.8)) == "0.700 (95% interval 0.600 to 0.800)"


def test_a_list_never_ends_in_one_more():
    assert [listed("abcde"[:n], most=3) for n in (1, 4, 5)] == ["a", "a, b, c and d", "a, b, c and 2 more"]


def test_nouns_agree_with_their_counts():
    assert [counted(1, "row"), counted(1200, "row"), counted(0, "family", "families")] == [
        "1 row",
        "1,200 rows",
        "0 families",
    ]
