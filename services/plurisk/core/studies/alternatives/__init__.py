"""Simpler models than a study's consensus, and what each gives up."""
