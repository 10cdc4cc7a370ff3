"""The commands of `reportgen`. Each imports what it needs when it runs, so that `--help` answers at once."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.records.console import Json, new_app, print_json, run_app

app = new_app("Turn stored results into a documentation site, and publish it.")

Results = Annotated[
    list[Path] | None,
    Option(metavar="DIR", help="Show these results, in place of docs/results/ and artifacts/. May be repeated."),
]


@app.command()
def build(
    results: Results = None,
    site_dir: Annotated[Path | None, Option(metavar="DIR", help="Where the site goes; by default site/.")] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on any warning, such as a damaged result.")] = False,
    as_json: Json = False,
) -> None:
    """Build the site, with or without a mkdocs.yml."""
    import os

    from harness.analysis import wording
    from harness.records.store import project_root
    from reportgen import builder

    request = builder.read_request(project_root(), results)
    folder = os.path.relpath(builder.build(request, site_dir, strict=strict))
    assert request.site
    count = len(list(request.site.catalogue.entries))
    if as_json:
        return print_json({"site": folder, "results": count, "damaged": request.site.catalogue.damaged})
    print(
        f"Built {wording.count(count, 'result')} into {folder}. To read the site, run:",
        f"python -m http.server --bind 127.0.0.1 --directory {shlex.quote(folder)}",
        sep="\n  ",
    )


@app.command()
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder for the pages, such as docs/performance.")],
    results: Results = None,
    as_json: Json = False,
) -> None:
    """Write the pages to a folder, for builders such as Zensical."""
    from harness.records.store import project_root
    from reportgen import builder
    from reportgen.catalogue import read_catalogue
    from reportgen.export import export
    from reportgen.page import Site
    from reportgen.site import all_pages

    request = builder.read_request(project_root(), results)
    catalogue = read_catalogue([*request.options.results, *request.options.artifacts], request.root)
    for problem in catalogue.damaged:
        print(f"warning: {problem}", file=sys.stderr)
    count = export(all_pages(Site(catalogue, request.options)), folder)
    if as_json:
        return print_json({"folder": str(folder), "files": count, "damaged": catalogue.damaged})
    print(f"Wrote {count} files to {folder}.")


def main() -> None:
    run_app(app)
