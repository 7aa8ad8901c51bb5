"""The HTTP gateway. It checks requests, starts jobs and predicts, and never imports torch or XGBoost."""

import plurisk  # noqa: F401  # It answers for the old names of this package too.
