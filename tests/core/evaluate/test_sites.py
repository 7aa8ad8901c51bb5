"""Leaving one site out, and pooling the sites."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError
from plurisk.core.evaluate.groups.sites import evaluate_sites
from plurisk.core.evaluate.rows import evaluated_rows
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.families.training import train
from plurisk.core.metrics.pooling import pool
from plurisk.findings.subgroups import site_findings
from tests.support.cohorts import OUTCOMES, clinic, study_of, table_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FRAME = clinic(600).assign(hospital=np.arange(600) % 6 * 10)
FEATURES = ["age", "smoker"]


def by_site(frame, kind="binary", family=None):
    prepared = study_of(frame, OUTCOMES[kind], features=FEATURES, fold_by="Hospital")
    fit, table = train(prepared, family or Logistic(), 0, "cpu"), table_of(frame)
    judged = evaluated_rows(fit.model, table, fit.validation.rows)
    return prepared, evaluate_sites(fit.model, table, judged, fit.validation.predictions, 0, 0)


@pytest.mark.parametrize(
    ("estimates", "errors", "expected"),
    [
        (
            [0.8, 1.1, 0.95, 1.4, 0.7, 1.02],
            [0.1, 0.12, 0.08, 0.2, 0.15, 0.09],
            [0.969188727, 0.751990609, 1.186386845, 0.555358868, 1.383018585, 0.018777569, 0.605405637],
        ),
        ([1, 1.02, 0.97], [0.1, 0.2, 0.15], [0.995081967, *[0.945006878, 1.045157056] * 2, 0, 0]),
    ],
)
def test_pooling_is_that_of_metafor(estimates, errors, expected):
    found = pool(np.array(estimates), np.array(errors))
    figures = [found.mean, *found.confidence, *found.prediction, found.tau_squared, found.i_squared]
    assert figures == pytest.approx(expected, abs=1e-8)


def test_each_site_is_judged_by_a_fit_to_the_others():
    prepared, found = by_site(FRAME)
    assert (prepared.question.folds, found.column) == (6, "hospital")
    for site in found.sites:
        own, others = (FRAME[(FRAME.hospital == int(site.site)) == inside] for inside in (True, False))
        fit = LogisticRegression(C=np.inf, tol=1e-10, solver="newton-cholesky").fit(
            others[FEATURES], others.died
        )
        risks = fit.predict_proba(own[FEATURES])[:, 1]
        assert site.metrics["roc_auc"].value == pytest.approx(roc_auc_score(own.died, risks))
        assert site.metrics["observed_expected"].value == pytest.approx(own.died.sum() / risks.sum())
    areas, errors = np.array([(s.metrics["roc_auc"].value, s.std_errors["roc_auc"]) for s in found.sites]).T
    pooled, ahead = pool(logit(areas), errors), found.pooled["roc_auc"].prediction_interval
    assert found.pooled["roc_auc"].estimate.value == pytest.approx(expit(pooled.mean))
    assert [ahead.low, ahead.high] == pytest.approx(expit(pooled.prediction))


def test_the_site_is_no_feature():
    frame = FRAME[[*FEATURES, "hospital", "died"]]
    assert study_of(frame, OUTCOMES["binary"], fold_by="hospital").question.features == FEATURES


def test_a_site_without_events_and_rows_without_a_site_are_kept_but_not_pooled():
    frame = FRAME.assign(
        died=FRAME.died.mask(FRAME.hospital == 0, 0), hospital=FRAME.hospital.mask(FRAME.index < 2)
    )
    prepared, found = by_site(frame)
    assert (len(prepared.cohort), [notice.code for notice in prepared.design.warnings]) == (
        600,
        ["missing_site"],
    )
    assert (found.sites[0].events, found.sites[0].metrics["roc_auc"].value) == (0, None)
    assert (len(found.sites), found.pooled["roc_auc"].sites) == (6, 5)
    (finding,) = site_findings(found, Phrases.of(prepared.question), "m", "the model")
    assert "Over the 5 with enough patients" in finding.message


@pytest.mark.parametrize(("kind", "first"), [("continuous", "rmse"), ("time_to_event", "roc_auc")])
def test_two_sites_give_no_prediction_interval(kind, first):
    _, found = by_site(FRAME.assign(hospital=FRAME.index % 2), kind, Ridge(penalty=1))
    assert next(iter(found.pooled)) == first
    assert [one.prediction_interval for one in found.pooled.values()] == [None] * 3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hospital": FRAME.index}, "several patients each"),
        ({"patient": FRAME.index % 599}, "1 patient has rows in more than one"),
        ({"died": FRAME.died * (FRAME.hospital == 0)}, "Fewer than two sites"),
    ],
)
def test_sites_that_cannot_be_left_out_are_refused(changes, cause):
    frame = FRAME.assign(patient=FRAME.index).assign(**changes)
    with pytest.raises(InputError, match=cause):
        study_of(frame, OUTCOMES["binary"], features=FEATURES, fold_by="hospital", patient_id="patient")


@pytest.mark.parametrize(("without", "together"), [({}, []), ({0: 0}, [0, 50]), ({0: 0, 20: 1}, [0, 20])])
def test_merged_sites_give_every_fold_both_outcomes(without, together):
    frame = FRAME.head(599).assign(died=lambda one: one.hospital.map(without).fillna(one.died))
    design = study_of(
        frame, OUTCOMES["binary"], features=FEATURES, fold_by="hospital", merge_sites=True
    ).design
    folds = frame.groupby(design.fold)
    assert folds.died.nunique().tolist() == [2] * design.question.folds
    assert [sorted(own) for own in folds.hospital.unique() if len(own) > 1] == [together] * bool(together)
    assert [notice.code for notice in design.warnings] == ["sites_merged"] * bool(together)
