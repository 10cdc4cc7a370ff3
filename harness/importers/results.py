"""Turns imported files into ordinary results."""

import contextlib
import shlex
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from harness.analysis.pairing import CONDITIONS
from harness.errors import InputError
from harness.importers.base import Benchmark
from harness.importers.reading import Imported
from harness.present import wording
from harness.privacy import Scrubber
from harness.records.base import digest
from harness.records.manifest import BASELINE, Case, Group, Machine, Manifest, Source, Variant
from harness.records.policy import Target, Terms
from harness.records.quality import Quality
from harness.records.result import Result
from harness.records.run import Run
from harness.records.store import Store, find_results

Item = tuple[Imported, Benchmark]
GROUP = "files"


@dataclass(frozen=True)
class Facts:
    """What the flags supply. They win over the files."""

    model: str = ""
    hardware: str = ""
    commit: str = ""
    label: str = ""
    target: Target = "latency"
    flags: tuple[str, ...] = ()


def _runs(variant: str, items: Sequence[Item], one_case: bool) -> Iterator[Run]:
    repeats = Counter[str]()
    for file, found in items:
        case = "default" if one_case else found.name
        yield Run(
            variant=variant,
            case=case,
            group=GROUP,
            round=repeats[case],
            outcome="crashed" if found.error else "ok",
            error=found.error,
            commit=found.commit,
            reported=file.reported(found),
            warnings=found.notes,
        )
        repeats[case] += 1


def _result(sides: dict[str, list[Item]], facts: Facts, name: str, words: list[str], terms: Terms) -> Result:
    file, first = sides[BASELINE][0]
    one_case = len(sides) > 1 and all(len({found.name for _, found in items}) == 1 for items in sides.values())
    runs = [run for variant, items in sides.items() for run in _runs(variant, items, one_case)]
    shared = set.intersection(*({run.case for run in runs if run.variant == variant} for variant in sides))
    if not shared:
        raise InputError(
            f"{file.path}: shares no benchmark with the candidate's files; compare runs of the same benchmarks"
        )
    reports = {run.case: run.reported for run in reversed(runs) if run.reported}
    machines = [found.machine for items in sides.values() for _, found in items]
    if not facts.hardware and len({wording.hardware(machine) for machine in machines if machine != Machine()}) > 1:
        raise InputError(
            f"{file.path}: the files come from different hardware; "
            "compare runs of one machine, or name it with --hardware"
        )
    models = sorted({found.model for items in sides.values() for _, found in items if found.model})
    if not facts.model and len(models) > 1:
        raise InputError(
            f"{file.path}: the files are of different models ({wording.listing(models)}); "
            "if one is a variant of the other, give them one name with --model"
        )
    identity = [[(file.sha256, found.name) for file, found in items] for items in sides.values()]
    scrub = Scrubber()
    manifest = Manifest(
        id=f"{file.format}-{digest(repr([identity, facts.flags, first.model, wording.hardware(first.machine)]))[:12]}",
        created=max(
            (found.when for items in sides.values() for _, found in items if found.when), default=datetime.now(UTC)
        ),
        origin="imported",
        name=scrub(name),
        model=facts.model or first.model or file.title,
        workload=file.format,
        target=facts.target,
        rounds=max(run.round for run in runs) + 1,
        command=scrub(shlex.join(["harness", "import", *words, *facts.flags])),
        source=Source(commit=facts.commit or first.commit),
        cases=[
            Case(
                name=case,
                inputs={k: v for k, v in reports[case].settings.items() if k in CONDITIONS},
                smoke=case not in shared,
            )
            for case in dict.fromkeys(run.case for run in runs)
        ],
        variants=[Variant(name=variant, terms=terms) for variant in sides],
        groups=[
            Group(
                name=GROUP,
                mode="solo",
                candidates=list(sides)[1:],
                machine=Machine(cpu=facts.hardware) if facts.hardware else first.machine,
            )
        ],
        complete=True,
    )
    return Result(manifest, runs)


