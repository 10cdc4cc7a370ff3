"""Turns stored results into a documentation site."""

__all__ = ["generate"]


def generate() -> None:
    """Turns on the `perfledger` plugin in the MkDocs build that is running. Call it from a mkdocs-gen-files script."""
    import mkdocs_gen_files

    from reportgen.site.plugin import Plugin

    if "perfledger" not in mkdocs_gen_files.config.plugins:
        mkdocs_gen_files.config.plugins["perfledger"] = Plugin()
