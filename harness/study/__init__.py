"""Reads and checks a study, and expands it into variants."""
