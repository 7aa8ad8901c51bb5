"""Compiled loops. Import their modules inside functions, since loading numba is slow."""

WALKS = 8
