"""The answer to one try, and the list of all."""

import posixpath
import re
from collections.abc import Sequence
from typing import Literal

from harness.analysis.verdict.decision import Verdict
from harness.analysis.verdict.findings.evidence import JudgeChanged, TestsFailed, TooFewRounds, Unfinished
from harness.analysis.verdict.findings.lasting import Unconfirmed
from harness.analysis.verdict.findings.speed import MayBeLuck, StraddlesBar
from harness.present import verdicts, wording
from harness.present.rows import Row
from harness.records.commits import Try
from harness.records.finding import having
from harness.records.manifest import Manifest, Measured

Action = Literal["keep", "discard", "undecided"]
UNDO = "Undo the edit, as with `git stash -u`, and try another hypothesis."
MOST_REASONS = 2


def try_of(manifest: Manifest) -> Try | None:
    return manifest.tried if isinstance(manifest, Measured) else None


def action_of(verdict: Verdict) -> Action:
    """A gain with a cost is for a person to weigh."""
    if verdict.status == "recommended":
        return "keep"
    return "discard" if verdict.status == "rejected" else "undecided"


def diff_summary(tried: Try) -> str:
    return f"{wording.listing(tried.files, 3)} (+{tried.added:,} −{tried.removed:,})"


def next_step(verdict: Verdict, commit: str) -> str:
    first = verdict.findings[0]
    if commit:
        return f"It is committed as {commit[:7]}. Profile again, and try the next hypothesis."
    if verdict.status == "recommended":
        return "Repeat the command with --commit. It is not measured again."
    if verdict.status == "opt-in":
        return "Remove its cost and try again, or have a person weigh the cost and commit it."
    if isinstance(first, JudgeChanged):
        return "Take that out of the edit. If it is wanted, have a person commit it on its own."
    if verdict.gate.outcome in ("failed", "quality"):
        log = (
            " The result's logs/ has its output." if isinstance(first, TestsFailed) or having("failed", [first]) else ""
        )
        return f"Mend the edit and try again, or undo it, as with `git stash -u`.{log}"
    if verdict.status == "rejected":
        return UNDO
    if isinstance(first, StraddlesBar | MayBeLuck | TooFewRounds | Unconfirmed | Unfinished):
        return "Repeat the command to measure more, or undo the edit."
    return "Undo the edit, or show a person the reason. Leave the study as it is."


def is_time_to_stop(tries: Sequence[tuple[Manifest, Verdict]]) -> bool:
    """As for commits: the last two that ran and kept the output each gained less than the bar."""
    sound = [each for each in tries if each[1].gate.outcome not in ("failed", "quality", "no-evidence")]
    small = [
        not verdict.kept and verdict.speedup.estimate < manifest.policy.min_speedup
        for manifest, verdict in sound
        if verdict.speedup
    ]
    return small[-2:] == [True, True] and sound[-1] is tries[-1]


def _reasons(manifest: Manifest, verdict: Verdict) -> list[str]:
    """Only the first, unless it is a gain with more to it. What to do is said apart."""
    reasons = verdicts.reasons(manifest, verdict)[: MOST_REASONS if verdict.kept else 1]
    return [re.sub(r"; [^;]*`--resume`[^.;]*| To undo it, go back to the baseline.*", "", reason) for reason in reasons]


def answer(manifest: Manifest, verdict: Verdict, commit: str, *, repeated: bool, stop: bool) -> list[str]:
    """At most seven lines."""
    tried = try_of(manifest)
    assert tried
    again = " This very edit was judged before." if repeated else ""
    lines = [f"{action_of(verdict)}: {verdict.name}", f"Edit: {diff_summary(tried)}.{again}"]
    lines += [f"Why: {reason}" for reason in _reasons(manifest, verdict)]
    if verdict.kept and (approved := manifest.candidates[0].terms.approved):
        lines[-1] += f" It is approximate, and its message says that it was approved: {approved}"
    if verdict.kept and (driver := manifest.workload.partition(":")[0]) not in manifest.source.paths:
        edited = [name for name in tried.files if name == posixpath.normpath(f"{manifest.source.folder}/{driver}")]
        lines[1] += f" That includes the workload itself; to forbid it, list {driver} under `sealed`." * bool(edited)
    lines.append(f"Next: {next_step(verdict, commit)}")
    if stop:
        lines.append(f"Stop: the last two edits each gained under {manifest.policy.min_speedup - 1:.0%}.")
    return [" ".join(line.split()) for line in lines]


def try_row(manifest: Manifest, verdict: Verdict) -> Row:
    tried = try_of(manifest)
    assert tried
    return {
        "Edit": verdict.name,
        "Diff": diff_summary(tried),
        "Speedup": wording.speedup(verdict.speedup),
        "Answer": action_of(verdict),
        "Reason": _reasons(manifest, verdict)[0],
        "Commit": manifest.candidates[0].revision[:7],
    }
