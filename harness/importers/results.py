"""Turns other tools' files into results."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from harness.analysis.identity import series_in
from harness.analysis.timing.conditions import CONDITIONS, same_condition
from harness.errors import InputError
from harness.importers.base import Benchmark
from harness.importers.reading import ResultFile
from harness.present import wording
from harness.privacy import Scrubber
from harness.project import from_the_top, project_root
from harness.records.base import digest
from harness.records.manifest import BASELINE, Case, Imported, Machine, Source, Variant
from harness.records.policy import Target
from harness.records.quality import Quality
from harness.records.result import Result
from harness.records.run import Reported

Item = tuple[ResultFile, Benchmark]
Arms = dict[str, list[Item]]
"""By variant."""


@dataclass(frozen=True)
class Facts:
    """What the flags supply. They win over the files."""

    model: str = ""
    hardware: str = ""
    commit: str = ""
    label: str = ""
    target: Target = "latency"
    flags: tuple[str, ...] = ()
    """As they were given, for the result's command and its id."""


def _has_one_benchmark(items: list[Item]) -> bool:
    return len({found.name for _, found in items}) == 1


def _runs(arms: Arms) -> Iterator[Reported]:
    """Two sides with one benchmark each are compared, whatever those are called."""
    one_case = len(arms) > 1 and all(map(_has_one_benchmark, arms.values()))
    for variant, items in arms.items():
        repeats = Counter[str]()
        for file, found in items:
            case = "default" if one_case else found.name
            yield file.reported(found).model_copy(update={"variant": variant, "case": case, "round": repeats[case]})
            repeats[case] += 1


def _refuse_unlike(path: Path, benchmarks: list[Benchmark], facts: Facts) -> None:
    machines = {found.machine.key for found in benchmarks if found.machine != Machine()}
    if len(machines) > 1 and not facts.hardware:
        raise InputError(
            f"{path}: the files come from different hardware; compare runs of one machine, or name it with --hardware"
        )
    models = sorted({found.model for found in benchmarks if found.model})
    if len(models) > 1 and not facts.model:
        raise InputError(
            f"{path}: the files are of different models ({wording.listing(models)}); "
            "if one is a variant of the other, give them one name with --model"
        )


def _cases(runs: list[Reported], variants: int) -> tuple[list[Case], list[Case]]:
    """Those that every side has, and the others."""
    cases, owners = dict[str, Case](), dict[str, set[str]]()
    for run in runs:
        inputs = {name: value for name, value in run.settings.items() if name in CONDITIONS}
        cases.setdefault(run.case, Case(name=run.case, inputs=inputs))
        owners.setdefault(run.case, set()).add(run.variant)
    shared = [case for case in cases.values() if len(owners[case.name]) == variants]
    return shared, [case for case in cases.values() if len(owners[case.name]) < variants]


def _id(arms: Arms, facts: Facts) -> str:
    """From the content, so that importing a file again finds its result. It is an address, and must never change."""
    file, first = arms[BASELINE][0]
    contents = []
    for items in arms.values():
        contents.append([(file.sha256, found.name) for file, found in items])
    return f"{file.format}-{digest(repr([contents, facts.flags, first.model, first.machine.key]))[:12]}"


def _series(items: list[Item]) -> str:
    """Results get published, so a file outside the project gets no more of its path than two telling parts."""
    path, settings = items[0][0].path.resolve(), [found.settings for _, found in items]
    top = next((top for top in (project_root().resolve(), Path.home()) if path.is_relative_to(top)), Path(path.anchor))
    series = series_in(path.relative_to(top).as_posix(), settings)
    return series if top == project_root().resolve() else "/".join(series.split("/")[-2:])


