"""`harness keep`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from harness.cli.verdict import ResultFolder
from harness.records.console import Json, Push, Remote, print_json
from harness.records.errors import InputError


def keep(
    result: ResultFolder,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder of kept results; by default docs/results/.")
    ] = None,
    budget_mb: Annotated[float, Option(min=0, metavar="MB", help="Room for this result's videos and pictures.")] = 1.5,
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
    """Copy a result, compacted, to docs/results/, where git tracks it."""
    import re

    from harness.analysis import wording
    from harness.records import keep
    from harness.records.branch import Branch
    from harness.records.store import Store, project_root

    source = Store.open(result)
    if base_url and not re.fullmatch(r"https?://\S+", base_url):
        raise InputError(f"--base-url {base_url}: is not a web address; start it with https://")
    if (push and not branch) or (out and branch):
        raise InputError("--push needs --branch, and --out cannot go with it; use --branch perfledger-results --push")
    report: dict[str, Any] = {}

    def copy(folder: Path) -> None:
        kept = keep.keep(source, folder, budget_mb * 1e6, base_url.rstrip("/"))
        place = f"{branch}:{kept.folder.name}" if branch else str(kept.folder)
        report.update(result=place, size_bytes=keep.folder_bytes(kept.folder), left_out=kept.manifest().left_out)

    if branch:
        history = Branch(project_root(), branch, remote)
        history.update(
            lambda draft, unpushed: history.add_folder(draft, source.manifest().id, copy, unpushed), push=push
        )
    else:
        copy(out or project_root() / "docs" / "results")
    if as_json:
        return print_json(report)
    print(f"Kept in {report['result']} ({wording.size(report['size_bytes'])}), without its raw outputs.")
    if report["left_out"]:
        print(f"Left out, to stay within --budget-mb {budget_mb:g}:", *report["left_out"], sep="\n  ")
