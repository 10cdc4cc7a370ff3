"""Hands the pages to MkDocs or to a folder, with their navigation, embeds and options."""
