"""Applies a study's present thresholds to a stored result."""

from typing import Any

from harness.privacy import Scrubber
from harness.records.manifest import Manifest, Variant
from harness.study import matrix
from harness.study.document import Document
from harness.study.references import read_references
from harness.study.schema import Candidate, Study
from harness.study.terms import changed_settings, check_judged_by, check_measure, name_of, policy_of, terms_of
from harness.study.workload import find_workload


class Revision:
    """What a study says now, of the parts that can change without measuring again."""

    def __init__(self, document: Document) -> None:
        self._study = document.validate(Study)
        check_measure(self._study, document)
        for index, candidate in enumerate(self._study.candidates):
            check_judged_by(candidate, ("candidates", index), document)
        self._scrub = Scrubber(document.path.parent, document.data)
        self._candidates = list(self._study.candidates)
        if self._study.matrix:
            self._candidates += matrix.expand(self._study, find_workload(self._study.workload, document), document)
        self._by_name = {name_of(self._study, candidate, self._scrub): candidate for candidate in self._candidates}
        self._references = read_references(self._study, document)

    @property
    def has_scorers(self) -> bool:
        """Or asks for LPIPS, which is scored only where it is."""
        entries = (self._study, *self._candidates)
        return bool(self._study.scorers or self._study.lpips or any(entry.limits.lpips for entry in entries))

    def _candidate(self, variant: Variant) -> Candidate | None:
        """By its name, or else by its settings."""
        if variant.name in self._by_name:
            return self._by_name[variant.name]
        for candidate in self._candidates:
            if variant.changed and self._scrub(changed_settings(self._study, candidate)) == variant.changed:
                return candidate
        return None

    def _variant(self, variant: Variant) -> Variant:
        if candidate := self._candidate(variant):
            terms = terms_of(self._study, candidate)
            return variant.model_copy(update={"terms": terms, "why": candidate.why, "learned": candidate.learned})
        shared = terms_of(self._study, Candidate())
        terms = variant.terms.model_copy(update={"limits": shared.limits, "scores": shared.scores})
        return variant.model_copy(update={"terms": terms})

    def applied_to(self, manifest: Manifest) -> Manifest:
        update = {
            "policy": policy_of(self._study),
            "report": self._study.report,
            "references": self._references,
            "variants": [self._variant(variant) for variant in manifest.variants],
        }
        return manifest.model_copy(update=update)


def measured_part(study: Study) -> dict[str, Any]:
    """What a study says, without all that may change between a run and its resumption."""
    judging = {"limits", "goal", "min_speedup", "measure", "report", "references", "budget_s", "slurm", "search"}
    judging |= {"judged_by", "scorers", "lpips", "control", "timeout_s", "keep_texts"}
    terms = {"limits", "judged_by", "kind", "approved", "prewarm", "lower", "why", "learned"}
    exclude: dict[str, Any] = {**dict.fromkeys(judging, True), "candidates": {"__all__": terms}}
    return study.model_dump(mode="json", exclude=exclude, exclude_unset=True)  # a new key must not change it
