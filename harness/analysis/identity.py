"""What makes results the same study, imported runs the same engine, and a run a repeat or a replacement."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import PurePosixPath

from harness.analysis.timing.conditions import CONDITIONS, LENGTHS, same_condition
from harness.analysis.timing.loads import LOADS, load_name
from harness.records.base import Settings
from harness.records.manifest import Imported, Manifest
from harness.records.result import Result
from harness.records.run import Reported
from harness.records.settings import as_text

SITTING = timedelta(hours=12)
"""Runs with a longer pause between them are no repeats of one another."""
OF_A_LOAD = "c|cc|conc|concurrency|u|users|clients|r|rate|qps|rps|load"
OF_A_RUN = r"(?:run|rep|repeat|trial|try|seed|iter|r)[-_]?\d+|\d{4}-?\d\d-?\d\d(?:[-_T]?\d\d[-:]?\d\d[-:]?\d\d)?|\d{9,}"
Labels = dict[str, str]


def _without(pattern: str, text: str) -> str:
    return re.sub(rf"(?i)(?<![a-z\d.])(?:{pattern})(?![a-z\d])", "", text)


def series_in(path: str, settings: Iterable[Settings]) -> str:
    """What a file's path says, once its load, its date and the number of its run are taken out."""
    text = _without(OF_A_RUN, path.removesuffix(PurePosixPath(path).suffix))
    amounts = {each[name] for each in settings for name in LOADS if isinstance(each.get(name), int | float | str)}
    for amount in sorted(f"{each:g}" if isinstance(each, float) else str(each) for each in amounts):
        number = rf"0*{re.escape(amount)}(?:\.0)?"
        named = _without(rf"(?:{OF_A_LOAD})[-_=]?{number}|{number}[-_]?(?:{OF_A_LOAD})", text)
        tries = (named, _without(number, text), re.sub(rf"(?<=[a-zA-Z]){number}$", "", text))
        text = next((each for each in tries if each != text), text)
    return "/".join(filter(None, (re.sub("[-_]{2,}", "-", part).strip("-_") for part in text.split("/"))))


def file_of(manifest: Imported) -> str:
    """In a comparison, the candidate's first."""
    return "".join(shlex.split(manifest.command)[2:3])


def engine_of(manifest: Imported) -> str:
    return manifest.label or manifest.series or series_in(file_of(manifest), (case.inputs for case in manifest.cases))


def study_of(manifest: Manifest) -> tuple[str, ...]:
    """Results with the same one form a history."""
    if isinstance(manifest, Imported):
        return manifest.origin, engine_of(manifest), manifest.workload, "" if manifest.is_listing else manifest.name
    return manifest.origin, manifest.name, manifest.source.folder, manifest.source.study


@dataclass(frozen=True, eq=False)
class Listed:
    """One run of a result that only lists another tool's figures."""

    manifest: Imported
    benchmark: Reported
    labels: Labels
    """All that may tell its engine from another."""
    replaced_by: Imported | None = None

    @property
    def place(self) -> str:
        return load_name(self.benchmark.settings) or self.benchmark.case

    @property
    def engine(self) -> tuple[str | None, ...]:
        return tuple(map(self.labels.get, ("engine", "tool", "hardware", *LENGTHS)))

    @property
    def settings(self) -> Labels:
        return {name: value for name, value in self.labels.items() if name.startswith("setting ")}

    @property
    def release(self) -> tuple[str, str]:
        return self.manifest.source.commit, self.benchmark.producer


def _labels(manifest: Imported, benchmark: Reported, lengths: dict[str, list[int]]) -> Labels:
    """A length goes by the first one seen that is like it, since measured ones vary along a sweep."""
    labels = {"engine": engine_of(manifest), "hardware": manifest.machine.key, "tool": manifest.workload}
    for name, value in benchmark.settings.items():
        if name in LENGTHS and isinstance(value, int):
            like = next((seen for seen in lengths[name] if same_condition(name, seen, value, 0.25)), value)
            lengths[name].append(like)
            labels[name] = f"about {like:,} {name.replace('_', ' ')}"
        elif name not in CONDITIONS and "seed" not in name:
            labels[f"setting {name}"] = f"{name}={as_text(value)}"
    return labels | {"version": benchmark.producer}


