"""The part of a study that judges candidates, and can change without measuring again."""

from harness.analysis.timing.measures import MEASURES
from harness.errors import suggest
from harness.privacy import Scrubber
from harness.records.base import Settings
from harness.records.manifest import ALWAYS_APPROXIMATE, class_named
from harness.records.policy import Policy, Terms
from harness.study.document import Document, Place
from harness.study.labels import label
from harness.study.schema import Candidate, Study


def policy_of(study: Study) -> Policy:
    return Policy(min_speedup=study.min_speedup, measure=study.measure, goal=study.goal.model_dump(exclude_none=True))


def check_measure(study: Study, document: Document) -> None:
    if study.measure and not MEASURES.knows(study.measure):
        raise document.error(
            ("measure",), f"'{study.measure}' is no measure; {suggest(study.measure, [*MEASURES, 'stage:NAME'])}"
        )
    if study.measure == "capacity" and not study.capacity:
        raise document.error(("measure",), "capacity is found by a search; use `target: capacity`")


def check_judged_by(candidate: Candidate, place: Place, document: Document) -> None:
    if candidate.judged_by and not is_approximate(candidate):
        raise document.error(
            (*place, "judged_by"), "only an approximate change is judged by scores; add `kind: approximate`"
        )


def classes_of(candidate: Candidate) -> list[str]:
    listed = candidate.classes.split(",") if isinstance(candidate.classes, str) else candidate.classes
    return list(dict.fromkeys(map(class_named, listed)))


def is_approximate(candidate: Candidate) -> bool:
    return candidate.kind == "approximate" or any(name in ALWAYS_APPROXIMATE for name in classes_of(candidate))


def terms_of(study: Study, candidate: Candidate) -> Terms:
    limits = [entry.limits.model_dump(exclude_unset=True, exclude={"scores"}) for entry in (study, candidate)]
    judging = candidate if "judged_by" in candidate.model_fields_set else study
    if judged_by := judging.judged_by if is_approximate(candidate) else []:
        limits[0] = {name: limit for name, limit in limits[0].items() if name in judged_by}
    return Terms(
        kind="approximate" if is_approximate(candidate) else "exact",
        judged_by=judged_by,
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
    if candidate.name:
        return candidate.name
    changes = {**changed_settings(study, candidate), **candidate.env}
    changes |= candidate.model_dump(include={"command", "server", "url", "served_model", "body"}, exclude_unset=True)
    if candidate.python:
        changes["python"] = candidate.python
    if candidate.revision:
        changes["revision"] = candidate.revision
    if "ranks" in candidate.model_fields_set and candidate.ranks != study.ranks:
        changes["ranks"] = candidate.ranks
    return label(scrub(changes))
