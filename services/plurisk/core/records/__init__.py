"""From tables of events to one row for each patient, or for each moment of prediction."""
