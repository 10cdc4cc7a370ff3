"""A checked study, expanded into the variants and cases to run."""

import dataclasses
import math
import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness.analysis.timing.goals import requests_to_show
from harness.errors import InputError, suggest
from harness.privacy import Scrubber
from harness.records.base import Settings
from harness.records.commits import Judge
from harness.records.manifest import (
    BASELINE,
    SEQUENTIAL,
    TWIN,
    Case,
    CompilerCache,
    External,
    Requires,
    Variant,
)
from harness.study import matrix
from harness.study.base import judge_changes, judged_by_base
from harness.study.checks import MATRIX, check_candidate, check_keywords, check_name, check_study
from harness.study.commits import Link, new_variables, read_chain, resolve
from harness.study.document import Document, Place
from harness.study.judges import FoundScorer, control_of, find_scorers
from harness.study.labels import label
from harness.study.references import read_references
from harness.study.schema import Candidate, Command, Study
from harness.study.serving.endpoints import check_serving, endpoint_of, is_served
from harness.study.serving.keys import Endpoint
from harness.study.terms import changed_settings, classes_of, name_of, policy_of, terms_of
from harness.study.workload import Workload, command_workload, find_workload
from harness.thresholds import THRESHOLDS

USUAL_ROUNDS = 5
"""Fewer than these, in place of `auto`, make a shortened run."""
BUILT_IN_PROMPTS = 96
Entry = tuple[Place, Candidate]
"""A candidate, with its place in the study file. A commit has none."""


