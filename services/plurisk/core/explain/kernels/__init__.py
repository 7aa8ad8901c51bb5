"""The compiled loops behind the methods."""
