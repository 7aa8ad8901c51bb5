"""The Celery worker: it claims steps, runs their handlers, and commits the results."""
