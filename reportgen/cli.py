"""The commands of `reportgen`. Each imports what it needs when it runs, so that `--help` answers at once."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from harness.console import Json, Push, Remote, new_app, print_json, run_app

if TYPE_CHECKING:
    from reportgen.publish.deploy import Published

app = new_app("Turn stored results into a documentation site, and publish it.")

Results = Annotated[
    list[Path] | None,
    Option(metavar="DIR", help="Show these results, in place of docs/results/ and artifacts/. May be repeated."),
]
SiteBranch = Annotated[str, Option(metavar="NAME", help="The branch that the host serves.")]


@app.command()
def init(
    gpu: Annotated[bool, Option("--gpu", help="Also write a workflow that measures on your own GPU runner.")] = False,
    skill: Annotated[
        bool, Option("--skill", help="Also write a SKILL.md that teaches a coding agent the loop.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Set this repository up: a site, a starter study and CI workflows. It overwrites nothing."""
    from harness.project import project_root
    from reportgen.publish.init import init

    written, steps = init(project_root(), gpu=gpu, skill=skill)
    if as_json:
        return print_json({"written": list(written), "next": steps})
    width = max(map(len, written), default=0)
    lines = [f"{path:<{width}}  {purpose}" for path, purpose in written.items()]
    print("Wrote:" if written else "Everything is already in place.", *lines, sep="\n  ")
    print("Next:", *steps, sep="\n  ")


@app.command()
def build(
    results: Results = None,
    site_dir: Annotated[Path | None, Option(metavar="DIR", help="Where the site goes; by default site/.")] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on any warning, such as a damaged result.")] = False,
    as_json: Json = False,
) -> None:
    """Build the site, with or without a mkdocs.yml."""
    import os

    from harness.present import wording
    from harness.project import project_root
    from reportgen.site import builder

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
def serve(
    results: Results = None,
    port: Annotated[int, Option(min=1, max=65535, metavar="N", help="On 127.0.0.1.")] = 8000,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Show the results in a browser, with or without a mkdocs.yml. New ones appear by themselves."""
    from harness.project import project_root
    from reportgen.site import builder

    builder.serve(builder.read_request(project_root(), results), port, open_browser=not no_browser)


@app.command()
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder for the pages, such as docs/performance.")],
    results: Results = None,
    as_json: Json = False,
) -> None:
    """Write the pages to a folder, for builders such as Zensical."""
    from harness.project import project_root
    from reportgen.catalogue.reading import read_catalogue
    from reportgen.pages.page import Site
    from reportgen.site import builder
    from reportgen.site.export import export
    from reportgen.site.section import all_pages

    request = builder.read_request(project_root(), results)
    catalogue = read_catalogue([*request.options.results, *request.options.artifacts], request.root)
    count = export(all_pages(site := Site(catalogue, request.options)), folder)
    for problem in dict.fromkeys([*catalogue.damaged, *site.problems]):
        print(f"warning: {problem}", file=sys.stderr)
    if as_json:
        return print_json({"folder": str(folder), "files": count, "damaged": catalogue.damaged})
    print(f"Wrote {count} files to {folder}.")


@app.command()
def check(
    fix: Annotated[bool, Option("--fix", help="Rewrite generated blocks that no longer match.")] = False,
    as_json: Json = False,
) -> None:
    """Fail on claims that the kept results no longer support."""
    from harness.project import project_root
    from reportgen.publish.check import check
    from reportgen.site.builder import read_request

    request, fixed = read_request(project_root()), list[str]()
    problems = check(request.root, request.options, fixed if fix else None)
    if as_json:
        print_json({"problems": problems, "fixed": fixed})
    else:
        print(*(f"{place}: rewritten" for place in fixed), *(problems or ["Nothing is stale."]), sep="\n")
    raise Exit(bool(problems))


@app.command()
def deploy(
    version: Annotated[str, Argument(metavar="VERSION", help="Such as 1.2 or dev.")],
    alias: Annotated[
        str | None, Argument(metavar="ALIAS", help="Such as latest, which goes only to the highest release.")
    ] = None,
    push: Push = False,
    artifacts: Annotated[bool, Option("--artifacts", help="Publish the fresh results in artifacts/ too.")] = False,
    force: Annotated[
        bool,
        Option("--force", help="Replace a later commit's site or one without versions; let latest go to any release."),
    ] = False,
    branch: SiteBranch = "gh-pages",
    remote: Remote = "origin",
    as_json: Json = False,
) -> None:
    """Build the site and publish it as one version."""
    from harness.git.branch import Branch
    from harness.present import wording
    from harness.project import project_root
    from reportgen.catalogue.reading import stored_ids
    from reportgen.publish.deploy import deploy
    from reportgen.site.builder import read_request

    request = read_request(project_root())
    fresh = request.options.artifacts
    done = deploy(
        request, Branch(request.root, branch, remote), version, alias, push=push, artifacts=artifacts, force=force
    )
    assert request.site
    if not as_json:
        shown = {entry.manifest.id for entry in request.site.catalogue.entries}
        print(f"{version} shows {wording.count(len(shown), 'result')}.")
        if unkept := stored_ids(fresh) - shown:
            print(f"It leaves out {len(unkept)} in artifacts/. To publish one, `harness keep` it first.")
    _print_sizes(done, request.options.budget_mb, push, as_json)


@app.command()
def published(
    version: Annotated[str, Argument(metavar="VERSION", help="Such as dev.")],
    branch: SiteBranch = "gh-pages",
    remote: Remote = "origin",
    as_json: Json = False,
) -> None:
    """Print the commit that a version was last deployed from, or nothing."""
    from harness.git.branch import Branch
    from harness.project import project_root
    from reportgen.publish.deploy import published_commit

    commit = published_commit(Branch(project_root(), branch, remote), version)
    if as_json:
        return print_json({"commit": commit or None})
    print(commit)


@app.command()
def prune(
    versions: Annotated[list[str] | None, Argument(metavar="VERSION", help="Versions to remove.")] = None,
    keep: Annotated[
        int | None, Option(min=1, metavar="N", help="Remove all releases but the newest N and those with an alias.")
    ] = None,
    push: Push = False,
    branch: SiteBranch = "gh-pages",
    remote: Remote = "origin",
    as_json: Json = False,
) -> None:
    """Remove old versions from the published site. With no arguments, it lists their sizes."""
    from harness.git.branch import Branch
    from harness.project import project_root
    from reportgen.publish.deploy import prune
    from reportgen.site.builder import read_request

    request = read_request(project_root())
    done = prune(Branch(request.root, branch, remote), versions or [], keep, push=push)
    _print_sizes(done, request.options.budget_mb, push, as_json, changed=bool(versions or keep or push))


def _print_sizes(done: "Published", budget_mb: float, pushed: bool, as_json: bool, *, changed: bool = True) -> None:
    from harness.present import wording

    sizes, total = done.sizes, sum(done.sizes.values())
    for warning in done.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if total > budget_mb * 1e6:
        print(
            f"warning: the site is over its budget of {budget_mb:g} MB; try `reportgen prune --keep 5`", file=sys.stderr
        )
    if as_json:
        return print_json({"versions_bytes": sizes, "total_bytes": total, "pushed": pushed, "warnings": done.warnings})
    for name, size in [*sizes.items(), ("total", total)]:
        print(f"{name:<20} {wording.size(size):>10}")
    if changed:
        print("Pushed." if pushed else "Committed, but not pushed. Add --push to publish.")


def main() -> None:
    run_app(app)
