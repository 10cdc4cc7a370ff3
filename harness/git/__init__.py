"""Asks git about a repository, and adds to its branches."""
