"""The families whose model is a weighted sum of terms, and their likelihoods."""
