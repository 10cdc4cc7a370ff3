"""Expands `matrix:` into candidates."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

from harness.errors import suggest
from harness.records.base import Record, Settings
from harness.records.manifest import Requires
from harness.study.document import Document
from harness.study.schema import Candidate, Limits, Study
from harness.study.terms import changed_settings, is_approximate

MOST_COMBINATIONS = 100_000
"""Before exclusions."""


def expand(study: Study, document: Document) -> list[Candidate]:
    """Every combination that is not excluded, the baseline, or already a candidate; the simplest come first.

    A candidate that changes one setting describes that feature: combinations with it inherit its kind, approval,
    requirements and limits.
    """
    matrix = study.matrix
    if not matrix:
        return []
    axes = matrix.model_extra or {}
    _check_axes(axes, document)
    _check_exclusions(matrix.exclude, axes, document)
    too_many = f"the matrix has over {matrix.max} combinations; exclude some, or raise `max` in it"
    if math.prod(map(len, axes.values())) > MOST_COMBINATIONS:
        raise document.error(("matrix",), too_many)
    listed = [candidate for candidate in study.candidates if not candidate.hypothesis]
    listed_changes = [changed_settings(study, candidate) for candidate in listed]
    seen: list[Settings] = [{}, *listed_changes]
    combinations = []
    for values in itertools.product(*axes.values()):
        cell = dict(zip(axes, values, strict=True))
        if any(_matches(cell, exclusion) for exclusion in matrix.exclude):
            continue
        changes = changed_settings(study, Candidate(set=cell))
        if changes in seen:
            continue
        seen.append(changes)
        parts = []
        for part, part_changes in zip(listed, listed_changes, strict=True):
            if len(part_changes) == 1 and part_changes.items() <= changes.items():
                parts.append(part)
        combinations.append(_combined(Candidate(set=changes), parts))
        if len(combinations) > matrix.max:
            raise document.error(("matrix",), too_many)
    return sorted(combinations, key=lambda candidate: len(candidate.set))


def _check_axes(axes: dict[str, Any], document: Document) -> None:
    for name, values in axes.items():
        if not isinstance(values, list) or not values:
            raise document.error(("matrix", name), f"'{name}' must be a list of values, such as [false, true]")


def _check_exclusions(exclusions: list[Settings], axes: dict[str, Any], document: Document) -> None:
    for index, exclusion in enumerate(exclusions):
        for name, value in exclusion.items():
            if name not in axes or value not in axes[name]:
                advice = suggest(value, map(str, axes[name])) if name in axes else suggest(name, axes)
                raise document.error(("matrix", "exclude", index), f"{name}={value} is not in the matrix; {advice}")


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
    changes = [part.changes for part in parts if part.changes in ("cache", "port", "presentation")]
    return candidate.model_copy(
        update={
            "requires": _all_of([part.requires for part in parts]),
            "limits": Limits(**_given_fields(part.limits for part in parts)),
            "kind": "approximate" if approximate else "exact",
            "approved": approved,
            "prewarm": "; ".join(part.prewarm for part in parts if part.prewarm),
            "pins": pins,
            "env": {name: value for part in parts for name, value in part.env.items()},
            "changes": changes[0] if changes else None,
            "lower": next((part.lower for part in parts if part.lower), None),
        }
    )