def results_of(file: Imported, facts: Facts) -> list[Result]:
    """One, unless the file holds several models or machines."""
    parts: dict[tuple[str, str], list[Item]] = {}
    for found in file.benchmarks:
        parts.setdefault((facts.model or found.model, facts.hardware or wording.hardware(found.machine)), []).append(
            (file, found)
        )
    return [
        _result({BASELINE: items}, facts, facts.label or file.path.stem, [file.path.name], Terms())
        for items in parts.values()
    ]


def _refuse_a_sweep(items: list[Item]) -> None:
    """Runs under different loads are no repeats, and their spread is no noise."""
    firsts: dict[str, Item] = {}
    for file, found in items:
        other, first = (file, found) if found.error else firsts.setdefault(found.name, (file, found))
        for name in CONDITIONS:
            own, theirs = found.settings.get(name), first.settings.get(name)
            if not wording.about_equal(own, theirs, 0.25 * name.endswith("tokens")):
                raise InputError(
                    f"{file.path}: is no repeat of {other.path}, as its {name} is {own} and not {theirs}; "
                    "compare one load at a time"
                )


def comparison_of(baseline: list[Imported], candidate: list[Imported], facts: Facts, evidence: Store | None) -> Result:
    """Each file is an independent run. `evidence` is a result of `harness compare`."""
    seen: dict[str, Path] = {}
    for file in (*baseline, *candidate):
        if file.sha256 in seen:
            raise InputError(
                f"{file.path}: has the same bytes as {seen[file.sha256]}, so it is no independent run; leave one out"
            )
        if file.format != baseline[0].format:
            raise InputError(
                f"{file.path}: is {file.format}, and the baseline {baseline[0].format}; use one tool for both sides"
            )
        seen[file.sha256] = file.path
    name = facts.label if facts.label not in ("", BASELINE) else "candidate"
    sides = {
        variant: [(file, found) for file in files for found in file.benchmarks]
        for variant, files in ((BASELINE, baseline), (name, candidate))
    }
    for items in sides.values():
        _refuse_a_sweep(items)
    words = [
        *(file.path.name for file in candidate),
        *(word for file in baseline for word in ("--baseline", file.path.name)),
    ]
    compared = evidence.load() if evidence else None
    if evidence and compared and compared.manifest.origin != "compared":
        raise InputError(f"{evidence.folder}: is not a comparison; make one with `harness compare A B --out DIR`")
    result = _result(
        sides,
        facts,
        f"{name} against {baseline[0].path.stem if len(baseline) == 1 else BASELINE}",
        words,
        compared.manifest.variants[-1].terms if compared else Terms(),
    )
    quality: list[Quality] = [
        scores.model_copy(
            update={"variant": name, "case": case.name, "group": GROUP, "previews": [] if index else scores.previews}
        )
        for index, case in enumerate(result.manifest.cases)
        for scores in (compared.quality if compared else [])
    ]
    return Result(result.manifest, result.runs, quality)


def copy_previews(evidence: Store, store: Store, result: Result) -> None:
    for preview in (preview for quality in result.quality for preview in quality.previews):
        if evidence.file(preview.path).is_file():
            store.file(preview.path).parent.mkdir(exist_ok=True)
            shutil.copyfile(evidence.file(preview.path), store.file(preview.path))


def stored_files(folders: Sequence[Path]) -> dict[str, set[Path]]:
    """Where each file, by its hash, is already stored on its own."""
    stored: dict[str, set[Path]] = {}
    for path in (path for folder in folders for path in find_results(folder)):
        with contextlib.suppress(InputError):  # a damaged result is for `reportgen check` to name
            store = Store(path)
            if (manifest := store.manifest()).origin == "imported" and not manifest.candidates:
                for run in store.read_all(Run, "runs"):
                    stored.setdefault(run.reported.sha256 if run.reported else "", set()).add(path)
    return stored