def _replace_copies(runs: Sequence[Listed]) -> Iterable[Listed]:
    """The last import of a file has the last word: on the same figures, and on what it holds for that load."""

    def claims(run: Listed) -> list[Hashable]:
        path, figures = file_of(run.manifest), repr((run.benchmark.metrics, run.benchmark.settings))
        return [(run.benchmark.sha256, figures), (path, figures), (path, run.engine, run.place, repr(run.settings))]

    by_import = sorted(runs, key=lambda run: run.manifest.imported or run.manifest.created)
    last = {claim: run.manifest for run in by_import for claim in claims(run)}
    for run in runs:
        later = (last[claim] for claim in claims(run) if last[claim] is not run.manifest)
        yield replace(run, replaced_by=next(later, None))


def _sittings(runs: Sequence[Listed]) -> list[list[Listed]]:
    sittings: list[list[Listed]] = []
    for run in runs:
        last = sittings[-1][-1] if sittings else None
        follows = last and last.release == run.release and run.manifest.created - last.manifest.created <= SITTING
        if not follows and not (last and last.manifest is run.manifest):
            sittings.append([])
        sittings[-1].append(run)
    return sittings


def _successor(run: Listed, own: Sequence[Listed], later: Iterable[Listed]) -> Imported | None:
    """A sweep is replaced as a whole, once any of its loads is measured again."""
    places = {each.place for each in own if each.settings == run.settings and load_name(each.benchmark.settings)}
    again = (each for each in later if each.place in (run.place, *places))
    return next((each.manifest for each in again if each.release != run.release or each.settings == run.settings), None)


def listed_runs(results: Iterable[Result]) -> list[Listed]:
    """Of one model, from the oldest. Those of one engine and one place that are not replaced are repeats."""
    lengths, runs = defaultdict[str, list[int]](list), list[Listed]()
    for result in sorted(results, key=lambda result: (result.manifest.created, result.manifest.id)):
        if isinstance(manifest := result.manifest, Imported) and manifest.is_listing:
            runs += [Listed(manifest, each, _labels(manifest, each, lengths)) for each in result.imported]
    runs, engines, successors = list(_replace_copies(runs)), defaultdict(list), dict[Listed, Imported | None]()
    for run in runs:
        engines[run.engine].append(run)
    for sittings in map(_sittings, engines.values()):
        for index, own in enumerate(sittings):
            later = [run for sitting in sittings[index + 1 :] for run in sitting if not run.replaced_by]
            successors |= {run: _successor(run, own, later) for run in own}
    return [replace(run, replaced_by=run.replaced_by or successors[run]) for run in runs]


def _is_a_tag(name: str, runs: Sequence[Listed], place: Callable[[Listed], Hashable]) -> bool:
    """It names each run of a sweep, and so tells no engine from another."""
    pairs = {(run.labels.get(name), place(run)) for run in runs}
    values, places = (len(set(side)) for side in zip(*pairs, strict=True))
    if name == "engine":
        return len(pairs) == values == places and not any(run.manifest.label for run in runs)
    return name.startswith("setting ") and len(pairs) == values and places > 1


def telling(runs: Sequence[Listed], place: Callable[[Listed], Hashable], known: Sequence[str] = ()) -> list[str]:
    """As few labels as tell apart all the engines that those `known` do not."""

    def engines(names: Sequence[str]) -> int:
        return len({tuple(map(run.labels.get, (*known, *names))) for run in runs})

    names = [name for name in dict.fromkeys(n for run in runs for n in run.labels) if not _is_a_tag(name, runs, place)]
    chosen = [name for name in names if name == "engine" and engines([name]) > engines([])]
    while engines(chosen) < engines(names):
        chosen.append(max(names, key=lambda name: engines([*chosen, name])))
    return chosen


def series_names(runs: Sequence[Listed], names: Sequence[str]) -> dict[Listed, str]:
    """By those labels. Of a path, only the words that others lack."""
    words = {run: re.split("[/_-]", run.labels["engine"]) for run in runs if not run.manifest.label}
    common = set.intersection(*map(set, words.values())) if words else set()
    short = {run: " ".join(word for word in own if word not in common) or own[-1] for run, own in words.items()}
    if len(set(short.values())) < len({run.labels["engine"] for run in words}):
        short = {}

    def name(run: Listed) -> str:
        labels = run.labels | ({"engine": short[run]} if run in short else {})
        return ", ".join(filter(None, map(labels.get, names))) or run.manifest.label or labels["version"]

    return {run: name(run) for run in runs}


def series_of(runs: Iterable[Listed]) -> dict[str, list[Listed]]:
    """The runs that are not replaced, by the name of their line."""
    current, series = [run for run in runs if not run.replaced_by], defaultdict(list)
    for run, name in series_names(current, telling(current, lambda run: run.place)).items():
        series[name].append(run)
    return dict(sorted(series.items()))
