"""Which of several Recommended candidates to run. The highest figure among equals is only the luckiest."""

from collections.abc import Sequence

from harness.analysis import stats
from harness.analysis.measures import WHOLE_STEP, geometric_mean
from harness.analysis.pairing import MOVED
from harness.analysis.trial import Trial
from harness.analysis.verdict import Verdict
from harness.records.manifest import Variant


def _changes(variant: Variant, baseline: Variant) -> int:
    variables = len(variant.env.items() - baseline.env.items())
    process = [
        variant.python != baseline.python,
        variant.revision != baseline.revision,
        variant.ranks != baseline.ranks,
        variant.server != baseline.server,
        variant.command != baseline.command,
    ]
    return len(variant.changed) + variables + sum(process)


def _gains(trial: Trial) -> dict[int, float]:
    """By round. Winners' speedups may be of different parts of a step, so the whole step is what they are set by."""
    whole = trial.pairing.first_shift(WHOLE_STEP)
    by_whole_step = whole and trial.manifest.target == "latency" and not trial.manifest.policy.measure
    shift = whole if by_whole_step or trial.backlog_share else trial.deciding
    if not shift or trial.measure == "capacity":
        return {0: trial.speedup.estimate if trial.speedup else 0}
    return {number: gain / (1 + trial.backlog_share) for number, gain in trial.pairing.gains(shift.measure).items()}


def _estimate(trial: Trial) -> float:
    return geometric_mean(list(_gains(trial).values()))


def _lower_bound(trial: Trial) -> float:
    gain = stats.paired(list(_gains(trial).values()))
    return gain.least if gain else 0


def _told_apart(leader: Trial, other: Trial) -> bool:
    """Round by round where they ran together, which takes out the baseline's noise."""
    ours, theirs = _gains(leader), _gains(other)
    shared = sorted(ours.keys() & theirs.keys())
    together = leader.against is other.against and len(shared) > 2
    lead = stats.paired([ours[number] / theirs[number] for number in shared]) if together else None
    return (lead or stats.unpaired(list(ours.values()), list(theirs.values()))).least > MOVED


def pick(trials: Sequence[Trial], verdicts: Sequence[Verdict]) -> tuple[str, list[str]]:
    """Its name, and those of the others that cannot be told apart from the fastest. In a chain, it is the last."""
    winners = []
    for trial, verdict in zip(trials, verdicts, strict=True):
        if verdict.status == "recommended" and not trial.variant.twin:
            winners.append(trial)
    if not winners:
        return "", []
    if winners[0].manifest.is_chain:
        return winners[-1].variant.name, []
    leader, baseline = max(winners, key=_estimate), winners[0].manifest.baseline
    equals = [trial for trial in winners if trial is leader or not _told_apart(leader, trial)]
    equals.sort(key=lambda t: (t.variant.terms.kind != "exact", _changes(t.variant, baseline), -_lower_bound(t)))
    first, *others = (trial.variant.name for trial in equals)
    return first, others
