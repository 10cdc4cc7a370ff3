"""The part of a study that judges candidates, and can change without measuring again."""

from pathlib import Path

from harness.records.base import Settings
from harness.records.manifest import Manifest
from harness.records.policy import Policy, Terms
from harness.records.privacy import Scrubber
from harness.study.document import Document
from harness.study.labels import label
from harness.study.schema import Candidate, Study


def policy_of(study: Study) -> Policy:
    return Policy(min_speedup=study.min_speedup, goal=study.goal)


def terms_of(study: Study, candidate: Candidate) -> Terms:
    limits = [entry.limits.model_dump(exclude_unset=True, exclude={"scores"}) for entry in (study, candidate)]
    return Terms(
        kind=candidate.kind,
        approved=candidate.approved,
        limits=limits[0] | limits[1],
        scores=study.limits.scores | candidate.limits.scores,
        prewarm=candidate.prewarm,
        lower=candidate.lower,
    )


def changed_settings(study: Study, candidate: Candidate) -> Settings:
    def same(a: object, b: object) -> bool:
        return a == b and isinstance(a, bool) == isinstance(b, bool)

    return {k: v for k, v in candidate.set.items() if k not in study.settings or not same(v, study.settings[k])}


def name_of(study: Study, candidate: Candidate, scrub: Scrubber) -> str:
    others = {**candidate.env, **({"python": candidate.python} if candidate.python else {})}
    return candidate.name or label(scrub({**changed_settings(study, candidate), **others}))


def with_terms_of(manifest: Manifest, path: Path) -> Manifest:
    """A stored result under a study's present thresholds. Candidates are matched by name, or else by their settings."""
    document = Document(path)
    study = document.validate(Study)
    scrub = Scrubber(path.parent, document.data)
    by_name = {name_of(study, candidate, scrub): candidate for candidate in study.candidates}
    variants = []
    for variant in manifest.variants:
        alike = (
            c for c in study.candidates if variant.changed and scrub(changed_settings(study, c)) == variant.changed
        )
        if candidate := by_name.get(variant.name) or next(alike, None):
            update = {"terms": terms_of(study, candidate), "why": candidate.why, "learned": candidate.learned}
        else:
            shared = terms_of(study, Candidate())
            update = {"terms": variant.terms.model_copy(update={"limits": shared.limits, "scores": shared.scores})}
        variants.append(variant.model_copy(update=update))
    return manifest.model_copy(update={"policy": policy_of(study), "variants": variants})
