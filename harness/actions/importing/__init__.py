"""`harness import`."""
