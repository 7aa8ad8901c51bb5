"""The families that gradient descent trains, many fits at once."""
