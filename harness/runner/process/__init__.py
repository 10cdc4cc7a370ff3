"""One run: its launch, its processes and how it ended."""
