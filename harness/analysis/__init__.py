"""Statistics and the verdict: pure functions over records."""
