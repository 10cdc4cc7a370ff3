"""Compares frames, tokens and tensors, and draws the comparisons."""
