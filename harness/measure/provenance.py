"""Writes down what is about to be measured: the code, the study and the machine."""

import hashlib
import os
import re
import secrets
import shlex
from datetime import UTC, datetime
from pathlib import Path

from harness.errors import InputError
from harness.git.commands import ask_git, fingerprint
from harness.measure import machine, requirements
from harness.measure.rounds import NeedsSolo
from harness.measure.schedule import regrouped
from harness.present import wording
from harness.privacy import Scrubber
from harness.records.base import Settings, digest, slug
from harness.records.manifest import BASELINE, Case, Group, Machine, Manifest, Source, Variant
from harness.study.plan import Plan
from harness.study.terms import policy_of

OURS = [":(top,exclude,glob)**/artifacts/**", ":(top,exclude,glob)**/docs/results/**"]
CODE = (".py", ".yaml", ".yml", ".sh", ".c", ".cc", ".cpp", ".cu", ".h")


def new_id(name: str, created: datetime) -> str:
    return f"{slug(name)}-{created:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def now() -> datetime:
    return datetime.now(UTC)


def scrubber(plan: Plan, result: Path | None = None) -> Scrubber:
    places = {result.resolve(): "<result>"} if result else {}
    return Scrubber(plan.folder, [plan.study.model_dump(), *(variant.settings for variant in plan.variants)], places)


