"""The part of a study that is about servers."""
