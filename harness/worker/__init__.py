"""Runs inside the measured process, on the standard library of Python 3.10 or newer."""