@dataclass(frozen=True)
class Plan:
    """Holds settings as the workload gets them, secrets included. Only a scrubbed copy is ever stored."""

    path: Path
    study: Study
    workload: Workload
    variants: list[Variant]
    cases: list[Case]
    references: list[External]
    scorers: dict[str, FoundScorer]
    endpoints: dict[str, Endpoint]
    """By variant, if the workload is a server."""
    commands: dict[str, Command]
    """Of the candidates that have their own."""
    document: Document
    """If it has no file, `path` only says where it runs."""
    chain: bool = False
    judge: Judge | None = None
    quick: bool = False
    partial: bool = False
    screening_steps: int = 0
    """In a search, the most steps of an accuracy run. The baseline's ends after a few seconds."""

    @property
    def folder(self) -> Path:
        return self.path.resolve().parent

    @property
    def name(self) -> str:
        if self.study.name:
            return self.study.name
        if self.path.stem == "study" and self.folder.name:
            return self.folder.name
        return self.path.stem

    @property
    def compiler_cache(self) -> CompilerCache:
        return self.study.compiler_cache or ("once" if self.study.rounds == "auto" else "cold")

    def loads(self, found: Sequence[int] = ()) -> list[dict[str, Any]]:
        """Unless the study gives `requests`, the first rounds have enough of them to show its goal.

        `found` are the concurrencies that `auto` stands for, once the accuracy runs have looked for them.
        """
        load, rounds = self.study.load, THRESHOLDS.rounds.least if self.study.rounds == "auto" else self.study.rounds
        is_brief = self.quick or self.screening_steps or (load.concurrency == "auto" and not found)
        wanted = 0 if is_brief else math.ceil(requests_to_show(policy_of(self.study).goal) / rounds)
        points = (load.model_copy(update={"concurrency": list(found)}) if found else load).points
        return points if load.requests else [p | {"requests": max(p["requests"], wanted)} for p in points]

    @property
    def lpips(self) -> bool | Path:
        """A path names the weights."""
        if isinstance(self.study.lpips, str):
            return self.folder / self.study.lpips
        return self.study.lpips or any(variant.terms.limits.get("lpips") is not None for variant in self.variants)

    @property
    def control(self) -> Settings:
        return control_of(self.study, self.workload)

    @property
    def warmup(self) -> int:
        """With `steps`, the length of a run that is not calibrated."""
        return 1 if self.study.warmup is None else self.study.warmup

    @property
    def steps(self) -> int:
        return self.study.steps or THRESHOLDS.calibration.usual_steps

    @property
    def check_steps(self) -> int:
        """0 unless the accuracy run is longer than `steps`."""
        if self.endpoints:
            return 0
        steps = self.study.check_steps or self._steps_to_settle_agreement()
        return steps if steps > self.steps else 0

    def _steps_to_settle_agreement(self) -> int:
        """Only the built-in workload is known to have the prompts for it."""
        approximate = any(variant.terms.kind == "approximate" for variant in self.variants)
        if (
            self.workload.label != "transformers"
            or not (approximate or self.control)
            or self.quick
            or self.screening_steps
            or self.study.golden
        ):
            return 0
        keywords = [self.keywords(self.variants[0], case) for case in self.cases if not case.smoke]
        if not keywords or any(given.get("prompt") for given in keywords):
            return 0
        lengths = [length for given in keywords if isinstance(length := given.get("new_tokens", 32), int)]
        return min(max(math.ceil(2048 / max(min(lengths, default=32), 1)), 32), BUILT_IN_PROMPTS) - self.warmup

    def variant(self, name: str) -> Variant:
        for variant in self.variants:
            if variant.name == name or (self.chain and len(name) >= 7 and variant.revision.startswith(name)):
                return variant
        names = [variant.name for variant in self.variants]
        raise InputError(f"{self.path}: no variant is named '{name}'; {suggest(name, names)}")

    def command_of(self, variant: str) -> Command | None:
        return self.commands.get(variant, self.workload.command)

    def keywords(self, variant: Variant, case: Case) -> Settings:
        return {**variant.settings, **case.inputs}

    def narrowed(
        self,
        *,
        only: Sequence[str] = (),
        twin: bool = False,
        rounds: int | Literal["auto"] | None = None,
        steps: int | None = None,
        quick: bool = False,
    ) -> "Plan":
        """This plan under the command line's flags."""
        variants = list(self.variants)
        if only:
            chosen = {self.variant(name).name for name in only} | {BASELINE}
            variants = [variant for variant in variants if variant.name in chosen]
        if steps and self.endpoints:
            raise InputError(f"{self.path}: a server takes no --steps; set `load.requests` in the study")
        fewer_variants = len(variants) < len(self.variants)
        if twin:
            why = "The baseline again, to show the noise floor of time and quality."
            variants.append(self.variants[0].model_copy(update={"name": TWIN, "twin": True, "why": why}))
            variants.sort(key=lambda variant: variant.reference)
        rounds = 1 if quick else (rounds or self.study.rounds)
        steps = steps or self.study.steps
        study = self.study.model_copy(update={"rounds": rounds, "steps": steps})
        usual = USUAL_ROUNDS if self.study.rounds == "auto" else self.study.rounds
        partial = fewer_variants or (rounds != "auto" and rounds < usual) or (steps or self.steps) < self.steps
        return dataclasses.replace(self, study=study, variants=variants, quick=quick, partial=partial)


