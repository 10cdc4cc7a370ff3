"""Measures a baseline and its candidates, and decides on each."""
