"""The parts that pages are made of. Each function turns results into charts, tables and their words."""
