"""One file for each way of fitting, and what they share."""
