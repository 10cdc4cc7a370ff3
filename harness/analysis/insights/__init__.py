"""Readings for people, which decide nothing."""
