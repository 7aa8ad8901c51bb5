"""The Celery worker: it claims steps, runs their handlers, and commits the results."""

import plurisk  # noqa: F401  # It answers for the old names of this package too.
