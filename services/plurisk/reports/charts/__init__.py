"""Vega-Lite specifications. Users' text goes into data and titles only, never a field or an expression."""
