"""How much of follow-up a hazard regression learns from."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.errors import quoted
from plurisk.core.families.base import Fit
from plurisk.core.families.regression.unpenalised import Regression
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.scoring import score
from plurisk.core.metrics.significance import critical_z
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import quantile
from plurisk.core.models.model import Uncertainty
from plurisk.core.values import Device, Floats, Notice, Remedy
from plurisk.core.wording import number

# A misfit is clear at one chance in a thousand, and matters if it moves a tenth of the risks by 5 points.
_CLEAR, _SHARE, _MATTERS = 50, 0.1, 0.05


class HazardRegression(Regression):
    """One ratio for all of follow-up gives wrong risks by the horizon, if the ratio changes after it."""

    follow_up: Literal["all", "horizon"] | None = Field(
        None,
        description="Learn from all of it, or only up to the horizon. By default all, unless the risks by "
        "the horizon would then be clearly wrong.",
    )

    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        own = cohort.target.follow_up
        assert own is not None
        later = own.time > own.horizon
        early = _ended(cohort)
        whole = super().fit(early if self.follow_up == "horizon" else cohort, seed, device)
        if self.follow_up or own.changing or not own.cause[later].any():
            return whole
        risks = whole.predict(cohort.matrix)
        if not (names := _misfitted(cohort, self.encoder(cohort, seed), risks[:, 0])):
            return whole
        short = super().fit(early, seed, device)
        mended = short.predict(cohort.matrix)
        moved = float(quantile(np.abs(mended - risks)[:, 0], 1 - _SHARE, own.sampling_weights))
        if moved < _MATTERS or score("brier", cohort.target, mended) >= score("brier", cohort.target, risks):
            return whole
        message = (
            f"The effect of {quoted(names)} changes over follow-up, so a fit to all of it would be off by "
            f"{number(100 * moved, 2)} points or more in a tenth of the risks. So follow-up was ended at the "
            "horizon: the ratios are of that time, and curves stop there."
        )
        as_sent = Remedy.question("It is as I sent it: use all of follow-up", model={"follow_up": "all"})
        said = Notice(code="follow_up_ended", message=message, columns=names, remedies=[as_sent])
        return replace(
            short, chosen=short.chosen | {"follow_up": "horizon"}, warnings=[said, *short.warnings]
        )

    def uncertainty_at(self, horizon: float, cohort: Cohort, seed: int, ended: bool) -> Uncertainty | None:
        """That of its risks by another time. Its follow-up may have been `ended` at the cohort's own."""
        cohort = _ended(cohort) if ended else cohort
        moved = replace(cohort, target=cohort.target.at(horizon), derived={})
        return super().fit(moved, seed, "cpu").uncertainty()


def _ended(cohort: Cohort) -> Cohort:
    own = cohort.target.follow_up
    assert own is not None
    return replace(cohort, target=Target.of_follow_up(own.until(own.horizon)), derived={})


def _misfitted(cohort: Cohort, encoder: Encoder, risks: Floats) -> list[str]:
    """The features along which the outcomes by the horizon clearly depart from the risks."""
    target, inputs = cohort.target, encoder.expand(cohort.matrix)
    residuals = target.weights * (target.y - risks)
    errors = np.sqrt(np.einsum("i,ij,ij->j", residuals**2, inputs, inputs))
    # The inputs are centred, so a wrong level of all risks pulls on none.
    clear = np.abs(residuals @ inputs) > critical_z(_CLEAR * inputs.shape[1]) * errors
    return [cohort.features[j].name for j in np.unique(encoder.source[clear])]
