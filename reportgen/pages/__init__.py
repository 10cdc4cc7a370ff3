"""One module for each kind of page: records in, paths and content out."""
