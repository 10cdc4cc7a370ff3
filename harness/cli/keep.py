"""`harness keep`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from harness.cli.verdict import ResultFolder
from harness.records.console import Json, print_json


def keep(
    result: ResultFolder,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder of kept results; by default docs/results/.")
    ] = None,
    budget_mb: Annotated[float, Option(min=0, metavar="MB", help="Room for this result's videos and pictures.")] = 1.5,
    as_json: Json = False,
) -> None:
    """Copy a result, compacted, to docs/results/, where git tracks it."""
    from harness.analysis import wording
    from harness.records import keep
    from harness.records.store import Store, project_root

    kept = keep.keep(Store.open(result), out or project_root() / "docs" / "results", budget_mb * 1e6)
    left_out, size_bytes = kept.manifest().left_out, keep.folder_bytes(kept.folder)
    if as_json:
        return print_json({"result": str(kept.folder), "size_bytes": size_bytes, "left_out": left_out})
    print(f"Kept in {kept.folder} ({wording.size(size_bytes)}), without its raw outputs.")
    if left_out:
        print(f"Left out, to stay within --budget-mb {budget_mb:g}:", *left_out, sep="\n  ")
