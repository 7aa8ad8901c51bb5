"""One file for each method. A method explains each model on its own, and one summary compares them."""