def _result(arms: Arms, facts: Facts, name: str, arguments: list[str]) -> Result:
    file, first = arms[BASELINE][0]
    runs = list(_runs(arms))
    shared, unmatched = _cases(runs, len(arms))
    if not shared:
        raise InputError(
            f"{file.path}: shares no benchmark with the candidate's files; compare runs of the same benchmarks"
        )
    benchmarks = [found for items in arms.values() for _, found in items]
    _refuse_unlike(file.path, benchmarks, facts)
    scrub = Scrubber()
    manifest = Imported(
        id=_id(arms, facts),
        created=max((found.when for found in benchmarks if found.when), default=datetime.now(UTC)),
        name=scrub(name),
        model=facts.model or first.model or file.title,
        workload=file.format,
        label=scrub(facts.label),
        folder=scrub(file.path.parent.name) if file.path.resolve().parent not in (Path.cwd(), Path.home()) else "",
        series=scrub(_series(list(arms.values())[-1])),
        imported=datetime.now(UTC),
        target=facts.target,
        command=scrub(shlex.join(["harness", "import", *arguments, *facts.flags])),
        source=Source(commit=facts.commit or first.commit),
        machine=Machine(cpu=facts.hardware) if facts.hardware else first.machine,
        cases=shared,
        unmatched=unmatched,
        variants=[Variant(name=variant) for variant in arms],
        complete=True,
    )
    return Result(manifest, imported=runs)


def results_of(file: ResultFile, facts: Facts) -> list[Result]:
    """One, unless the file holds several models or machines."""
    parts: dict[tuple[str, str], list[Item]] = {}
    for found in file.benchmarks:
        key = (facts.model or found.model, facts.hardware or found.machine.key)
        parts.setdefault(key, []).append((file, found))
    name = facts.label or file.path.stem
    return [_result({BASELINE: items}, facts, name, [from_the_top(file.path)]) for items in parts.values()]


def _refuse_a_sweep(items: list[Item]) -> None:
    """Runs under different loads are no repeats, and their spread is no noise."""
    firsts: dict[str, Item] = {}
    for file, found in items:
        if found.error:
            continue
        first_file, first = firsts.setdefault(found.name, (file, found))
        for name in CONDITIONS:
            value, expected = found.settings.get(name), first.settings.get(name)
            if not same_condition(name, value, expected, length_tolerance=0.25):
                raise InputError(
                    f"{file.path}: is no repeat of {first_file.path}, as its {name} is {value} and not {expected}; "
                    "compare one load at a time"
                )


def _refuse_copies_and_other_tools(files: Sequence[ResultFile]) -> None:
    seen: dict[str, Path] = {}
    for file in files:
        if file.sha256 in seen:
            raise InputError(
                f"{file.path}: has the same bytes as {seen[file.sha256]}, so it is no independent run; leave one out"
            )
        if file.format != files[0].format:
            raise InputError(
                f"{file.path}: is {file.format}, and the baseline {files[0].format}; use one tool for both sides"
            )
        seen[file.sha256] = file.path


def _items(files: list[ResultFile]) -> list[Item]:
    items = [(file, found) for file in files for found in file.benchmarks]
    _refuse_a_sweep(items)
    return items


def comparison_of(baseline: list[ResultFile], candidate: list[ResultFile], facts: Facts) -> Result:
    """Each file is an independent run."""
    _refuse_copies_and_other_tools([*baseline, *candidate])
    name = "candidate" if facts.label in ("", BASELINE) else facts.label
    against = baseline[0].path.stem if len(baseline) == 1 else BASELINE
    arguments = [from_the_top(file.path) for file in candidate]
    for file in baseline:
        arguments += ["--baseline", from_the_top(file.path)]
    return _result({BASELINE: _items(baseline), name: _items(candidate)}, facts, f"{name} against {against}", arguments)


def with_evidence(result: Result, compared: Result, logs: Sequence[str]) -> Result:
    """One comparison of outputs vouches for every benchmark. `logs` are the arguments that name its files, if any."""
    manifest, terms = result.manifest, compared.manifest.variants[-1].terms
    quality: list[Quality] = []
    for case in manifest.cases:
        for record in compared.quality:
            previews = record.previews if case is manifest.cases[0] else []
            update = {"variant": manifest.candidates[0].name, "case": case.name, "previews": previews}
            quality.append(record.model_copy(update=update))
    variants = [variant.model_copy(update={"terms": terms}) for variant in manifest.variants]
    manifest = manifest.model_copy(update={"variants": variants, "fps": compared.manifest.fps})
    if logs:
        command = shlex.join([*shlex.split(manifest.command), *logs])
        name = f"{manifest.workload}-{digest(manifest.id + compared.manifest.id)[:12]}"
        manifest = manifest.model_copy(update={"id": name, "command": command})
    return Result(manifest, quality=quality, imported=result.imported)
