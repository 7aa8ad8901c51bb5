"""From tables of events to one row for each patient."""
