"""All the results that a site shows, arranged by model and by stack."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.analysis.campaign import KEPT
from harness.analysis.decide import decide
from harness.analysis.measures import MEASURES
from harness.analysis.metrics import METRICS
from harness.errors import InputError, JobError
from harness.git.commands import ask_git, fingerprint
from harness.present import wording
from harness.records.base import digest, slug
from harness.records.manifest import BASELINE, Manifest, Variant
from harness.records.result import Result
from harness.records.run import Environment
from harness.records.store import Store, find_results
from harness.records.verdict import Decision, Summary, Verdict


@dataclass
class Entry:
    result: Result
    decision: Decision
    stores: list[Store]
    """Its kept copy and its fresh one."""
    stale: list[str] = field(default_factory=list)
    """The measured paths that have changed since."""

    @property
    def manifest(self) -> Manifest:
        return self.result.manifest

    @property
    def address(self) -> str:
        return f"results/{self.manifest.id}/"

    def anchor(self, variant: str) -> str:
        """Leads to a variant's evidence."""
        return f"{self.address}#{'timing' if variant == BASELINE else f'candidate-{slug(variant)}'}"

    @property
    def rows(self) -> list[tuple[Variant, Verdict]]:
        return list(zip(self.manifest.candidates, self.decision.candidates, strict=True))

    @property
    def summaries(self) -> list[Summary]:
        return [self.decision.baseline, *self.decision.candidates]

    def against(self, verdict: Verdict) -> Summary:
        return next(summary for summary in self.summaries if summary.name == verdict.against)

    def settings_of(self, variant: Variant) -> dict[str, object]:
        """With the workload's own defaults."""
        return {**next((run.defaults for run in self.result.runs_of(variant.name)), {}), **variant.settings}

    @property
    def tried(self) -> int:
        return sum(not (variant.twin or variant.hypothesis or variant.not_run) for variant in self.manifest.candidates)

    @property
    def is_listing(self) -> bool:
        """Imported benchmarks with no candidate: there are figures to show, and nothing to decide."""
        return self.manifest.origin == "imported" and not self.manifest.candidates

    @cached_property
    def best(self) -> tuple[Variant, Verdict] | None:
        """The Recommended candidate with the highest lower bound. In a chain, the last one, against the baseline."""
        recommended = [row for row in self.rows if row[1].status == "recommended" and not row[0].twin]
        if self.manifest.chain and recommended:
            variant, verdict = recommended[-1]
            return variant, verdict.model_copy(update={"speedup": verdict.cumulative or verdict.speedup})
        return max(recommended, key=lambda row: (s.low or s.estimate) if (s := row[1].speedup) else 0, default=None)

    def environment(self, variant: str = BASELINE) -> Environment:
        return next((run.environment for run in self.result.runs_of(variant) if run.environment), Environment())

    @cached_property
    def software(self) -> dict[str, str]:
        environment = self.environment()
        return {"python": environment.python, **environment.packages} if environment.python else {}

    @cached_property
    def stack_id(self) -> str:
        """The hardware and the workload. Software is left out, so that an upgrade does not start a new history."""
        manifest = self.manifest
        inputs = [case.inputs for case in manifest.cases if not case.smoke]
        return digest(json.dumps([wording.hardware(manifest.machine), manifest.workload, inputs], sort_keys=True))[:8]

    def file(self, relative: str) -> Path | None:
        return next((path for store in self.stores if (path := store.file(relative)).is_file()), None)


@dataclass
class Stack:
    entries: list[Entry]
    """Oldest first."""

    @property
    def id(self) -> str:
        return self.entries[0].stack_id

    @property
    def hardware(self) -> str:
        return wording.hardware(self.entries[0].manifest.machine)

    @property
    def latest(self) -> Entry:
        """What describes the stack. A study that could not run here knows nothing of its software."""
        return max(reversed(self.entries), key=lambda entry: bool(entry.decision.baseline.measures))

    @cached_property
    def current(self) -> list[Entry]:
        """For each study, its newest full result; failing that, its newest. A quick look must not unseat a verdict."""

        def standing(entry: Entry) -> tuple[bool, ...]:
            manifest = entry.manifest
            return manifest.complete and not entry.decision.baseline_failed, not manifest.quick, not manifest.partial

        chosen: dict[str, Entry] = {}
        for entry in reversed(self.entries):
            if entry.manifest.name not in chosen or standing(entry) > standing(chosen[entry.manifest.name]):
                chosen[entry.manifest.name] = entry
        return list(chosen.values())


