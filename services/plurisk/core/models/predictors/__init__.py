"""Predictors are plain arrays that give K scores for each row; a link turns scores into the answer."""
