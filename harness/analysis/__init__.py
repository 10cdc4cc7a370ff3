"""Measures, statistics, findings and the rule: pure functions over records, with no prose."""
