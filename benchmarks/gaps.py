"""The ICU study on set b with a measurement withheld from everyone, beside a study that never had it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.harness import ICU_QUESTION, Row, icu_cohort, report
from benchmarks.services import running
from tests.support.api import Api

MEASUREMENTS = ["gcs", "bun", "age"]


def predictions(api: Api, study: dict[str, Any], frame: pd.DataFrame, force: bool = True) -> list[Any]:
    """Forced, so that every study is judged on all patients."""
    rows, path = (
        frame.astype(object).where(frame.notna(), None).to_dict("records"),
        f"/v1/studies/{study['id']}",
    )
    parts = ({"rows": rows[first : first + 1000], "force": force} for first in range(0, len(rows), 1000))
    return [one for part in parts for one in api.answer(f"{path}/predictions", part)["predictions"]]


def risks(answers: list[Any]) -> np.ndarray:
    return np.array([one["value"] for one in answers])


def main() -> None:
    set_b = icu_cohort(set_b=True)
    y = set_b["in_hospital_death"]
    with running() as service:
        api = service.api
        question = {"dataset_id": api.upload(icu_cohort())["id"], "bootstraps": 0} | ICU_QUESTION
        study = api.run("/v1/studies", question)
        true = risks(predictions(api, study, set_b))
        share = np.mean([one["withheld"] is not None for one in predictions(api, study, set_b, force=False)])
        note = f"the log loss of all is {log_loss(y, true):.4f}"
        rows = [
            Row(
                "Rows withheld as they stand",
                "",
                f"{share:.2%}",
                "",
                share,
                "at most 0.5%",
                share <= 0.005,
                note,
            )
        ]
        for name in MEASUREMENTS:
            # The synthetic cohort has none of these, and gives up four columns in place of each.
            stand_ins = [f"x{4 * MEASUREMENTS.index(name) + k}" for k in range(4)]
            columns = [one for one in set_b if one.partition("_")[0] == name] or stand_ins
            answers = predictions(api, study, set_b.assign(**dict.fromkeys(columns, np.nan)))
            refitted = api.run("/v1/studies", question | {"exclude": columns})
            both = risks(answers), risks(predictions(api, refitted, set_b))
            for what, (ours, theirs), within in [
                ("Log loss", (log_loss(y, one) for one in both), 0.003),
                ("Observed / expected", (y.sum() / one.sum() for one in both), 0.08),
            ]:
                figures, met = (f"{ours:.4f}", f"{theirs:.4f}", ours / theirs), abs(ours - theirs) <= within
                rows.append(
                    Row(
                        f"{what} without {name}",
                        "a study fitted without it",
                        *figures,
                        f"within {within}",
                        met,
                    )
                )
            widest = [
                next((one for one in own["if_known"] if one["feature"] in columns), None) for own in answers
            ]
            holds = [
                bool(one and one["low"] <= risk <= one["high"])
                for one, risk in zip(widest, true, strict=True)
            ]
            share = np.mean(holds, where=set_b[columns[0]].notna().to_numpy())
            work = f"The widest range of {name} holds the true values’ risk"
            rows.append(Row(work, "", f"{share:.1%}", "", share, "85% to 97%", 0.85 <= share <= 0.97))
    report("gaps", rows)


if __name__ == "__main__":
    main()
