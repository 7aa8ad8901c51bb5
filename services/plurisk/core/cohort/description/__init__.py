"""What a cohort holds: its distributions, its gaps and its follow-up."""
