"""Holds outputs to their limits."""
