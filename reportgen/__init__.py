"""Turns stored results into a documentation site."""

__all__ = ["generate"]


def generate() -> None:
    """Adds the generated pages to the MkDocs build that is running. Call it from a mkdocs-gen-files script."""
    from reportgen.site.builder import add_pages

    add_pages()
