"""Findings and numbers as words and table rows, for the terminal, Markdown and the site alike."""
