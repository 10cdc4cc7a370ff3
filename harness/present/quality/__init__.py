"""Words for what was found in outputs."""
