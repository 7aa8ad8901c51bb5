"""The `plurisk` command."""
