"""Each check of a cohort, on 100 cohorts where it is false and 100 where it is clearly true.

The false ones hold what could be mistaken for it: strong predictors, U shapes, coarse rows that coincide.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

from plurisk.core.cohort.new_patients.reading import read_rows
from plurisk.core.cohort.question import Question, RowOptions
from plurisk.core.cohort.settling import settle_cohort
from plurisk.core.cohort.training_rows import overlap_with, training_matrix
from plurisk.core.errors import InputError
from plurisk.core.evaluate.groups.sites import evaluate_sites
from plurisk.core.evaluate.rows import evaluated_rows
from plurisk.core.evaluate.shifts import feature_shifts
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.families.training import named_model, train
from plurisk.core.values import Notice
from plurisk.serving.forecaster import Forecaster
from tests.core.tables.files import read
from tests.support.clinical_tables import CHECK, DEVELOPMENT
from tests.support.cohorts import study_of, table_of

pytestmark = pytest.mark.acceptance

COHORTS = 100
BINARY = {"type": "binary", "column": "died"}
TIMED = {"type": "time_to_event", "time": "stop", "event": "died", "horizon": 200}


def patients(rng, rows=None, more=0):
    rows = rows or int(rng.choice([200, 500, 1500]))
    frame = pd.DataFrame(
        {
            "age": rng.normal(65, 10, rows).round(),
            "male": rng.integers(0, 2, rows),
            "grade": rng.integers(0, 5, rows),
            "marker": rng.normal(size=rows).round(2),
        }
    )
    signal = (frame.age - 65) / 10 + 0.3 * frame.grade - 1.4 + more
    return frame.assign(died=1 * (rng.random(rows) < expit(signal)))


def followed(rng):
    frame = patients(rng)
    event, end = rng.exponential(600 * np.exp((65 - frame.age) / 20)), rng.uniform(100, 900, len(frame))
    return frame.assign(stop=np.ceil(np.minimum(event, end)), died=1 * (event < end))


def noticed(table, outcome, **question):
    """What is refused or changed."""
    try:
        return settle_cohort(table, Question(outcome=outcome, **question)).warnings
    except InputError as error:
        return error.doubts or [Notice(code="refused", message=error.detail)]


def warned(frame, codes, outcome=BINARY):
    return any(notice.code in codes.split() for notice in noticed(table_of(frame), outcome))


def fitted(frame, **question):
    prepared = study_of(frame, BINARY, **question)
    return named_model(prepared, "logistic", Logistic().refit(prepared.cohort, 0, "cpu"))


def possible_leak(rng, true):
    """A marker with an AUC of 0.9, against a score from after the event with one of 0.99."""
    frame = patients(rng)
    return warned(frame.assign(marker=frame.marker + (3.3 if true else 1.8) * frame.died), "possible_leak")


def likely_code_by_name(rng, true):
    frame = patients(rng)
    names = ["race", "site", "hospital_id", "Centre", "ward"] if true else ["ward_days", "parity", "nyha"]
    return warned(frame.assign(**{rng.choice(names): rng.integers(1, 6, len(frame))}), "codes_as_levels")


def likely_code_by_outcome(rng, true):
    """Twelve values whose log odds run from −1.6 to 1.6: in a random order, or rising, stepping or bent."""
    x, line = rng.integers(0, 12, 1500), np.linspace(-1.6, 1.6, 12)
    shapes = [line, np.sign(line), np.abs(2 * line) - 1.6, line**3 / 2, 0 * line]
    effects = rng.permutation(line) if true else shapes[rng.integers(len(shapes))]
    return warned(patients(rng, 1500, effects[x]).assign(x=x), "codes_as_levels")


def follow_up_as_feature(rng, true):
    """Under a name that needs the data's support: the time to death or last contact, or an unrelated one."""
    frame, name = followed(rng), rng.choice(["days", "months", "t", "duration", "rtime"])
    time = frame.stop if true else rng.permutation(frame.stop)
    return warned(frame.drop(columns="stop").assign(**{name: time}), "follow_up_as_feature")


