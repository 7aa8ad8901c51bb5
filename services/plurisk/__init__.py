"""Train every good clinical risk model, and see where they agree and where they don't."""

__version__ = "0.1.0"
