"""The verdict rule. The first finding that applies gives the status, and all reasons are kept."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.analysis import stats
from harness.present import wording
from harness.records.policy import Lowering, Status
from harness.records.verdict import Interval

RULE_VERSION = 1
MIN_ROUNDS = 3
RANK: list[Status] = ["rejected", "deferred", "opt-in", "recommended"]


@dataclass(frozen=True)
class Findings:
    """What is known about one candidate. Texts are sentences, but for the clauses in `prices` and `side_gains`."""

    not_run: str = ""
    baseline_failure: str = ""
    failure: str = ""
    no_effect: str = ""
    mixed: str = ""
    quality_failures: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    speedup: Interval | None = None
    exact_ratio: bool = False
    """The ratio compares sizes, so it needs no interval."""
    mean_rise: str = ""
    prices: list[str] = field(default_factory=list)
    side_gains: list[str] = field(default_factory=list)
    fits_alone: bool = False
    """It fits where the baseline does not."""
    fallback: str = "the baseline"


def _findings(found: Findings, bar: float) -> Iterator[tuple[Status, str]]:
    if found.not_run:
        yield "deferred", found.not_run
        return
    if found.baseline_failure:
        yield "deferred", found.baseline_failure
        return
    if found.failure:
        yield "rejected", found.failure
        return
    if found.no_effect:
        yield "deferred", found.no_effect
    for failure in found.quality_failures:
        yield "rejected", failure

    if found.mixed:
        yield "rejected", found.mixed

    speedup, needed = found.speedup, wording.ratio(bar)
    low, high = (speedup.low, speedup.high) if speedup else (None, None)
    gain = f"speedup of {wording.speedup(speedup)}"
    if speedup and found.exact_ratio:
        low = high = speedup.estimate
        gain = f"capacity of {wording.ratio(speedup.estimate)} the baseline's"
    too_slow, fast = high is not None and high < bar, low is not None and low >= bar
    if not found.side_gains:
        if too_slow:
            yield "rejected", f"The {gain} is under the {needed} bar"
        if found.mean_rise:
            yield "rejected", f"The {found.mean_rise}"
    for missing in found.missing:
        yield "deferred", missing

    price = f", but {wording.listing(found.prices)}" if found.prices else ""
    if fast and not price:
        yield "recommended", f"The {gain} clears the {needed} bar at no proven price; the fallback is {found.fallback}"
    if fast and price:
        yield "opt-in", f"The {gain} clears the {needed} bar{price}"
    if found.side_gains:
        trade = "" if fast else f", at a {gain}{price}"
        yield "opt-in", f"The {wording.listing(found.side_gains)}{trade}"
    if found.fits_alone:
        yield "opt-in", f"It fits where the baseline runs out of memory{price}"
    if speedup and low is not None and not fast and not too_slow:
        rounds = stats.rounds_to_settle(speedup, bar)
        advice = f"a new run of about {rounds} rounds would settle it" if rounds else "over 100 rounds would be needed"
        yield "deferred", f"The {gain} straddles the {needed} bar; {advice}"


def apply_rule(found: Findings, bar: float, lower: Lowering | None = None) -> tuple[Status, list[str]]:
    rows = list(_findings(found, bar)) or [("deferred", "No speedup could be measured")]
    status = rows[0][0]
    if status != "recommended":  # the reason for a status that was not given must not read as if it had been
        rows = [
            (row, reason.partition(" at no proven price")[0] if row == "recommended" else reason)
            for row, reason in rows
        ]
    reasons = [reason for _, reason in rows]
    if lower and RANK.index(lower.status) < RANK.index(status):
        status = lower.status
        reasons.insert(0, f"The study lowers this: {lower.reason}")
    return status, [reason if reason.endswith((".", "?", "!")) else f"{reason}." for reason in dict.fromkeys(reasons)]
