"""Writes down what is about to be measured: the code, the study and the machine."""

import ast
import hashlib
import itertools
import json
import os
import posixpath
import re
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from harness.errors import InputError
from harness.git.commands import ask_git, fingerprint
from harness.present import wording
from harness.privacy import Scrubber
from harness.project import kept_folder
from harness.records.base import as_typed, digest, slug
from harness.records.manifest import (
    BASELINE,
    INTERLEAVED,
    Case,
    Group,
    Machine,
    Manifest,
    Measured,
    Profiled,
    Source,
    Variant,
)
from harness.runner.host import machine, requirements
from harness.runner.schedule.groups import GoSequential, regrouped
from harness.study.plan import Plan
from harness.study.rejudge import measured_part
from harness.study.terms import policy_of
from harness.study.usage import needs_folder, usage_of
from harness.study.workload import BUILT_IN, FUNCTIONS, FUNCTIONS_FILE
from harness.thresholds import THRESHOLDS

PACE: tuple[Literal["warmup", "steps"], ...] = ("warmup", "steps")
OWN_TEXTS = {"prompt", "prompts", "negative_prompt", "messages", "inputs", "arguments"}
TUNED = re.compile(r"\.tuned[^./]*\.yaml$")
"""What `harness tune` writes is its outcome, and no change to what it measures."""
CODE = (".py", ".yaml", ".yml", ".sh", ".c", ".cc", ".cpp", ".cu", ".h")


def new_id(name: str, created: datetime) -> str:
    return f"{slug(name)}-{created:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def now() -> datetime:
    return datetime.now(UTC)


def scrubber(plan: Plan, result: Path | None = None) -> Scrubber:
    places = {result.resolve(): "<result>"} if result else {}
    keys = {"api_key": [os.environ.get(endpoint.key_env, "").strip() for endpoint in plan.endpoints.values()]}
    settings = [variant.settings for variant in plan.variants]
    return Scrubber(plan.folder, [plan.study.model_dump(), keys, *settings], places)


