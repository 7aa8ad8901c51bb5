"""Models of a few features: regressions, additive models and points scores."""
