"""Applies a study's present thresholds to a stored result."""

from pathlib import Path

from harness.privacy import Scrubber
from harness.records.manifest import Manifest
from harness.study import matrix
from harness.study.document import Document
from harness.study.references import read_references
from harness.study.schema import Candidate, Study
from harness.study.terms import changed_settings, name_of, policy_of, terms_of


def with_terms_of(manifest: Manifest, path: Path) -> Manifest:
    """Candidates are matched by name, or else by their settings."""
    document = Document(path)
    study = document.validate(Study)
    scrub = Scrubber(path.parent, document.data)
    candidates = [*study.candidates, *matrix.expand(study, document)]
    by_name = {name_of(study, candidate, scrub): candidate for candidate in candidates}
    variants = []
    for variant in manifest.variants:
        alike = (c for c in candidates if variant.changed and scrub(changed_settings(study, c)) == variant.changed)
        if candidate := by_name.get(variant.name) or next(alike, None):
            update = {"terms": terms_of(study, candidate), "why": candidate.why, "learned": candidate.learned}
        else:
            shared = terms_of(study, Candidate())
            update = {"terms": variant.terms.model_copy(update={"limits": shared.limits, "scores": shared.scores})}
        variants.append(variant.model_copy(update=update))
    return manifest.model_copy(
        update={
            "policy": policy_of(study),
            "report": study.report,
            "references": read_references(study, document),
            "variants": variants,
        }
    )
