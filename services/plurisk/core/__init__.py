"""The numerics. Nothing here knows of the web, the database or the queue."""
