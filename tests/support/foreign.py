"""Cohorts for other libraries' models, with all that their formats find awkward."""

import numpy as np
import pandas as pd
from scipy.special import expit

from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.errors import InputError
from plurisk.core.models.foreign import libraries
from plurisk.core.models.foreign.form import Forest
from plurisk.core.models.foreign.saved import About
from tests.support.cohorts import table_of

LABELS = {
    "binary": lambda cohort: cohort.died,
    "continuous": lambda cohort: cohort.stay,
    "multiclass": lambda cohort: cohort.stage.str.len() - 1,
}


def awkward(rows, seed=0):
    """Zeros, ties, gaps that tell, and categories of words, of numbers and in an order."""
    rng = np.random.default_rng(seed)
    age, smoker, admissions = rng.integers(30, 90, rows), rng.integers(0, 2, rows), rng.poisson(1.2, rows)
    lactate, untested = rng.lognormal(0.4, 0.5, rows).round(1), rng.random(rows) < 0.25
    ward, grade, frailty = rng.integers(-1, 5, rows), rng.integers(0, 4, rows), rng.integers(0, 3, rows)
    mass = rng.normal(27, 5, rows)
    signal = (age - 60) / 20 + smoker + 0.4 * admissions + np.where(untested, 0, 0.6 * lactate) - 3
    signal += (ward % 2) + 1.5 * (grade == 1) + 0.4 * frailty + (mass - 27) / 8
    return pd.DataFrame(
        {
            "age": age,
            "smoker": smoker,
            "admissions": admissions,
            "lactate": np.where(untested, np.nan, lactate),
            "body mass": mass,
            "ward": pd.Categorical.from_codes(ward, ["surgical", "<65", "medical", "cardiac", "burns"]),
            "grade": pd.Categorical.from_codes(grade, [1, 2, 3, 5]),
            "frailty": pd.Categorical.from_codes(frailty, ["none", "mild", "severe"], ordered=True),
            "died": (rng.random(rows) < expit(signal)).astype(int),
            "stage": np.array(["I", "II", "III"])[np.digitize(signal + rng.logistic(size=rows), [-0.5, 1.5])],
            "stay": (9 + signal + rng.normal(size=rows)).round(2),
        }
    )


def uploaded(cohort):
    """As a CSV file would have it, which knows no categories."""
    return cohort.astype({"ward": object, "frailty": object, "grade": float})


def bare(model, cohort):
    """With the model's own reading of every gap."""
    table = table_of(uploaded(cohort))
    return model.pipeline.predict(read_dataset(table, model.features, model.conventions).matrix)


def read_here(library, data):
    try:
        arrays, facts = libraries.READERS[library](data)
    except libraries.Unsupported as error:
        raise InputError(str(error)) from None
    about = About.model_validate(facts)
    return Forest.of(arrays, about.width), about
