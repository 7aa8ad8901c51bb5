"""Regressions of a time to an event, and their likelihoods."""
