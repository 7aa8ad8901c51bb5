"""A study: a search, a consensus, a benchmark and their evaluation, as one job with one verdict."""
