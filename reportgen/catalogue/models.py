"""All the results that a site shows, arranged by model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.identity import Listed, listed_runs
from harness.records.base import slug
from reportgen.catalogue.answers import Answer, Use, answer_of, elsewhere, uses_of, with_losses
from reportgen.catalogue.checkout import Checkout
from reportgen.catalogue.entry import Entry


@dataclass
class Model:
    name: str
    entries: list[Entry]
    """In git's order, and then oldest first."""
    profiles: list[Entry]
    checkout: Checkout

    @cached_property
    def address(self) -> str:
        return f"models/{slug(self.name)}/"

    @property
    def home(self) -> str:
        return self.address if self.entries else f"{self.address}profile/"

    @cached_property
    def _answers(self) -> list[Answer]:
        """A study that was not run here makes way once it has run anywhere."""
        ran = {entry.study for entry in self.entries if not entry.manifest.baseline.not_run}
        studies: dict[tuple[object, ...], list[Entry]] = {}
        for entry in self.entries:
            if not entry.manifest.is_listing and (not entry.manifest.baseline.not_run or entry.study not in ran):
                studies.setdefault((entry.study, entry.hardware), []).append(entry)
        answers = [answer_of(results, self.checkout) for results in studies.values()]
        return [with_losses(answer, answers) for answer in answers] + [Answer(each, [], []) for each in self.listings]

    @cached_property
    def imported(self) -> list[Listed]:
        """Those that were replaced included."""
        return listed_runs(entry.result for entry in self.entries)

    @cached_property
    def uses(self) -> list[Use]:
        """Those that recommend something come first, and those that could not run last."""
        return uses_of([answer for answer in self._answers if not answer.entry.manifest.is_listing])

    @cached_property
    def judged(self) -> list[Answer]:
        """Every study's, from those that answer for a use."""
        return [use.answer for use in self.uses] + [other for use in self.uses for other in use.others]

    @cached_property
    def listings(self) -> list[Entry]:
        current = {run.manifest.id for run in self.imported if not run.replaced_by}
        return [entry for entry in self.entries if entry.manifest.id in current]

    @property
    def current(self) -> list[Answer]:
        return self.judged + [answer for answer in self._answers if answer.entry.manifest.is_listing]

    @cached_property
    def _by_result(self) -> dict[str, Answer]:
        return {answer.entry.manifest.id: answer for answer in self._answers}

    def answer_from(self, entry: Entry) -> Answer | None:
        """None where another result is its study's current one."""
        return self._by_result.get(entry.manifest.id)

    def is_superseded(self, entry: Entry) -> bool:
        """Whether it is neither current nor newer than the current one."""
        return entry not in self._recent

    @cached_property
    def _recent(self) -> set[Entry]:
        return {entry for answer in self._answers for entry in (answer.entry, *answer.newer)}

    def elsewhere(self, answer: Answer) -> list[Answer]:
        return elsewhere(answer, self._answers)

    def stale_paths(self, entry: Entry) -> list[str]:
        return self.checkout.stale_paths(entry)

    def use_of(self, answer: Answer) -> Use:
        return next(use for use in self.uses if use.answer.entry.use == answer.entry.use)

    @cached_property
    def machines(self) -> dict[str, list[Entry]]:
        """By id, from the one that was measured on last."""
        machines: dict[str, list[Entry]] = {}
        for entry in sorted(self.entries, key=lambda entry: entry.manifest.created, reverse=True):
            machines.setdefault(entry.machine_id, []).append(entry)
        return machines

    def environment_address(self, machine_id: str) -> str:
        return f"{self.address}environment-{machine_id}/"

    @property
    def stamp(self) -> tuple[object, ...]:
        """Differs when anything that its pages could say does."""
        results = ((entry.stamp, *self.stale_paths(entry)) for entry in (*self.entries, *self.profiles))
        return *results, *(answer.stamp for answer in self._answers)


@dataclass
class Catalogue:
    models: list[Model]
    damaged: list[str]

    @property
    def entries(self) -> Iterator[Entry]:
        for model in self.models:
            yield from model.entries
            yield from model.profiles

    def find(self, name: str) -> list[Answer]:
        """The current results of a study or a model, from the one that answers."""
        found = []
        for model in self.models:
            found += [answer for answer in model.current if name in (answer.entry.manifest.name, model.name)]
        return sorted(found, key=lambda answer: answer.entry.manifest.is_listing)
