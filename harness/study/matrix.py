"""Expands `matrix:` into candidates."""

import itertools
import math

from harness.errors import suggest
from harness.study.document import Document
from harness.study.schema import Candidate, Study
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
    for name, values in axes.items():
        if not isinstance(values, list) or not values:
            raise document.error(("matrix", name), f"'{name}' must be a list of values, such as [false, true]")
    for index, exclusion in enumerate(matrix.exclude):
        for name, value in exclusion.items():
            if name not in axes or value not in axes[name]:
                advice = suggest(value, map(str, axes[name])) if name in axes else suggest(name, axes)
                raise document.error(("matrix", "exclude", index), f"{name}={value} is not in the matrix; {advice}")
    too_many = f"the matrix has over {matrix.max} combinations; exclude some, or raise `max` in it"
    if math.prod(map(len, axes.values())) > MOST_COMBINATIONS:
        raise document.error(("matrix",), too_many)
    listed = [
        (changed_settings(study, candidate), candidate) for candidate in study.candidates if not candidate.hypothesis
    ]
    seen, made = [{}, *(changes for changes, _ in listed)], []
    for values in itertools.product(*axes.values()):
        cell = dict(zip(axes, values, strict=True))
        if any(all(cell[name] == value for name, value in exclusion.items()) for exclusion in matrix.exclude):
            continue
        changes = changed_settings(study, Candidate(set=cell))
        if changes not in seen:
            seen.append(changes)
            parts = [part for own, part in listed if len(own) == 1 and own.items() <= changes.items()]
            made.append(_combined(Candidate(set=changes), parts))
        if len(made) > matrix.max:
            raise document.error(("matrix",), too_many)
    return sorted(made, key=lambda candidate: len(candidate.set))


def _combined(candidate: Candidate, parts: list[Candidate]) -> Candidate:
    approximate = [part for part in parts if is_approximate(part)]
    merged = {
        name: type(getattr(candidate, name))(
            **{k: v for part in parts for k, v in getattr(part, name).model_dump(exclude_unset=True).items()}
        )
        for name in ("requires", "limits")
    }
    return candidate.model_copy(
        update={
            **merged,
            "kind": "approximate" if approximate else "exact",
            "approved": " ".join(part.approved for part in approximate)
            if all(part.approved for part in approximate)
            else "",
            "prewarm": "; ".join(part.prewarm for part in parts if part.prewarm),
            "pins": [pin for part in parts for pin in part.pins]
            if len(parts) == len(candidate.set) and all(p.pins for p in parts)
            else [],
            "env": {name: value for part in parts for name, value in part.env.items()},
            "changes": next(
                (part.changes for part in parts if part.changes in ("cache", "port", "presentation")), None
            ),
            "lower": next((part.lower for part in parts if part.lower), None),
        }
    )
