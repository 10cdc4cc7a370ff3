"""`harness tune`."""

import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harness.console import Json
from harness.errors import InputError
from harness.signals import stop_on_sigterm

if TYPE_CHECKING:
    from harness.actions.conclude import Judged
    from harness.records.base import Settings


def _settings(entries: list[str]) -> "Settings":
    """A value is read as in a study. One that is no number, switch, list or map in brackets is text."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    settings: Settings = {}
    for entry in entries:
        name, is_pair, text = entry.partition("=")
        if not is_pair:
            raise InputError(f"--set {entry}: has no value; write it as --set batch_size=8")
        try:
            value = YAML(typ="safe").load(text)
        except (YAMLError, ValueError):
            value = text
        is_plain = text.lstrip().startswith(("[", "{")) or value is None or isinstance(value, int | float)
        settings[name.strip()] = value if is_plain else text
    return settings


def tune(
    target: Annotated[
        str, Argument(metavar="MODEL_OR_STUDY", help="A model's name or folder, or a study file.", show_default=False)
    ],
    inputs: Annotated[
        Path | None, Option(metavar="FILE", help="For a model: your own inputs, with their labels if you have any.")
    ] = None,
    given: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="For a model: a setting of the baseline. May be repeated."),
    ] = None,
    budget_s: Annotated[
        int, Option(min=1, metavar="N", help="Seconds for the search and the study of its finalists.")
    ] = 900,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result's folder; by default a new one under artifacts/.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the search in --out, or else the latest, with the budget anew.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Search for the best settings, and confirm their speed and quality."""
    from harness.actions import tune as action
    from harness.cli.display import progress_display
    from harness.search.spaces import read_tuning

    words = ["harness", "tune", target, *(["--inputs", str(inputs)] if inputs else [])]
    words += [word for entry in given or [] for word in ("--set", entry)]
    words += ["--budget-s", str(budget_s)]
    settings = _settings(given or [])
    stop_on_sigterm()
    with progress_display() as progress:
        tuning = read_tuning(target, settings, inputs, shlex.join(words), progress)
        judged = action.tune(tuning, out, budget_s, progress, resume=resume)
    _print(judged, tuning.plan.path.with_name(judged.manifest.source.study), as_json)
    raise typer.Exit(judged.decision.baseline_failed)


def _print(judged: "Judged", study: Path, as_json: bool) -> None:
    from harness.cli.display import print_decision, print_table
    from harness.present import wording
    from harness.present.search import about_search, best_heading, best_of, screened_rows, search_of
    from harness.records.store import Store

    search, bests = search_of(judged.manifest), best_of(Store(judged.folder).load(), judged.decision)
    assert search
    code = ["\n".join(filter(None, (best.usage.shell, best.usage.python))) for best in bests]
    if as_json:
        best = {each.kind: {"name": each.verdict.name, "code": text} for each, text in zip(bests, code, strict=True)}
        return print_decision(judged, True, study=str(study), best=best, search=search.model_dump())
    print_table(screened_rows(search), "Screened")
    print(about_search(search), judged.manifest.description, end="\n\n")
    print_decision(judged, False)
    for each, text in zip(bests, code, strict=True):
        print(f"\n{best_heading(each)}", *(["", textwrap.indent(text, "    ")] if text else []), sep="\n")
    if unsettled := [verdict.name for verdict in judged.decision.candidates if verdict.status == "deferred"]:
        print(f"\nNot settled: {wording.listing(unsettled)}. The reason above says what would settle it.")
    elif not bests:
        print("\nNothing was shown to beat the baseline, so keep it.")
    print(f"\nTo repeat the comparison: {shlex.join(['harness', 'run', str(study)])}")
