"""A fitted estimator as plain values. Import this inside functions, since it loads scikit-learn."""
