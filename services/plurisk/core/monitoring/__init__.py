"""Watching a model while it serves, from daily tallies of its log."""