def read_plan(
    source: Path | Document, *, commits: str = "", revision: str = "", candidates_required: bool = True
) -> Plan:
    """Everything that can be checked without loading a model is checked here."""
    document = source if isinstance(source, Document) else Document(source)
    path = document.path
    study = document.validate(Study)
    if candidates_required and not commits and not study.model_fields_set & {"candidates", "matrix"}:
        raise document.error(
            (), f"'candidates' is missing; add some, or use {'`harness tune`' if study.search else '--commits'}"
        )
    if commits:
        base, links = read_chain(path.parent, commits)
        document, judge = judged_by_base(document, base)
        study = document.validate(Study)
    else:
        base, links, judge = revision or study.revision, [], None
    # At another revision the function may take other keywords, and only running it can tell.
    workload = find_workload(study.workload, document, signature_holds=not base)
    entries = _entries(study, workload, links, document)
    check_serving(study, document)
    study = _with_command_defaults(study, workload)
    scrub = Scrubber(path.parent, document.data)
    cases = _cases(study, document, scrub)
    settings = _baseline_settings(study, workload, cases, document)
    baseline = _baseline(study, settings, base, document)
    variants, endpoints, commands = {BASELINE: baseline}, {}, {}
    if is_served(study):
        endpoints[BASELINE] = endpoints[TWIN] = endpoint_of(
            study, Candidate(), {**settings, **cases[0].inputs}, (), document
        )
    for place, candidate in entries:
        name = name_of(study, candidate, scrub)
        check_name(name, variants, place, document)
        own = _own_workload(study, candidate, {*settings, *cases[0].inputs}, place, document)
        check_candidate(candidate, own or workload, cases, place, document)
        variants[name] = _variant(name, study, candidate, baseline, place, document)
        if own and own.command:
            commands[name], variants[name] = own.command, variants[name].model_copy(update={"command": own.label})
        if endpoints:
            given = {**variants[name].settings, **cases[0].inputs}
            endpoints[name] = endpoint_of(study, candidate, given, place, document)
    check_study(study, settings, workload, document)
    for parent, link in zip([base, *(link.candidate.revision for link in links)], links, strict=False):
        name, commit = link.candidate.name, link.candidate.revision
        facts = {"contains": link.contains, "restores": link.restores, "history_cut": link.history_cut}
        changes = judge_changes(document, study, parent, commit) if judge and judge.from_base else []
        variants[name] = variants[name].model_copy(update={**facts, "judge_changes": changes})
    references = read_references(study, document)
    scorers = find_scorers(study, document)
    return Plan(
        path,
        study,
        workload,
        list(variants.values()),
        cases,
        references,
        scorers,
        endpoints,
        commands,
        document,
        chain=bool(links),
        judge=judge,
    )


def _own_workload(
    study: Study, candidate: Candidate, given: set[str], place: Place, document: Document
) -> Workload | None:
    if not candidate.command:
        return None
    if not isinstance(study.workload, Command) or is_served(study):
        raise document.error((*place, "command"), "this is for a workload that is a command; remove it")
    workload = command_workload(study.workload.model_copy(update={"command": candidate.command}), document, place)
    if absent := [name for name in workload.required if name not in given | candidate.set.keys()]:
        raise document.error((*place, "command"), f"the command needs '{absent[0]}'; give it a value in `set`")
    return workload


def _entries(study: Study, workload: Workload, links: list[Link], document: Document) -> list[Entry]:
    """A chain of commits replaces the study's candidates. The matrix is checked either way."""
    combinations = matrix.expand(study, workload, document)
    if links:
        return [((), link.candidate.model_copy(update={"classes": link.classes})) for link in links]
    entries: list[Entry] = [(("candidates", index), candidate) for index, candidate in enumerate(study.candidates)]
    entries += [(MATRIX, candidate) for candidate in combinations]
    return sorted(entries, key=lambda entry: entry[1].reference)


def _with_command_defaults(study: Study, workload: Workload) -> Study:
    """A command that gives its own figures does its own warm-up and repeats."""
    if is_served(study):
        return study.model_copy(update={"warmup": 1, "steps": 1})
    if not (workload.command and (workload.command.result or workload.command.time)):
        return study
    once = {"warmup": 0, "steps": 1, "mode": SEQUENTIAL}
    defaults = {key: value for key, value in once.items() if key not in study.model_fields_set}
    return study.model_copy(update=defaults)


def _baseline_settings(study: Study, workload: Workload, cases: list[Case], document: Document) -> Settings:
    """Checked, with each case's inputs, against the keywords that the workload takes and needs."""
    settings = dict(study.settings)
    if study.model and "model" in workload.keywords:
        settings.setdefault("model", study.model)
    check_keywords(study.settings, ("settings",), workload, document)
    check_keywords(study.control or {}, ("control",), workload, document)
    for index, case in enumerate(cases):
        check_keywords(case.inputs, ("cases", index, "inputs"), workload, document)
        for name in workload.required:
            if name not in settings and name not in case.inputs:
                where = "the study's `model`" if name == "model" else "`settings`"
                raise document.error(("settings",), f"{workload.label} needs '{name}'; give it a value in {where}")
    return settings


