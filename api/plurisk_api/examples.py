"""An example of every request. They fit together: each runs on the cohort in the upload's example."""

import math
import random
from typing import Any

Examples = dict[str, dict[str, Any]]

_FEATURES = ["age", "sex", "systolic"]
_BINARY = {"type": "binary", "column": "died"}
_SURVIVAL = {"type": "time_to_event", "time": "years", "event": "died", "horizon": 3}
_QUESTION = {"dataset_id": "ds_1", "outcome": _BINARY, "features": _FEATURES, "patient_id": "patient"}
_EXPECTED = {"expectations": [{"feature": "age", "shape": "increasing"}]}
_ROWS = [{"age": 71, "sex": "male", "systolic": 150}, {"age": 54, "sex": "female", "systolic": None}]
_FHIR = {
    "rows": _ROWS,
    "fhir": {"subjects": ["Patient/17", "Patient/42"], "base_url": "https://ehr.example.org/fhir"},
}


def _cohort() -> str:
    draw, lines = random.Random(0).random, ["patient,age,sex,systolic,years,died"]
    for patient in range(1, 151):
        age, male, systolic = 40 + int(50 * draw()), draw() < 0.5, 100 + int(80 * draw())
        hazard = 0.1 * math.exp((age - 65) / 15 + 0.5 * male + (systolic - 140) / 40)
        years = min(0.1 - math.log(1 - draw()) / hazard, 5)
        sex = "male" if male else "female"
        lines.append(f"P{patient},{age},{sex},{systolic},{years:.2f},{int(years < 5)}")
    return "\n".join(lines)


def _example(summary: str, value: object, description: str = "") -> dict[str, Any]:
    return {"summary": summary, "value": value} | ({"description": description} if description else {})


def _method(summary: str, kind: str, **settings: object) -> dict[str, Any]:
    return _example(summary, {"model_ids": ["mdl_1"], "method": {"type": kind, **settings}})


UPLOADS: Examples = {
    "cohort": _example("A simulated cohort, on which the other examples run", _cohort()),
    "measurements": _example(
        "One row for each measurement, to aggregate",
        "patient,time,test,result\nP1,02:00,albumin,3.1\nP1,26:30,albumin,2.7\nP1,04:15,lactate,1.9\n"
        "P2,01:10,albumin,4.0\nP2,03:00,lactate,1.1\nP2,51:00,lactate,4.2",
    ),
}

RENAMINGS: Examples = {"name": _example("A new name", {"name": "Sepsis, March"})}
_ONE_PATIENT = {"patient": _example("Why one patient's risk is what it is", {"rows": _ROWS[:1]})}

