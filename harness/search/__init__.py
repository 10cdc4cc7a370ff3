"""Proposes settings, and reads their first timings."""
