"""Scores of predictions against outcomes."""