def _baseline(study: Study, settings: Settings, revision: str, document: Document) -> Variant:
    return Variant(
        name=BASELINE,
        settings=settings,
        terms=terms_of(study, Candidate()),
        requires=study.requires,
        python=_interpreter(study.python, ("python",), document),
        env=study.env,
        ranks=study.ranks,
        revision=_commit(revision, ("revision",), document),
    )


def _commit(revision: str, place: Place, document: Document) -> str:
    if not revision:
        return ""
    commit = resolve(document.path.parent, revision)
    if commit is None:
        raise document.error(place, f"'{revision}' is no commit of the study's repository; fetch it, or correct it")
    return commit


def _variant(
    name: str, study: Study, candidate: Candidate, baseline: Variant, place: Place, document: Document
) -> Variant:
    requires = {**study.requires.model_dump(), **candidate.requires.model_dump(exclude_unset=True)}
    requires["packages"] = list(dict.fromkeys(study.requires.packages + candidate.requires.packages))
    revision = _commit(candidate.revision, (*place, "revision"), document)
    return Variant(
        name=name,
        revision=revision or baseline.revision,
        variables=new_variables(document.path.parent, baseline.revision or "HEAD", revision) if revision else [],
        classes=classes_of(candidate),
        stage=candidate.stage,
        settings={**baseline.settings, **candidate.set},
        changed=changed_settings(study, candidate),
        unchanged=_unchanged(study, candidate),
        terms=terms_of(study, candidate),
        why=candidate.why,
        learned=candidate.learned,
        changes=candidate.changes,
        pins=candidate.pins,
        requires=Requires(**requires),
        python=_interpreter(candidate.python, (*place, "python"), document) or baseline.python,
        env={**study.env, **candidate.env},
        ranks=candidate.ranks if "ranks" in candidate.model_fields_set else study.ranks,
        server=candidate.url
        or (candidate.server if isinstance(candidate.server, str) else shlex.join(candidate.server)),
        reference=candidate.reference,
        hypothesis=candidate.hypothesis or _is_only_an_idea(candidate),
    )


def _unchanged(study: Study, candidate: Candidate) -> list[str]:
    """A variable that is exported in the shell reaches the baseline too."""
    changed, inherited = changed_settings(study, candidate), {**os.environ, **study.env}
    settings = [name for name in candidate.set if name not in changed]
    return settings + [name for name, value in candidate.env.items() if inherited.get(name) == value]


def _is_only_an_idea(candidate: Candidate) -> bool:
    """A name and a reason, with nothing to run, can only be an idea."""
    return candidate.model_fields_set - {"name", "kind", "changes", "classes", "stage"} == {"why"}


def _cases(study: Study, document: Document, scrub: Scrubber) -> list[Case]:
    cases: dict[str, Case] = {}
    for index, entry in enumerate(study.cases):
        name = entry.name or label(scrub(entry.inputs)) or "default"
        if name in cases:
            raise document.error(("cases", index), f"the name '{name}' is taken; give this case its own `name`")
        cases[name] = Case(name=name, inputs=entry.inputs, smoke=entry.smoke)
    return list(cases.values()) or [Case(name="default")]


def _interpreter(entry: str, place: Place, document: Document) -> str:
    """An absolute path, with links left alone: a virtual environment's interpreter is a link out of it."""
    if not entry:
        return ""
    path = document.path.resolve().parent / Path(entry).expanduser()
    executable = shutil.which(path / "bin" / "python") or shutil.which(path) or shutil.which(entry)
    if not executable:
        raise document.error(place, f"no interpreter at '{entry}'; name a Python, or a virtual environment's folder")
    return os.path.normpath(Path(executable).absolute())
