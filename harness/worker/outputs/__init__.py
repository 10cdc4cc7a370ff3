"""Takes what a workload hands over."""
