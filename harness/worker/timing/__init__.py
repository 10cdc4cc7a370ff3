"""Times steps and stages, and reads memory."""
