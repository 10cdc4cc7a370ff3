"""Reads traces into records."""
