"""Turns stored results into a documentation site."""
