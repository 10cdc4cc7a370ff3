"""Intervals, sequential tests and multiplicity. Nothing here knows what was measured."""
