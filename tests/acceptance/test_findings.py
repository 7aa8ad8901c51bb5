"""Every claim, on 100 cohorts where it is false and 100 where it is clearly true."""

import pytest

from tests.support.claims import TRIALS, rates

pytestmark = pytest.mark.acceptance


def test_claims_are_rare_where_false_and_usual_where_true():
    measured = rates(TRIALS, range(100))
    print(
        "",
        *(
            f"{name}: {false:.0%} where false, {true:.0%} where true"
            for name, (false, true) in measured.items()
        ),
        sep="\n",
    )
    assert {name: own for name, own in measured.items() if own[0] > 0.1 or own[1] < 0.8} == {}
