"""What an evaluation answers about each site, and about all of them together."""

from pydantic import Field

from plurisk.core.values import Estimate, Interval, Result


class Site(Result):
    site: str
    rows: int
    patients: int
    events: int | None = Field(description="Rows with the event by the horizon, or in the class.")
    metrics: dict[str, Estimate]
    std_errors: dict[str, float] = Field(description="Of the metrics that are pooled, on the scale of that.")


class PooledMetric(Result):
    """By random effects: an AUC as its log odds, a ratio or an error as its log, and the rest as they are."""

    estimate: Estimate = Field(description="At the average site.")
    prediction_interval: Interval | None = Field(description="For a new site. It takes three sites.")
    tau_squared: float = Field(description="The variance between sites, on the scale of pooling.")
    i_squared: float = Field(description="The share of the sites' scatter that isn't chance.")
    sites: int = Field(description="Those in which the metric and its standard error are defined.")


class Sites(Result):
    column: str
    sites: list[Site]
    pooled: dict[str, PooledMetric] = Field(description="Of each metric that two sites define.")