@dataclass
class Model:
    name: str
    entries: list[Entry] = field(default_factory=list)
    profiles: list[Entry] = field(default_factory=list)

    @property
    def address(self) -> str:
        return f"models/{slug(self.name)}/"

    @property
    def home(self) -> str:
        return self.address if self.entries else f"{self.address}profile/"

    @cached_property
    def stacks(self) -> list[Stack]:
        """The most recently measured comes first."""
        stacks: dict[str, list[Entry]] = {}
        for entry in self.entries:
            stacks.setdefault(entry.stack_id, []).append(entry)
        return sorted(map(Stack, stacks.values()), key=lambda stack: stack.latest.manifest.created, reverse=True)

    @cached_property
    def current(self) -> list[Entry]:
        return [entry for stack in self.stacks for entry in stack.current]

    @property
    def has_verdicts(self) -> bool:
        return not all(entry.is_listing for entry in self.entries)

    @cached_property
    def judged(self) -> list[Entry]:
        """Those that recommend something come first, and those that could not run last."""
        entries = [entry for entry in self.current if not entry.is_listing]
        return sorted(entries, key=lambda entry: (not entry.best, bool(entry.manifest.baseline.not_run)))

    def stack_name(self, stack: Stack) -> str:
        shared = sum(other.hardware == stack.hardware for other in self.stacks) > 1
        return f"{stack.hardware}; {stack.latest.manifest.name}" if shared else stack.hardware

    def environment_address(self, stack_id: str) -> str:
        return f"{self.address}environment-{stack_id}/"


@dataclass
class Catalogue:
    models: list[Model]
    damaged: list[str]

    @property
    def measured(self) -> list[Model]:
        """The models that have more than a profile."""
        return [model for model in self.models if model.entries]

    @property
    def judged(self) -> list[Model]:
        return [model for model in self.models if model.has_verdicts]

    @property
    def entries(self) -> Iterator[Entry]:
        return (entry for model in self.models for entry in (*model.entries, *model.profiles))

    def find(self, name: str) -> list[Entry]:
        """The current results of a study or a model, those with verdicts first."""
        found = [entry for model in self.models for entry in model.current if name in (entry.manifest.name, model.name)]
        return sorted(found, key=lambda entry: entry.is_listing)


def _load(store: Store) -> Entry:
    result = store.load()
    manifest, decision = result.manifest, store.decision() or decide(result)
    summaries = [decision.baseline, *decision.candidates]
    names, cases = [variant.name for variant in manifest.variants], {case.name for case in manifest.cases}
    known = {decision.measure, *(name for summary in summaries for name in summary.measures)} <= MEASURES.keys()
    known = known and all(check.metric in METRICS for summary in summaries for check in summary.checks)
    figures = [
        *(run.reported.metrics for run in result.runs if run.reported),
        *(other.metrics for other in manifest.references),
    ]
    known = known and all(metrics.keys() <= MEASURES.keys() for metrics in figures)
    belong = all(run.variant in names and run.case in cases for run in result.runs)
    belong = belong and all(quality.variant in names and quality.case in cases for quality in result.quality)
    belong = belong and all(found.variant in names for found in result.profiles)
    belong = belong and all(verdict.against in names for verdict in decision.candidates)
    if not (known and belong) or decision.runs != len(result.runs) or [summary.name for summary in summaries] != names:
        raise InputError(
            f"{store.folder}: is damaged (its verdict and its runs do not match); restore it, or measure again"
        )
    for relative in [
        *(p.path for q in result.quality for p in q.previews),
        *(f"logs/{r.stem}.log" for r in result.runs if not r.ok),
    ]:
        store.file(relative)
    return Entry(result, decision, [store])


def _mark_stale(entries: Iterable[Entry], root: Path) -> None:
    watching = [entry for entry in entries if entry.manifest.source.paths]
    top = ask_git(root, "rev-parse", "--show-toplevel") if watching else None
    for entry in watching if top else []:
        source = entry.manifest.source
        folder = Path(top or "", source.folder).resolve()
        if folder.is_relative_to(Path(top or "").resolve()):
            # After a chain, the advice is to go back to the last commit kept, and that is measured code too.
            kept = [entry.manifest.baseline, *(variant for variant, verdict in entry.rows if verdict.status in KEPT)][
                -1
            ]
            for path, then in source.paths.items():
                try:
                    changed = not folder.is_dir() or fingerprint(folder, path) not in (then, kept.paths.get(path))
                except JobError:  # a path outside this repository
                    changed = False
                entry.stale += [path] * changed


def read_catalogue(folders: Iterable[Path], root: Path) -> Catalogue:
    """A damaged result is named, and costs no other. One that is in several folders appears once."""
    entries: dict[str, Entry] = {}
    damaged = []
    for folder in folders:
        for path in find_results(folder):
            try:
                entry = _load(Store(path))
            except (InputError, OSError) as error:
                shown = folder.relative_to(root) if folder.is_relative_to(root) else folder.name
                damaged.append(str(error).replace(str(folder), str(shown)))
                continue
            first = entries.setdefault(entry.manifest.id, entry)
            first.stores += [] if first is entry else entry.stores
    by_model: dict[str, Model] = {}
    for entry in sorted(entries.values(), key=lambda entry: (entry.manifest.created, entry.manifest.id)):
        model = by_model.setdefault(entry.manifest.model, Model(entry.manifest.model))
        (model.profiles if entry.manifest.origin == "profiled" else model.entries).append(entry)
    models = [by_model[name] for name in sorted(by_model, key=lambda name: (name.lower(), name))]
    _mark_stale((entry for model in models for entry in model.current), root)
    return Catalogue(models, damaged)