def duplicate_rows(rng, true):
    frame = patients(rng)
    return warned(pd.concat([frame, frame.head(true * len(frame) // 10)]), "copies_grouped")


def near_copies(rng, true):
    """Three rows for each patient a tenth of a standard deviation apart, or related measurements."""
    values = rng.normal(size=(600, 6)) + (not true) * rng.normal(size=(600, 1))
    own = np.arange(600) // 3 if true else np.arange(600)
    frame = pd.DataFrame((values[own] + rng.normal(0, 0.1, (600, 6))).round(2)).add_prefix("x")
    return warned(frame.assign(died=rng.integers(0, 2, 600)[own]), "copies_grouped")


def unnamed_identifier(rng, true):
    """Three visits for each patient, with a number that names them or with a cost that doesn't."""
    frame = patients(rng).loc[lambda one: one.index.repeat(3)]
    frame = frame.assign(marker=rng.normal(size=len(frame)).round(2))
    number = (
        rng.integers(10**5, 10**6, len(frame))[frame.index]
        if true
        else rng.lognormal(7, 1, len(frame)).round()
    )
    return warned(frame.assign(x=number), "patients_grouped")


def one_sided_leak(rng, true):
    """A flag that 30% of the dead have and nobody else, or 2% of patients with a risk of 90%."""
    frame = patients(rng)
    flag = rng.random(len(frame)) < (0.3 * frame.died if true else 0.02)
    died = frame.died if true else frame.died.mask(flag, 1 * (rng.random(len(frame)) < 0.9))
    return warned(frame.assign(flag=1 * flag, died=died), "possible_leak")


def code_for_missing(rng, true):
    """A tenth of a skewed measurement is -9, 999 or 0, or none is."""
    frame = patients(rng)
    values = rng.lognormal(4, 0.2 if true else rng.uniform(0.2, 1.5), len(frame)).round()
    values[rng.random(len(frame)) < 0.1 * true] = rng.choice([-9, 999, 0])
    return warned(
        frame.assign(x=values), "missing_code possible_missing_code impossible_values far_off_values"
    )


def mixed_units(rng, true):
    """A fifth in a unit 10 to 88 times smaller, or a tenth with four times the usual value."""
    frame = patients(rng)
    values, other = rng.lognormal(0, 0.4, len(frame)), rng.random(len(frame)) < (0.2 if true else 0.1)
    values[other] *= rng.choice([10, 18, 88.4]) if true else 4
    return warned(frame.assign(x=values.round(2)), "mixed_units")


def nested_gaps(rng, true):
    """An amount is missing for all who say no, or for half of the patients at random."""
    frame = patients(rng)
    smoker = rng.choice(["yes", "no"], len(frame))
    gaps = smoker == "no" if true else rng.random(len(frame)) < 0.5
    amount = np.where(gaps, np.nan, rng.gamma(2, 12, len(frame)).round(1))
    return warned(frame.assign(smoker=smoker, amount=amount), "inapplicable")


def blank_outcomes(rng, true):
    """40% of survivors' outcomes are empty, or 10% of all."""
    frame = patients(rng)
    frame = frame.assign(
        died=frame.died.mask(rng.random(len(frame)) < (0.4 * (1 - frame.died) if true else 0.1))
    )
    return any(one.remedies for one in noticed(table_of(frame), BINARY) if one.code == "missing_outcome")


def missing_times(rng, true):
    """30% of the censored rows lack a time, or 15% of all rows."""
    frame = followed(rng)
    lost = rng.random(len(frame)) < (0.3 * (1 - frame.died) if true else 0.15)
    return warned(frame.assign(stop=frame.stop.mask(lost)), "missing_times", TIMED)


def intervals(rng, true):
    """Follow-up cut in two, or two rows for each patient with the day of some earlier visit."""
    frame = followed(rng).assign(patient_id=lambda one: one.index, stop=lambda one: one.stop + 1)
    cut = np.ceil(rng.random(len(frame)) * (frame.stop - 1))
    if true:
        frame = pd.concat([frame.assign(start=0, stop=cut, died=0), frame.assign(start=cut)])
    else:
        frame = frame.assign(start=cut, patient_id=frame.index // 2)
    try:
        study_of(frame.sample(frac=1, random_state=0), TIMED)
    except InputError as error:
        return "are intervals" in error.detail
    return False


def sampling_weights(rng, true):
    """A column named `weight`: of a survey, of strata, or of a case-cohort sample. Or else of a body."""
    frame = patients(rng)
    rows, kind = len(frame), rng.integers(3)
    drawn = (
        rng.lognormal(9, 0.8, rows).round(),
        rng.choice([1.5, 4, 12.5], rows),
        np.where(frame.died, 1, 6.2),
    )
    bodies = (
        rng.normal(80, 15, rows).round(1),
        rng.normal(3300, 600, rows).round(),
        rng.lognormal(2.5, 0.7, rows).round(1),
    )
    return warned(frame.assign(weight=(drawn if true else bodies)[kind]), "undeclared_weights")


def late_entry(rng, true):
    """Only those who lasted until their entry are seen. Or else a start has nothing to do with follow-up."""
    frame = followed(rng)
    frame = frame.assign(start_day=rng.uniform(0, 300, len(frame)).round())
    return warned(frame[frame.start_day < frame.stop] if true else frame, "late_entry", TIMED)


def immortal_time(rng, true):
    """A graft after a wait, for those who live so long. Or else one before follow-up, and its age then."""
    frame = followed(rng)
    wait = np.ceil(rng.exponential(200, len(frame)))
    graft = wait < frame.stop if true else rng.random(len(frame)) < 0.5
    return warned(frame.assign(graft=1 * graft, days=np.where(graft, wait, np.nan)), "immortal_time", TIMED)


def same_cohort(rng, true):
    """Half of a second cohort of the same size is copied. Rows have three coarse features, or four."""
    training = patients(rng)
    second = patients(rng, len(training))
    if true:
        second = pd.concat([second.head(len(second) // 2), training.sample(frac=0.5, random_state=0)])
    features = ["age", "male", "grade", "marker"][: rng.integers(3, 5)]
    training, second = (one[[*features, "died"]] for one in (training, second))
    return overlap_with(
        table_of(second), [(fitted(training), table_of(training))], RowOptions()
    ).suspected.any()


def feature_shift(rng, true):
    """A second cohort that is a standard deviation older."""
    second = patients(rng).assign(age=lambda one: one.age + 10 * true)
    model = fitted(training := patients(rng), features=["age", "grade", "marker"])
    matrices = (training_matrix(model, table_of(one))[1] for one in (training, second))
    return any(shift.shifted for shift in feature_shifts(model.features, *matrices))


def leading_feature_missing(rng, true):
    """Training had gaps in both the strongest feature and an irrelevant one."""
    frame = patients(rng)
    model = fitted(frame.mask((rng.random(frame.shape) < 0.1) & frame.columns.isin(["age", "marker"])))
    row = {"age": 65, "male": 1, "grade": 2, "marker": 0} | {"age" if true else "marker": None}
    return bool(Forecaster(model).predict(read_rows([row], model.features, model.conventions))[0].warnings)


@pytest.mark.parametrize(
    "claim",
    [
        possible_leak,
        likely_code_by_name,
        likely_code_by_outcome,
        follow_up_as_feature,
        duplicate_rows,
        near_copies,
        unnamed_identifier,
        one_sided_leak,
        code_for_missing,
        mixed_units,
        nested_gaps,
        blank_outcomes,
        missing_times,
        intervals,
        sampling_weights,
        late_entry,
        immortal_time,
        same_cohort,
        feature_shift,
        leading_feature_missing,
    ],
)
def test_a_warning_is_rare_where_false_and_usual_where_true(claim):
    false, true = (
        sum(claim(np.random.default_rng([seed, case]), bool(case)) for seed in range(COHORTS))
        for case in (0, 1)
    )
    print(f"\n{claim.__name__}: {false} of {COHORTS} where false, {true} where true")
    assert false <= 0.1 * COHORTS
    assert true >= 0.8 * COHORTS


def test_ordinary_clinical_tables_are_left_alone():
    harmless, nagged = (
        ("identifier", "unusable_column", "constant_column", "extreme_values", "missing_patient_id"),
        {},
    )
    for asked in (*DEVELOPMENT, *CHECK):
        notices = noticed(
            read(asked.frame().to_csv(index=False)).table, asked.outcome, exclude=asked.later.split()
        )
        changes = [
            one for one in notices if one.code not in harmless and (one.remedies or one.code == "refused")
        ]
        if wrong := [
            one.message for one in changes if not one.columns or not {*one.columns} <= {*asked.true.split()}
        ]:
            nagged[asked.item] = wrong
    print(
        f"\n{len(nagged)} of {len(DEVELOPMENT) + len(CHECK)} tables are refused or changed without cause: "
        f"{nagged}"
    )
    assert len(nagged) <= 2


def test_the_prediction_interval_holds_a_new_sites_auc():
    """Ten sites of 200. A marker's shift in cases differs by site, and gives each AUC in closed form."""
    held = []
    for seed in range(COHORTS):
        rng, site = np.random.default_rng(seed), np.arange(2000) % 10
        shifts, died = rng.normal(1, 0.3, 1010), 1 * (rng.random(2000) < 0.3)
        frame = pd.DataFrame({"x": rng.normal(shifts[site] * died), "site": site, "died": died})
        fit, table = train(study_of(frame, BINARY, fold_by="site"), Logistic(), 0, "cpu"), table_of(frame)
        judged = evaluated_rows(fit.model, table, fit.validation.rows)
        found = evaluate_sites(fit.model, table, judged, fit.validation.predictions, seed, 0)
        ahead, new = found.pooled["roc_auc"].prediction_interval, ndtr(shifts[10:] / np.sqrt(2))
        held.append(((ahead.low <= new) & (new <= ahead.high)).mean())
    print(f"\nThe prediction interval holds {np.mean(held):.1%} of new sites")
    assert np.mean(held) >= 0.88
