"""`harness keep`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from harness.console import Json, Push, Remote, print_json
from harness.errors import InputError


def keep(
    results: Annotated[list[Path], Argument(metavar="RESULT", help="Results, or folders of them.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder of kept results; by default docs/results/.")
    ] = None,
    budget_mb: Annotated[float, Option(min=0, metavar="MB", help="Room for each result's videos and pictures.")] = 1.5,
    base_url: Annotated[
        str,
        Option(
            metavar="URL",
            help="Where you have uploaded the result's whole folder. Pages link there for what is left out.",
        ),
    ] = "",
    branch: Annotated[
        str, Option(metavar="NAME", help="Commit it to this branch instead. A deploy reads perfledger-results.")
    ] = "",
    push: Push = False,
    remote: Remote = "origin",
    as_json: Json = False,
) -> None:
    """Copy results, compacted, to docs/results/, where git tracks it."""
    import functools
    import re

    from harness.actions import keep
    from harness.git.branch import Branch
    from harness.present import wording
    from harness.records.store import Store, find_results, kept_folder, project_root

    sources = [Store.open(folder) for path in results for folder in find_results(path) or [path]]
    if base_url and not re.fullmatch(r"https?://\S+", base_url):
        raise InputError(f"--base-url {base_url}: is not a web address; start it with https://")
    if base_url and len(sources) > 1:
        raise InputError("--base-url is the address of one result's folder; keep one result at a time with it")
    if (push and not branch) or (out and branch):
        raise InputError("--push needs --branch, and --out cannot go with it; use --branch perfledger-results --push")
    reports: dict[Path, dict[str, Any]] = {}

    def copy(source: Store, folder: Path) -> None:
        kept = keep.keep(source, folder, budget_mb * 1e6, base_url.rstrip("/"))
        reports[source.folder] = {
            "result": f"{branch}:{kept.folder.name}" if branch else str(kept.folder),
            "size_bytes": keep.folder_bytes(kept.folder),
            "left_out": kept.manifest().left_out,
            "dirty": kept.manifest().source.dirty,
        }

    if branch:
        history = Branch(project_root(), branch, remote)

        def add(draft: str, unpushed: str | None) -> None:
            for source in sources:
                history.add_folder(draft, source.manifest().id, functools.partial(copy, source), unpushed)

        history.update(add, push=push)
    else:
        for source in sources:
            copy(source, out or kept_folder())
    if as_json:
        each = list(reports.values())
        return print_json({**(each[0] if len(each) == 1 else {}), "results": each})
    for report in reports.values():
        print(f"Kept in {report['result']} ({wording.size(report['size_bytes'])}), without its raw outputs.")
        if report["left_out"]:
            print(f"Left out, to stay within --budget-mb {budget_mb:g}:", *report["left_out"], sep="\n  ")
        if report["dirty"]:
            print("It was measured with uncommitted changes, so `reportgen check` will fail on it.")
