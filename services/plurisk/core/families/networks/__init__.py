"""The families that torch trains."""