def _code_files(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, files in os.walk(folder):
        skip = "pyvenv.cfg" in files or "result.json" in files or len(found) > 2000
        folders[:] = [] if skip else sorted(name for name in folders if name[0] != "." and name != "node_modules")
        found += [] if skip else [Path(parent, name) for name in sorted(files) if name.endswith(CODE)]
    return found


def _fingerprints(plan: Plan, revision: str) -> dict[str, str]:
    file = plan.workload.file
    own = [os.path.relpath(file, plan.folder)] if file and not plan.workload.built_in else []
    top = Path(ask_git(plan.folder, "rev-parse", "--show-toplevel") or plan.folder)
    inside = [path for path in plan.study.paths or own if (plan.folder / path).resolve().is_relative_to(top)]
    return {path: fingerprint(plan.folder, path, revision) for path in inside}


def _usage(plan: Plan, settings: Settings, changed: Settings) -> str:
    def value(match: re.Match[str]) -> str:
        return shlex.quote(wording.setting(settings[match[1]])) if match[1] in settings else match[0]

    if plan.study.usage:
        absent = [
            f"{name}={wording.setting(v)}" for name, v in changed.items() if f"{{{name}}}" not in plan.study.usage
        ]
        reminder = f"\n# Also set {' '.join(', '.join(absent).split())}" if absent else ""
        return re.sub(r"\{(\w+)\}", value, plan.study.usage.strip()) + reminder
    words = plan.workload.command.command if plan.workload.command else []
    filled = {"out": ".", "step": 0, **settings}
    return shlex.join(re.sub(r"\{(\w+)\}", lambda m: wording.setting(filled.get(m[1], m[0])), word) for word in words)


def describe_source(plan: Plan) -> Source:
    folder, content = plan.folder, hashlib.sha256()
    commit = ask_git(folder, "rev-parse", "--verify", "HEAD") or ""
    changes = ""
    files = [plan.workload.file] if plan.workload.file else []
    if commit:
        changes = ask_git(folder, "diff", "HEAD", "--binary", "--", ":/", *OURS) or ""
        listed = ask_git(folder, "ls-files", "-z", "--others", "--exclude-standard", "--", ":/", *OURS) or ""
        untracked = [folder / name for name in listed.split("\0") if name.endswith(CODE)]
        if ask_git(folder, "ls-files", "--error-unmatch", plan.path.name) is None:
            untracked += _code_files(folder)
        files += untracked
        dirty = bool(changes or untracked)
    else:
        files += [file for file in _code_files(folder) if file.suffix not in (".yaml", ".yml")]
        dirty = False
    content.update(f"{commit}{changes}{[variant.revision for variant in plan.variants]}".encode())
    measured = plan.variants[-1 if plan.chain else 0].revision
    for file in files:
        content.update(file.read_bytes() if file.is_file() and file != plan.path.resolve() else b"")
    return Source(
        commit=commit,
        dirty=dirty,
        folder=(ask_git(folder, "rev-parse", "--show-prefix") or "").rstrip("/") or ".",
        study=plan.path.name,
        paths=_fingerprints(plan, measured) if commit else {},
        code_digest=content.hexdigest()[:16],
        study_digest=digest(
            plan.study.model_dump_json(exclude={"slurm"}) + repr([variant.name for variant in plan.variants])
        ),
    )


def _groups(plan: Plan, variants: list[Variant], here: Machine, prefix: str) -> list[Group]:
    study = plan.study
    running = [variant for variant in variants[1:] if not variant.not_run and not variant.hypothesis]
    names = [variant.name for variant in running]
    mode = "turns" if study.mode == "auto" else study.mode
    reason = "" if study.mode == "auto" else "The study asks for it."
    group = Group(name=prefix + mode, mode=mode, reason=reason, candidates=names, machine=here)
    if study.mode == "auto" and study.target in ("cadence", "capacity"):
        return regrouped([group], group, NeedsSolo([BASELINE], f"The target is {study.target}."), names)
    if mode == "turns" and (several := [variant.name for variant in (variants[0], *running) if variant.ranks > 1]):
        return regrouped([group], group, NeedsSolo(several, "Several ranks cannot take turns."), names)
    return [group]


def new_manifest(plan: Plan, command: str, prefix: str = "") -> Manifest:
    """`prefix` starts the names of its groups, so that the parts of one result can be merged."""
    study, scrub, created, here = plan.study, scrubber(plan), now(), machine.describe()
    baseline_lacks = requirements.unmet(plan.variants[0], here)
    variants = [
        variant.model_copy(
            update={
                **scrub(variant.model_dump(include={"settings", "changed", "env", "python"})),
                "usage": scrub(_usage(plan, scrub(plan.keywords(variant, plan.cases[0])), scrub(variant.changed))),
                "paths": _fingerprints(plan, variant.revision) if plan.chain else {},
                "not_run": "" if variant.hypothesis else baseline_lacks or requirements.unmet(variant, here),
            }
        )
        for variant in plan.variants
    ]
    return Manifest(
        id=new_id(plan.name, created),
        created=created,
        name=plan.name,
        model=scrub(study.model or str(study.settings.get("model") or plan.name)),
        task=study.task,
        description=study.description,
        workload=scrub(plan.workload.label),
        target=study.target,
        rounds=study.rounds,
        warmup=study.warmup,
        steps=study.steps,
        chain=plan.chain,
        report=study.report,
        references=plan.references,
        quick=plan.quick,
        partial=plan.partial,
        compiler_cache=study.compiler_cache,
        capacity_setting=study.capacity.setting if study.capacity else "",
        fps=study.fps or min(study.goal.fps or 8, 240),
        command=scrub(command),
        source=describe_source(plan),
        policy=policy_of(study),
        cases=[Case(name=case.name, inputs=scrub(case.inputs), smoke=case.smoke) for case in plan.cases],
        variants=variants,
        groups=_groups(plan, variants, here, prefix),
    )


def check_unchanged(stored: Manifest, source: Source, here: Machine | None, folder: Path) -> None:
    """Rounds from different code, studies or machines must not end up in one interval."""
    machines = [
        m.model_copy(update={"memory_bytes": round(m.memory_bytes / 2**30)})
        for m in (stored.machine, here or stored.machine)
    ]
    differences = {
        "the study or its flags": (stored.source.study_digest, source.study_digest),
        "the code": (stored.source.code_digest, source.code_digest),
        "the machine": machines,
    }
    for what, (before, after) in differences.items():
        if before != after:
            raise InputError(
                f"{folder}: cannot resume, because {what} changed since `{stored.command}`; "
                "undo the change, or run without --resume"
            )
