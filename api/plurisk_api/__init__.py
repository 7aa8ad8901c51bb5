"""The HTTP gateway. It checks requests, starts jobs and predicts, and never imports torch or XGBoost."""
