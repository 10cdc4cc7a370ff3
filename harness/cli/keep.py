"""`harness keep`."""

import dataclasses
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.console import Json, Push, Remote, print_json


def keep(
    results: Annotated[list[Path], Argument(metavar="RESULT", help="Results, or folders of them.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder of kept results; by default docs/results/.")
    ] = None,
    budget_mb: Annotated[
        float, Option(min=0, metavar="MB", help="Room for each result's videos, pictures and sound.")
    ] = 1.5,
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
    keep_texts: Annotated[
        bool, Option("--keep-texts", help="Keep your own prompts, replies, transcripts, labels and logs too.")
    ] = False,
    push: Push = False,
    remote: Remote = "origin",
    as_json: Json = False,
) -> None:
    """Copy results, compacted, to docs/results/, where git tracks it."""
    from harness.actions.keep import keep_all
    from harness.present import wording

    copies = keep_all(
        results,
        out=out,
        budget_bytes=budget_mb * 1e6,
        base_url=base_url,
        branch=branch,
        remote=remote,
        push=push,
        texts=keep_texts,
    )
    for kept in (kept for kept in copies if kept.redacted):
        files = wording.listing(kept.redacted, 3)
        print(f"warning: {kept.result}: a secret was hidden in {files}; the fresh result still has it", file=sys.stderr)
    if as_json:
        documents = [dataclasses.asdict(kept) for kept in copies]
        only = documents[0] if len(documents) == 1 else {}
        return print_json({**only, "results": documents})
    for kept in copies:
        held = ["its figures", *["samples of its texts and logs"] * kept.texts]
        held += [f"{wording.count(kept.previews, 'file')} of pictures or sound"] * bool(kept.previews)
        print(f"Kept in {kept.result} ({wording.size(kept.size_bytes)}): {wording.listing(held)}.")
        if not kept.texts:
            print("Prompts, replies, transcripts, labels and logs may be private, so they need --keep-texts.")
        if kept.left_out:
            print(f"Left out, to stay within --budget-mb {budget_mb:g}:", *kept.left_out, sep="\n  ")
        if kept.dirty:
            print("It was measured with uncommitted changes, so `reportgen check` will fail on it.")
