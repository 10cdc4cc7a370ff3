"""A model's measures commit by commit. Machines drift, so only a paired measurement marks a gain or a regression."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from harness.analysis.identity import engine_of, study_of
from harness.analysis.verdict.decision import Summary, Verdict
from harness.present import wording
from harness.present.verdicts import against_its_parent
from harness.records.interval import Interval
from harness.records.manifest import BASELINE, Imported
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model


@dataclass(frozen=True)
class Reading:
    """A study's own settings, measured at one commit: as a result's baseline, or as a candidate."""

    entry: Entry
    summary: Summary
    commit: str
    place: str
    """On the axis. Uncommitted code, and a result with no commit, each have their own. Imports of one day share one."""
    label: str

    @property
    def over_its_parent(self) -> Interval | None:
        if not isinstance(self.summary, Verdict):
            return None
        return parent.speedup if (parent := against_its_parent(self.summary)) else self.summary.speedup

    @property
    def paired(self) -> Literal["gain", "regression", ""]:
        if not isinstance(verdict := self.summary, Verdict) or not (speedup := self.over_its_parent):
            return ""
        bar, is_sound = self.entry.manifest.policy.min_speedup, verdict.gate.outcome in ("slower", "noisy", "passed")
        if not against_its_parent(verdict):
            return "regression" if verdict.gate.outcome == "slower" else "gain" if verdict.kept else ""
        return "regression" if speedup.below(1 / bar) else "gain" if is_sound and speedup.above(bar) else ""


@dataclass(frozen=True)
class Line:
    """One study with one set of inputs, on one hardware."""

    name: str
    readings: list[Reading]
    """In the order of their places."""

    @property
    def has_a_past(self) -> bool:
        """Repeats of one import are none."""
        return len({each.place if each.entry.manifest.is_listing else id(each) for each in self.readings}) > 1

    def changes(self) -> dict[str, str]:
        """By result: the versions and settings that differ from the one before."""
        changes, before = {}, dict[str, str]()
        for entry in dict.fromkeys(reading.entry for reading in self.readings):
            settings = entry.arm(BASELINE).settings if entry.measured else {}
            now = entry.software | {name: wording.setting(value) for name, value in settings.items()}
            told = [
                f"{name} {before[name]} → {value}" for name, value in now.items() if before.get(name, value) != value
            ]
            changes[entry.manifest.id], before = wording.listing(told, 4), before | now
        return changes


@dataclass(frozen=True)
class History:
    places: dict[str, str]
    """Their labels, in git's order."""
    lines: list[Line]

    def __bool__(self) -> bool:
        return any(line.has_a_past for line in self.lines)


def _readings(entry: Entry) -> Iterator[Reading]:
    manifest, baseline = entry.manifest, entry.manifest.baseline
    for variant, summary in zip(manifest.variants, entry.decision.summaries, strict=True):
        only_a_commit = variant.revision != baseline.revision and not variant.changed and variant.env == baseline.env
        if not summary.measures or not (variant is baseline or only_a_commit):
            continue
        commit, day = entry.commit_of(variant), f"{manifest.created:%Y-%m-%d}"
        if not commit:
            yield Reading(entry, summary, "", day if manifest.is_listing else manifest.id, day)
        elif manifest.source.dirty and not variant.revision:
            yield Reading(entry, summary, commit, manifest.id, f"{commit[:7]}+")
        else:
            yield Reading(entry, summary, commit, commit, commit[:7])


def _naming(entry: Entry) -> tuple[str, str, str]:
    """What tells its line from others."""
    manifest = entry.manifest
    study = engine_of(manifest) or manifest.workload if isinstance(manifest, Imported) else manifest.name
    inputs = "; ".join(wording.settings(case.inputs) for case in manifest.cases if not case.smoke)
    return study, entry.hardware, inputs or posixpath.normpath(f"{manifest.source.folder}/{manifest.source.study}")


def history_of(model: Model) -> History:
    by_time = sorted(model.entries, key=lambda entry: entry.manifest.created)
    readings = [reading for entry in by_time for reading in _readings(entry)]
    firsts = list({reading.place: reading for reading in readings}.values())
    places = {firsts[i].place: firsts[i].label for i in model.checkout.order([first.commit for first in firsts])}
    position = {place: index for index, place in enumerate(places)}
    lines: dict[tuple[str, ...], list[Reading]] = {}
    for reading in sorted(readings, key=lambda reading: position[reading.place]):
        entry = reading.entry
        lines.setdefault((*_naming(entry), entry.stack_id, *study_of(entry.manifest)), []).append(reading)
    named = []
    for (study, hardware, inputs, *_), members in lines.items():
        parts = [study]
        if any(other[1] != hardware for other in lines):
            parts.append(hardware)
        if sum(other[:2] == (study, hardware) for other in lines) > 1:
            parts.append(inputs)
        named.append(Line(", ".join(parts), members))
    return History(places, named)
