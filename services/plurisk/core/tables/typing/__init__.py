"""From cells of text to typed columns: numbers, dates, levels and units."""
