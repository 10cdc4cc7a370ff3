"""Which results there are, and which one answers for a model on some hardware."""
