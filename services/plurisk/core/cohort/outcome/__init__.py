"""The outcome as a request states it, and as a table holds it."""
