"""Reads, scores and draws pictures and clips."""
