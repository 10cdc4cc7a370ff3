"""All the results that a site shows, arranged by model and by stack."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from harness.present import wording
from harness.records.base import slug
from reportgen.catalogue.entry import Entry


def _standing(entry: Entry) -> tuple[bool, bool, bool]:
    """A quick look must not unseat a verdict."""
    sound = entry.manifest.complete and not entry.decision.baseline_failed
    if measured := entry.measured:
        return sound, not measured.quick, not measured.partial
    return sound, True, True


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
        """For each study, its newest full result; failing that, its newest."""
        studies: dict[str, list[Entry]] = {}
        for entry in reversed(self.entries):
            studies.setdefault(entry.manifest.name, []).append(entry)
        return [max(entries, key=_standing) for entries in studies.values()]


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
        return not all(entry.manifest.is_listing for entry in self.entries)

    @cached_property
    def judged(self) -> list[Entry]:
        """Those that recommend something come first, and those that could not run last."""
        entries = [entry for entry in self.current if not entry.manifest.is_listing]
        return sorted(entries, key=lambda entry: (not entry.best, bool(entry.manifest.baseline.not_run)))

    @property
    def listings(self) -> list[Entry]:
        return [entry for entry in self.current if entry.manifest.is_listing]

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
        for model in self.models:
            yield from model.entries
            yield from model.profiles

    def find(self, name: str) -> list[Entry]:
        """The current results of a study or a model, those with verdicts first."""
        found = []
        for model in self.models:
            found += [entry for entry in model.current if name in (entry.manifest.name, model.name)]
        return sorted(found, key=lambda entry: entry.manifest.is_listing)
