"""Plotly figures, each with its numbers in a table."""
