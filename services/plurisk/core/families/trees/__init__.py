"""The families whose model is a sum of trees."""
