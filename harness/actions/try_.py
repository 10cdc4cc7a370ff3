"""Judges the working tree against HEAD, and commits it if it is to be kept."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from harness.actions import earlier_tries, run
from harness.actions.conclude import Judged, begin, conclude, conclude_once
from harness.actions.resume import open_result
from harness.errors import InputError, JobError
from harness.git import snapshot
from harness.git.commands import ask_git, committed, git
from harness.present import verdicts
from harness.present.tries import action_of
from harness.records.base import digest
from harness.records.commits import Try
from harness.records.manifest import Measured
from harness.records.store import Store
from harness.runner import provenance
from harness.runner.process.launches import Launcher
from harness.runner.process.turns import Start
from harness.runner.process.worker import Worker
from harness.runner.progress import Display
from harness.runner.project_tests import failure_of_tests
from harness.runner.session import Session
from harness.study.commits import AGAINST
from harness.study.document import Document

GENERATED = ":(top,exclude,glob)**/__pycache__/**"


@dataclass(frozen=True)
class Tried:
    judged: Judged
    earlier: list[Judged]
    """This study's other tries, from the first."""
    repeated: bool
    """The same edit had been judged, and was not measured again."""
    commit: str = ""


def _top_and_head(study: Path) -> tuple[Path, str]:
    Document(study)
    top, head = (ask_git(study.parent, "rev-parse", *words) for words in (["--show-toplevel"], ["--verify", "HEAD"]))
    if not top or not head or committed(study.parent, study.name, head) is None:
        raise InputError(f"{study}: is not in HEAD, so there is no judge yet; commit it and its workload first")
    return Path(top), head


def _request(study: Path, head: str, commit: str, subject: str) -> run.Request:
    request = run.read_request(study, run.Narrowing(), f"{head}{AGAINST}{commit}")
    plan, name = request.plan, request.plan.variants[1].name
    renamed = {name: subject}
    plan = dataclasses.replace(
        plan,
        variants=[plan.variants[0], plan.variants[1].model_copy(update={"name": subject})],
        endpoints={renamed.get(key, key): endpoint for key, endpoint in plan.endpoints.items()},
        partial=True,
    )
    return dataclasses.replace(request, plan=plan)


def _measure(request: run.Request, manifest: Measured, earlier: list[Judged], display: Display, start: Start) -> Judged:
    assert manifest.tried
    plan, store = request.plan, begin(manifest, None)
    candidate = manifest.candidates[0]
    if not candidate.judge_changes and (failure := failure_of_tests(plan, store, display)):
        candidate = candidate.model_copy(update={"failed_tests": failure})
    if candidate.failed_tests or candidate.judge_changes:
        store.save(manifest.model_copy(update={"variants": [manifest.baseline, candidate], "complete": True}))
        Launcher(plan, store.folder).clean(finished=True)
        return conclude(store)
    if earlier_tries.reuse_accuracy_run(earlier, store):
        display.say("The accuracy run of HEAD is reused.")
    Session(plan, store, display, start).run()
    return conclude_once(store)


def try_edit(study: Path, message: str, display: Display, *, commit: bool = False, start: Start = Worker) -> Tried:
    top, head = _top_and_head(study)
    if not (subject := " ".join(message.strip().partition("\n")[0].split())[:72]):
        raise InputError('-m: is empty; say what the edit does, as in -m "Cache keys and values"')
    subject = f"{subject} (edit)" if subject in ("baseline", "twin") else subject
    paths = [*provenance.all_but_results(study.parent), GENERATED]
    tree = snapshot.working_tree(top, head, paths)
    if tree == git(top, "rev-parse", f"{head}^{{tree}}"):
        raise InputError(f"{study}: the working tree is as HEAD has it; make one edit, and try again")
    request = _request(study, head, snapshot.snapshot(top, head, tree, message), subject)
    manifest, earlier = run.describe(request), earlier_tries.of_study(study)
    variant, base = manifest.candidates[0], earlier_tries.base_digest(request.plan, manifest, top)
    edit = digest(f"{head} {tree} {variant.terms.model_dump_json()} {variant.classes} {manifest.machine.key}")
    same = earlier_tries.same_edit(earlier, edit)
    earlier = [each for each in earlier if each is not same]
    try:
        if same and isinstance(stored := same.manifest, Measured):
            again = _request(study, head, stored.candidates[0].revision, stored.candidates[0].name)
            judged = _go_on(again, same, display, start)
        else:
            files, added, removed = snapshot.diff_summary(top, head, variant.revision)
            tried = Try(files=files, added=added, removed=removed, edit=edit, base=base)
            update = {"tried": tried, "rivals": earlier_tries.rivals(earlier, head)}
            judged = _measure(request, manifest.model_copy(update=update), earlier, display, start)
    except KeyboardInterrupt:
        raise JobError("interrupted, with the finished rounds stored; repeat the command to go on") from None
    repeated = bool(same and same.decision == judged.decision)
    if not commit or action_of(judged.decision.candidates[0]) != "keep":
        return Tried(judged, earlier, repeated)
    return Tried(judged, earlier, repeated, _commit(top, judged, message))


def _go_on(request: run.Request, earlier: Judged, display: Display, start: Start) -> Judged:
    """To start afresh until an edit passes would be to win by luck."""
    if action_of(earlier.decision.candidates[0]) != "undecided" and earlier.manifest.complete:
        return earlier
    described = run.describe(request).model_copy(update={"source": earlier.manifest.source})
    store = open_result(request.plan, described, earlier.folder, resume=True)
    Session(request.plan, store, display, start).run()
    return conclude_once(store)


def _commit(top: Path, judged: Judged, message: str) -> str:
    manifest, decision = judged.manifest, judged.decision
    [variant], line = manifest.candidates, verdicts.commit_line(manifest, decision.candidates[0], decision.measure)
    trailed = git(top, "interpret-trailers", "--trailer", line, stdin=f"{message.strip()}\n") if line else message
    if not (commit := snapshot.commit_snapshot(top, variant.revision, trailed)):
        raise JobError("HEAD moved while the edit was measured, so it is not committed; try it again")
    variants = [manifest.baseline, variant.model_copy(update={"revision": commit})]
    Store(judged.folder).save(manifest.model_copy(update={"variants": variants}))
    return commit