def code_files(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, files in itertools.islice(os.walk(folder), 2000):
        if "pyvenv.cfg" in files or "result.json" in files or len(found) > 2000:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        found += [Path(parent, name) for name in sorted(files) if name.endswith(CODE)]
    return found


def _named_by_commands(plan: Plan) -> list[str]:
    """The files that git tracks, less those that the commands write."""
    commands = [*filter(None, [plan.workload.command]), *plan.commands.values()]
    lines = [command.command for command in commands] + [endpoint.server for endpoint in plan.endpoints.values()]
    words = re.findall(
        r"""[^\s'"=;|&<>]+""", " ".join(line if isinstance(line, str) else " ".join(line) for line in lines)
    )
    written = {os.path.normpath(name) for command in commands for name in (*command.outputs, command.result)}
    tracked = (ask_git(plan.folder, "ls-files", "-z") or "").split("\0") if words else []
    return sorted({os.path.normpath(word) for word in words}.intersection(tracked) - written)


def _fingerprints(plan: Plan, revision: str) -> dict[str, str]:
    paths, file = plan.study.paths or _named_by_commands(plan), plan.workload.file
    if not paths and file and not plan.workload.built_in and plan.workload.label != FUNCTIONS:
        paths = [os.path.relpath(file, plan.folder)]
    top = Path(ask_git(plan.folder, "rev-parse", "--show-toplevel") or plan.folder)
    inside = [path for path in paths if (plan.folder / path).resolve().is_relative_to(top)]
    return {path: fingerprint(plan.folder, path, revision) for path in inside}


def all_but_results(folder: Path) -> list[str]:
    """As git takes paths."""
    paths = ["--", ":/", ":(top,exclude,glob)**/artifacts/**", ":(top,exclude,glob)**/docs/results/**"]
    top, kept = ask_git(folder, "rev-parse", "--show-toplevel"), kept_folder().resolve()
    if top and kept.is_relative_to(top):
        paths.append(f":(top,exclude,literal){kept.relative_to(top).as_posix()}")
    return paths


def _untracked_code(plan: Plan) -> list[Path]:
    listed = (
        ask_git(plan.folder, "ls-files", "-z", "--others", "--exclude-standard", *all_but_results(plan.folder)) or ""
    )
    files = [plan.folder / name for name in listed.split("\0") if name.endswith(CODE) and not TUNED.search(name)]
    is_own = plan.document.has_file and not TUNED.search(plan.path.name)
    if is_own and ask_git(plan.folder, "ls-files", "--error-unmatch", plan.path.name) is None:
        files += code_files(plan.folder)
    return files


def _scorers_by_file(plan: Plan) -> dict[Path, set[str]]:
    names: dict[Path, set[str]] = {}
    for scorer in plan.scorers.values():
        if scorer.function.file and scorer.function.file.is_file():
            names.setdefault(scorer.function.file.resolve(), set()).add(scorer.function.function)
    return names


def _measured_in(file: Path, scorers: set[str], plan: Plan) -> bytes:
    """A file of scorers is no part of what is measured, unless the workload is in it, or it is named elsewhere."""
    if not scorers:
        return file.read_bytes()
    workload, naming = plan.workload.file, plan.study.model_dump_json(include={"workload", "candidates", "settings"})
    if workload and workload.is_file() and not plan.workload.built_in:
        naming += workload.read_text("utf-8", errors="replace")
    if not re.search(rf"(import|from) {re.escape(file.stem)}\b|\b{re.escape(file.name)}", naming):
        return b""
    statements = ast.parse(file.read_bytes()).body
    return "".join(ast.dump(node) for node in statements if getattr(node, "name", "") not in scorers).encode()


def scoring_digest(plan: Plan) -> str:
    scorers = [[name, each.function.label, each.output, each.takes] for name, each in plan.scorers.items()]
    of_the_checkout = [] if plan.judge and plan.judge.from_base else _scorers_by_file(plan)
    code = [hashlib.sha256(file.read_bytes()).hexdigest() for file in of_the_checkout]
    return digest(json.dumps([scorers, code, str(plan.study.lpips), bool(plan.lpips)])) if scorers or plan.lpips else ""


def _tracked_code(plan: Plan) -> str:
    """By content, and without the study: its limits may be changed and committed before a result is resumed."""
    apart = [plan.path.name, *(os.path.relpath(file, plan.folder) for file in _scorers_by_file(plan))]
    paths = [
        *all_but_results(plan.folder),
        *(f":(exclude,literal){name}" for name in apart if not name.startswith("..")),
    ]
    return f"{ask_git(plan.folder, 'ls-files', '--stage', *paths)}{ask_git(plan.folder, 'diff', '--binary', *paths)}"


def describe_source(plan: Plan) -> Source:
    folder = plan.folder
    commit = ask_git(folder, "rev-parse", "--verify", "HEAD") or ""
    if commit:
        changes = ask_git(folder, "diff", "HEAD", "--binary", *all_but_results(plan.folder)) or ""
        uncommitted = _untracked_code(plan)
        tracked = _tracked_code(plan)
    else:
        changes = tracked = ""
        uncommitted = [file for file in code_files(folder) if file.suffix not in (".yaml", ".yml")]
    content = hashlib.sha256(f"{tracked}{[variant.revision for variant in plan.variants]}".encode())
    scorers = _scorers_by_file(plan)
    if plan.workload.label in BUILT_IN:  # it runs none of the project's code
        content, uncommitted_code = hashlib.sha256(), []
    else:
        uncommitted_code = uncommitted
    edited = (ask_git(folder, "diff", "HEAD", "--name-only", "-z", *all_but_results(folder)) or "").split("\0")
    top, own = Path(ask_git(folder, "rev-parse", "--show-toplevel") or folder).resolve(), dict[str, str]()
    measured_files = dict.fromkeys(file.resolve() for file in (plan.workload.file, *uncommitted_code, *scorers) if file)
    for file in dict.fromkeys([*measured_files, *(top / name for name in edited if name)]):
        if file.is_file() and file != plan.path.resolve():
            measured_bytes = _measured_in(file, scorers.get(file, set()), plan)
            content.update(measured_bytes if file in measured_files else b"")
            if file.is_relative_to(top) and not file.is_relative_to(Path(__file__).parents[1]):
                own[as_typed(file.relative_to(top).as_posix())] = hashlib.sha256(measured_bytes).hexdigest()[:8]
    if plan.judge and plan.judge.from_base:  # nothing of the checkout's is run
        content = hashlib.sha256(str([variant.revision for variant in plan.variants]).encode())
    measured = plan.variants[-1] if plan.chain else plan.variants[0]
    names = [variant.name for variant in plan.variants]
    return Source(
        commit=commit,
        dirty=bool(commit and (changes or uncommitted) and not (plan.judge and plan.judge.from_base)),
        folder=(ask_git(folder, "rev-parse", "--show-prefix") or "").rstrip("/") or ".",
        study=as_typed(plan.path.name) if plan.document.has_file else "",
        paths=_fingerprints(plan, measured.revision) if commit else {},
        uncommitted=own,
        code_digest=content.hexdigest()[:16],
        study_digest=digest(json.dumps([measured_part(plan.study), names], sort_keys=True)),
        scoring_digest=scoring_digest(plan),
    )


def _first_group(plan: Plan, variants: list[Variant], here: Machine, prefix: str) -> Group:
    names = [variant.name for variant in variants[1:] if not variant.not_run and not variant.hypothesis]
    mode = INTERLEAVED if plan.study.mode == "auto" else plan.study.mode
    reason = "" if plan.study.mode == "auto" else "The study asks for it."
    return Group(name=prefix + mode, mode=mode, reason=reason, candidates=names, machine=here, checks=f"{prefix}check")


def _sequential_from_the_start(plan: Plan, group: Group) -> GoSequential | None:
    if plan.endpoints:
        return GoSequential([BASELINE], "Servers cannot be interleaved.") if group.mode == INTERLEAVED else None
    if plan.study.mode == "auto" and plan.study.target in ("cadence", "capacity"):
        return GoSequential([BASELINE], f"The target is {plan.study.target}.")
    several = [name for name in (BASELINE, *group.candidates) if plan.variant(name).ranks > 1]
    return (
        GoSequential(several, "Several ranks cannot be interleaved.") if several and group.mode == INTERLEAVED else None
    )


def _has_built_in_texts(plan: Plan) -> bool:
    given = [plan.keywords(variant, case) for variant in plan.variants for case in plan.cases]
    if plan.endpoints:
        return not (plan.workload.command and plan.workload.command.result) and not plan.study.load.prompts
    return plan.workload.label in BUILT_IN and not any(each.get(name) for each in given for name in OWN_TEXTS)


def _stored_variants(plan: Plan, source: Source, here: Machine) -> list[Variant]:
    scrub, baseline_lacks = scrubber(plan), requirements.unmet(plan.variants[0], here)
    variants = []
    for variant in plan.variants:
        update = scrub(variant.model_dump(include={"settings", "changed", "env", "python", "server", "command"}))
        usage = scrub(usage_of(plan, variant.name, scrub(plan.keywords(variant, plan.cases[0])), update["changed"]))
        update |= {"usage": usage, "usage_in_folder": needs_folder(plan, variant, usage)}
        if plan.chain:
            is_tip = variant is plan.variants[-1]
            update["paths"] = source.paths if is_tip else _fingerprints(plan, variant.revision)
        if not variant.hypothesis:
            update["not_run"] = baseline_lacks or requirements.unmet(variant, here)
        variants.append(variant.model_copy(update=update))
    return variants


def _launched(plan: Plan, command: str) -> dict[str, Any]:
    """The fields that measuring and profiling share."""
    study, scrub = plan.study, scrubber(plan)
    created, here, source = now(), machine.describe(), describe_source(plan)
    return {
        "id": new_id(plan.name, created),
        "created": created,
        "name": as_typed(plan.name),
        "model": scrub(study.model or str(study.settings.get("model") or plan.name)),
        "task": study.task,
        "description": study.description,
        "workload": scrub(plan.workload.label),
        "command": scrub(command),
        "source": source,
        "machine": here,
        "target": study.target,
        "policy": policy_of(study),
        "report": study.report,
        "references": plan.references,
        "cases": [Case(name=case.name, inputs=scrub(case.inputs), smoke=case.smoke) for case in plan.cases],
        "variants": _stored_variants(plan, source, here),
        "fps": study.fps or min(study.goal.fps or 8, 240),
        "keep_texts": study.keep_texts or _has_built_in_texts(plan),
        "warmup": plan.warmup,
        "steps": plan.steps,
    }


def _servers(plan: Plan) -> Literal["", "started", "running"]:
    if not plan.endpoints:
        return ""
    return "running" if any(plan.endpoints[variant.name].url for variant in plan.variants) else "started"


def describe_measuring(plan: Plan, command: str, prefix: str = "") -> Measured:
    """`prefix` starts the names of its groups, so that the parts of one result can be merged."""
    study, shared = plan.study, _launched(plan, command)
    manifest = Measured(
        **shared,
        compiler_cache=plan.compiler_cache,
        check_steps=plan.check_steps,
        control=scrubber(plan)(plan.control),
        rounds=THRESHOLDS.rounds.most if study.rounds == "auto" else study.rounds,
        stopping="looks" if study.rounds == "auto" else "fixed",
        budget_s=study.budget_s if study.rounds == "auto" else None,
        calibrated=[key for key in PACE if getattr(study, key) is None],
        short_turns=study.short_turns,
        chain=plan.chain,
        judge=plan.judge,
        quick=plan.quick,
        partial=plan.partial,
        capacity_setting=study.capacity.setting if study.capacity else "",
        servers=_servers(plan),
        of_commands=bool(plan.workload.command) and not plan.endpoints,
        of_functions=bool(plan.workload.file and plan.workload.file.name == FUNCTIONS_FILE),
        groups=[_first_group(plan, shared["variants"], shared["machine"], prefix)],
    )
    if reason := _sequential_from_the_start(plan, manifest.groups[0]):
        return manifest.model_copy(update={"groups": regrouped(manifest, reason)})
    return manifest


def describe_profiling(plan: Plan, command: str) -> Profiled:
    if plan.endpoints:
        raise InputError(f"{plan.path}: a server cannot be profiled from outside; give `harness profile` its own trace")
    return Profiled(**_launched(plan, command))


def _to_the_gibibyte(described: Machine) -> Machine:
    """The kernel's own share of memory varies from one boot to the next."""
    return described.model_copy(update={"memory_bytes": round(described.memory_bytes / 2**30)})


def _changed_files(before: Source, now: Source, folder: Path) -> str:
    names = [
        name
        for name in before.uncommitted | now.uncommitted
        if before.uncommitted.get(name) != now.uncommitted.get(name)
    ]
    if before.commit and now.commit:
        between = ask_git(folder, "diff", "--name-only", "-z", before.commit, now.commit, *all_but_results(folder))
        names += filter(None, (between or "").split("\0"))
    return wording.listing(sorted(set(names) - {posixpath.normpath(f"{now.folder}/{now.study}")}), 3) or "the code"


def check_unchanged(stored: Manifest, source: Source, here: Machine | None, folder: Path, code: Path) -> None:
    """Rounds of unlike code, studies or machines must not share an interval. `code` is the study's folder."""
    changed = {
        f"{source.study or 'the study'} or a flag": stored.source.study_digest != source.study_digest,
        _changed_files(stored.source, source, code): stored.source.code_digest != source.code_digest,
        "the machine": here and _to_the_gibibyte(stored.machine) != _to_the_gibibyte(here),
    }
    for what, differs in changed.items():
        if differs:
            raise InputError(
                f"{folder}: cannot resume, because {what} changed since `{stored.command}`; "
                "undo the change, or run without --resume"
            )
