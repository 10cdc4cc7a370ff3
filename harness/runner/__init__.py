"""Starts workers, orders rounds and turns, and cleans up after them."""
