"""Vega-Lite specifications. Users' text goes into data and titles only, never a field or an expression.

Two things in them are ours, and `templates/charts.js` reads them: a part's `narrow` and a row's `tip`.
"""
