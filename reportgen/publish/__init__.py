"""Sets a repository up, checks its claims, and publishes versions of its site."""
