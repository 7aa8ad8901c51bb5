"""Functions of outcomes and predictions alone."""
