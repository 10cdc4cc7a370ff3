"""A result's own page, and its files."""
