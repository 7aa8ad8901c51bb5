"""Predictors are plain arrays that give K scores for each row; a link turns scores into the answer.

Importing this package makes every predictor and link known to the archive.
"""

from plurisk.core.predictors import links, trees

__all__ = ["links", "trees"]
