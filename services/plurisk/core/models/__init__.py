"""What predicts. Using a model needs neither torch nor XGBoost."""
