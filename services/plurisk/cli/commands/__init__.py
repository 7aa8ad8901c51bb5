"""One file for each command, whose `app` holds it."""
