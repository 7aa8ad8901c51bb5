"""Predictors are plain arrays that give K scores for each row; a link turns scores into the answer.

Importing this package makes every predictor, link and reduction known to the archive.
"""

from plurisk.core.cohort import isomap, projection
from plurisk.core.predictors import incidence, kernel, linear, links, network, trees

__all__ = ["incidence", "isomap", "kernel", "linear", "links", "network", "projection", "trees"]