# By operation.
BODIES: dict[str, Examples] = {
    "aggregate_dataset": {
        "first_two_days": _example(
            "The first 48 hours, joined to the cohort",
            {
                "patient_id": "patient",
                "time": "time",
                "variable": "test",
                "value": "result",
                "statistics": ["min", "max", "mean"],
                "window": {"start": "00:00", "end": "48:00"},
                "join_dataset_id": "ds_1",
            },
            "The id in the path is that of the uploaded measurements.",
        )
    },
    "select_dataset_rows": {"first": _example("The first three rows", {"limit": 3})},
    "create_extraction": {
        "first_day": _example(
            "Each patient's results by the end of the first day",
            {
                "tables": {"stays": "ds_1", "labs": "ds_2"},
                "recipe": {
                    "patient_id": "patient",
                    "index": {"table": "stays", "offset": "24h", "keep": ["age", "sex"]},
                    "features": [
                        {"table": "labs", "time": "time", "variable": "test", "value": "result"}
                        | {"variables": ["albumin", "lactate"], "statistics": ["last", "max"]}
                    ],
                    "outcome": {"column": "died"},
                },
            },
            "ds_2 is the uploaded measurements.",
        )
    },
    "calculate_sample_size": {
        "binary": _example("A binary outcome", {"parameters": 24, "r_squared": 0.288, "prevalence": 0.174}),
        "time_to_event": _example(
            "A time to an event",
            {"parameters": 25, "r_squared": 0.051, "rate": 0.065, "mean_follow_up": 2.07, "horizon": 2},
        ),
    },
    "create_study": {
        "quick": _example("A quick study", _QUESTION | {"threshold": 0.2, "members": 3, "bootstraps": 20})
    },
    "check_study_request": {"leaks": _example("What would this study use?", _QUESTION)},
    "explain_with_model": _ONE_PATIENT,
    "explain_with_study": _ONE_PATIENT,
    "predict_with_study": {
        "patients": _example("Two patients, one with a missing value", {"rows": _ROWS}),
        "fhir": _example("As FHIR", _FHIR, "Choose application/fhir+json as the answer's media type."),
    },
    "batch_predict_with_study": {"dataset": _example("Every row of a dataset", {"dataset_id": "ds_1"})},
    "review_study": {"age": _example("Risk should never fall with age", _EXPECTED)},
    "revise_study": {"age": _example("Make risk never fall with age", _EXPECTED)},
    "create_alternatives": {"points": _example("A points score", {"form": "points", "max_features": 2})},
    "create_model": {
        "logistic": _example("Logistic regression", _QUESTION | {"model": {"family": "logistic"}}),
        "network": _example(
            "A small network", _QUESTION | {"model": {"family": "neural_network", "width": 8, "epochs": 50}}
        ),
        "cox": _example(
            "Cox regression, for the risk within 3 years",
            _QUESTION | {"outcome": _SURVIVAL, "model": {"family": "cox"}},
        ),
    },
    "predict_with_model": {
        "patients": _example("Two patients, one with a missing value", {"rows": _ROWS}),
        "fhir": _example("As FHIR", _FHIR, "Choose application/fhir+json as the answer's media type."),
    },
    "batch_predict_with_model": {"dataset": _example("Every row of a dataset", {"dataset_id": "ds_1"})},
    "recalibrate_model": {"auto": _example("No more change than is needed", {"dataset_id": "ds_1"})},
    "put_alias": {
        "model": _example("Serve a model under this name", {"target_id": "mdl_1", "reason": "First release"}),
        "log": _example("Keep what it is asked, for its monitor", {"target_id": "mdl_1", "log": True}),
    },
    "undo_alias_move": {"back": _example("Back to the target before", {"reason": "Too many alerts"})},
    "batch_predict_with_alias": {"dataset": _example("Every row of a dataset", {"dataset_id": "ds_1"})},
    "explain_with_alias": {"patient": _example("One patient", {"rows": _ROWS[:1]})},
    "predict_with_alias": {
        "patients": _example("Two patients, one with a missing value", {"rows": _ROWS}),
        "logged": _example(
            "The same, to be followed up", {"rows": _ROWS, "references": ["stay-1", "stay-2"]}
        ),
    },
    "report_outcomes": {
        "items": _example("One patient's", {"items": [{"reference": "stay-1", "outcome": 1}]})
    },
    "make_dataset_of_log": {"all": _example("The whole log", {"name": "Served so far"})},
    "create_rashomon_set": {
        "quick": _example(
            "A quick search, in ranges that suit a small cohort",
            _QUESTION
            | {
                "families": ["xgboost", "ridge"],
                "trials": 12,
                "metric": "log_loss",
                "keep": {"rule": "top", "count": 4},
                "search_space": {
                    "xgboost": {
                        "rounds": {"low": 20, "high": 60},
                        "eta": {"low": 0.03, "high": 0.3, "log": True},
                        "max_depth": {"values": [1, 2, 3]},
                        "min_child_weight": 1,
                        "reg_alpha": 0,
                    }
                },
            },
        )
    },
    "cut_rashomon_set": {
        "within": _example(
            "All trials within 0.01 of the best", {"keep": {"rule": "within", "epsilon": 0.01}}
        )
    },
    "average_rashomon_set": {"average": _example("The members' average", {"bootstraps": 20})},
    "predict_with_rashomon_set": {
        "patients": _example("Does the choice of model matter at 20%?", {"rows": _ROWS, "threshold": 0.2}),
        "fhir": _example("As FHIR", _FHIR, "Choose application/fhir+json as the answer's media type."),
    },
    "batch_predict_with_rashomon_set": {
        "dataset": _example("Each row's range of risk", {"dataset_id": "ds_1", "threshold": 0.2})
    },
    "review_rashomon_set": {
        "age": _example(
            "Risk should not fall with age after 50",
            {"expectations": [{"feature": "age", "shape": "increasing", "start": 50}]},
        )
    },
    "create_explanation": {
        "permutation": _example(
            "What each member of a set relies on",
            {"rashomon_set_id": "set_1", "method": {"type": "permutation"}},
        ),
        "partial_dependence": _method("Risk against age", "partial_dependence", features=["age"], points=21),
        "shap": _method("Why one patient's risk is what it is", "shap", rows=_ROWS[:1]),
        "ceteris_paribus": _method(
            "One patient's risk, as each value varies", "ceteris_paribus", rows=_ROWS[:1]
        ),
    },
    "create_evaluation": {
        "out_of_fold": _example(
            "One model, at two thresholds and by sex",
            {"model_ids": ["mdl_1"], "thresholds": [0.2, 0.5], "subgroups": ["sex"]},
        ),
        "set": _example("A set's members, against its base model", {"rashomon_set_id": "set_1"}),
    },
}

BODIES["check_extraction_request"] = BODIES["create_extraction"]
