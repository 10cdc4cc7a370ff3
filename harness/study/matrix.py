"""The combinations of `matrix:` and of `search:`."""

import itertools
import math
from collections.abc import Iterable
from typing import Any, Literal

from harness.errors import suggest
from harness.records.base import Record, Settings
from harness.records.manifest import Requires
from harness.study.document import Document, Place
from harness.study.schema import Candidate, Limits, Study
from harness.study.terms import changed_settings, is_approximate
from harness.study.tunable import changes_outputs
from harness.study.workload import BUILT_IN, Workload

MOST_COMBINATIONS = 100_000
"""Before exclusions."""


class Space:
    """Each value that differs from the baseline's is a part: a candidate that changes only that.

    A listed candidate that changes one setting describes it too. Combinations inherit their parts' kind, approval,
    requirements and limits.
    """

    def __init__(self, key: Literal["matrix", "search"], study: Study, workload: Workload, document: Document) -> None:
        given = getattr(study, key)
        self._document, self._is_built_in = document, workload.label in BUILT_IN
        self._baseline = study.model_copy(update={"settings": workload.defaults | study.settings})
        self.listed = [
            self._changes_of(candidate)
            for candidate in study.candidates
            if not (candidate.hypothesis or candidate.reference)
        ]
        axes = {name: self._axis(name, values, (key, name)) for name, values in given.model_extra.items()}
        for name, parts in axes.items() if key == "search" else ():  # to leave a setting alone is always a choice
            if name in self._baseline.settings and all(self._changes_of(part).set for part in parts):
                parts.insert(0, Candidate(set={name: self._baseline.settings[name]}))
        values = {name: [part.set[name] for part in parts] for name, parts in axes.items()}
        _check_exclusions(given.exclude, values, key, document)
        if math.prod(map(len, axes.values())) > MOST_COMBINATIONS:
            raise document.error((key,), f"the {key} has over {MOST_COMBINATIONS:,} combinations; list fewer values")
        self.names = list(axes)
        changes = {name: [self._changes_of(part) for part in parts] for name, parts in axes.items()}
        self.parts = [part for parts in changes.values() for part in parts if part.set]
        self.settings: list[Settings] = []
        """What each combination changes, from the simplest. The baseline and those that are excluded are left out."""
        for chosen in itertools.product(*(zip(values[name], changes[name], strict=True) for name in axes)):
            cell = dict(zip(axes, (value for value, _ in chosen), strict=True))
            changed = {name: value for _, part in chosen for name, value in part.set.items()}
            if changed and not any(_matches(cell, exclusion) for exclusion in given.exclude):
                self.settings.append(changed)
        self.settings.sort(key=len)

    def _changes_of(self, candidate: Candidate) -> Candidate:
        return candidate.model_copy(update={"set": changed_settings(self._baseline, candidate)})

    def _axis(self, name: str, values: object, place: Place) -> list[Candidate]:
        if not isinstance(values, list) or not values:
            raise self._document.error(place, f"'{name}' must be a list of values, such as [false, true]")
        parts: list[Candidate] = []
        for index, given in enumerate(values):
            keys = dict(given) if isinstance(given, dict) and "value" in given else {"value": given}
            keys["set"] = {name: keys.pop("value")}
            if self._is_built_in and changes_outputs(name, keys["set"][name]):
                keys.setdefault("kind", "approximate")
            part = Document.of(keys, f"{self._document.path}:{self._document.line((*place, index))}").validate(
                Candidate
            )
            if not any(repr(part.set) == repr(other.set) for other in parts):
                parts.append(next((listed for listed in self.listed if listed.set == part.set), part))
        return parts

    def candidate(self, changes: Settings) -> Candidate:
        return _combined(Candidate(set=changes), [part for part in self.parts if part.set.items() <= changes.items()])


def expand(study: Study, workload: Workload, document: Document) -> list[Candidate]:
    """The matrix's combinations that are not candidates already."""
    if not study.matrix:
        return []
    space = Space("matrix", study, workload, document)
    listed = [candidate.set for candidate in space.listed]
    settings = [changes for changes in space.settings if changes not in listed]
    if len(settings) > study.matrix.max:
        too_many = f"the matrix has over {study.matrix.max} combinations"
        raise document.error(("matrix",), f"{too_many}; exclude some, raise `max` in it, or use `harness tune`")
    return list(map(space.candidate, settings))


def _check_exclusions(exclusions: list[Settings], axes: dict[str, Any], key: str, document: Document) -> None:
    for index, exclusion in enumerate(exclusions):
        for name, value in exclusion.items():
            if name not in axes or value not in axes[name]:
                advice = suggest(value, map(str, axes[name])) if name in axes else suggest(name, axes)
                raise document.error((key, "exclude", index), f"{name}={value} is not in the {key}; {advice}")


def _matches(cell: Settings, exclusion: Settings) -> bool:
    return all(cell[name] == value for name, value in exclusion.items())


def _given_fields(records: Iterable[Record]) -> dict[str, Any]:
    """Where several records give a field, the last wins."""
    fields: dict[str, Any] = {}
    for record in records:
        fields |= record.model_dump(exclude_unset=True)
    return fields


def _all_of(parts: list[Requires]) -> Requires:
    """Every package, and the most of each amount."""
    fields: dict[str, Any] = {}
    for part in parts:
        for name, value in part.model_dump(exclude_defaults=True).items():
            fields[name] = fields.get(name, []) + value if name == "packages" else max(fields.get(name, value), value)
    return Requires(**fields)


def _combined(candidate: Candidate, parts: list[Candidate]) -> Candidate:
    approximate = [part for part in parts if is_approximate(part)]
    approved = ""
    if all(part.approved for part in approximate):
        approved = " ".join(part.approved for part in approximate)
    pins = []
    if len(parts) == len(candidate.set) and all(part.pins for part in parts):
        pins = [pin for part in parts for pin in part.pins]
    judged_by = [name for part in approximate for name in part.judged_by if all(p.judged_by for p in approximate)]
    changes = [part.changes for part in parts if part.changes in ("cache", "port", "presentation")]
    return candidate.model_copy(
        update={
            "requires": _all_of([part.requires for part in parts]),
            "limits": Limits(**_given_fields(part.limits for part in parts)),
            "kind": "approximate" if approximate else "exact",
            "approved": approved,
            **({"judged_by": list(dict.fromkeys(judged_by))} if judged_by else {}),
            "why": " ".join(dict.fromkeys(part.why for part in parts if part.why)),
            "prewarm": "; ".join(part.prewarm for part in parts if part.prewarm),
            "pins": pins,
            "env": {name: value for part in parts for name, value in part.env.items()},
            "changes": changes[0] if changes else None,
            "lower": next((part.lower for part in parts if part.lower), None),
        }
    )
