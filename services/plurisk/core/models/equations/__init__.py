"""A model that is a weighted sum of terms, written out: as JSON, as text and as SQL."""
