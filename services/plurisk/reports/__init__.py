"""Pages that a doctor can read, drawn from stored results."""
