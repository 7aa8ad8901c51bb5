"""The study: the parts that only it has. The rest is a search, an evaluation and an explanation."""
