"""Every number that a verdict depends on, but for a study's own bar and limits. The manual's table comes from here."""

from dataclasses import dataclass, field
from typing import Any, Literal

Unit = Literal["", "%", "×", "s", "bytes", " dB"]


def _is(value: float, unit: Unit, meaning: str) -> Any:
    return field(default=value, metadata={"unit": unit, "meaning": meaning})


@dataclass(frozen=True)
class Calibration:
    run_s: float = _is(0.4, "s", "A run's measured steps last at least this long")
    most_steps: int = _is(5000, "", "A run has at most this many")
    usual_steps: int = _is(8, "", "Slower steps get this many")
    usual_s: float = _is(5, "s", "But no more than fit into this time, or into start-up if that is longer")
    accuracy_s: float = _is(60, "s", "An accuracy run ends early once two or more steps have taken this long")
    slow_step: float = _is(1.25, "×", "An early step is warm-up if it is this much slower than all that follow")
    warmup_share: float = _is(0.1, "%", "At least this share of a run's steps is added as warm-up")
    calls_s: float = _is(0.005, "s", "With `harness.ab`, a step has enough calls to take the fastest variant this long")
    most_calls_s: float = _is(0.1, "s", "But no more than take the slowest this long")
    shared_startup_s: float = _is(10, "s", "Cases that start within this time may share a launch, and a run's time")
    kept_bytes: int = _is(8 * 2**20, "bytes", "Their stored tensors are deleted in the end if they take more")
    short_step_s: float = _is(1e-4, "s", "Shorter steps get a warning, since the probe is a large part of them")


@dataclass(frozen=True)
class Rounds:
    alpha: float = _is(0.025, "%", "The chance that an interval misses the truth, on each side")
    least: int = _is(3, "", "A verdict needs this many rounds")
    most: int = _is(20, "", "`rounds: auto` stops after this many")
    most_cold: int = _is(5, "", "A cold start that is in doubt is made up to this many times")
    futility_from: int = _is(7, "", "From this round on, a candidate may stop for futility")
    futility: float = _is(0.05, "%", "It does if its chance of being settled is under this")


@dataclass(frozen=True)
class Confirming:
    least_s: float = _is(0.5, "s", "Its new steps last at least this long")
    times: int = _is(2, "×", "They outnumber a round's by this, and what they save outweighs start-up by this")
    cap_rounds: int = _is(2, "", "They may take as long as this many rounds")
    cap_s: float = _is(10, "s", "Or this long, if that is more")
    tolerance: float = _is(0.04, "%", "It agrees with the rounds within this, or within the noise between runs")
    most_tolerance: float = _is(0.4, "%", "However noisy the runs, the tolerance stops here")
    most: int = _is(5, "", "A candidate gets at most this many")
    free_time: float = _is(1.5, "×", "Steps that are this much faster interleaved than alone had free time")
    hidden_share: float = _is(0.1, "%", "By the harness's clock, this share of what its steps save may go unreported")
    growth_bytes: int = _is(8 * 2**20, "bytes", "Memory that grows by this calls for another")


@dataclass(frozen=True)
class Repeats:
    margin: float = _is(1.2, "×", "A gain is a cache's if inputs at first sight lack this much of it, and over half")
    jitter_s: float = _is(1e-4, "s", "Steps that lose less than this at first sight tell no more than a first step")
    lookup: float = _is(5, "×", "If only the first step is new, a smaller gain than this passes with a warning")
    alike: float = _is(2, "×", "Two times within this factor are alike, as when work was only moved")
    moved_s: float = _is(0.1, "s", "Less extra start-up than this is never taken for moved work")


@dataclass(frozen=True)
class Deltas:
    margin: float = _is(1.1, "×", "A regression or a secondary gain is a change by this much")
    shown: float = _is(1.02, "×", "A smaller change is listed once its whole interval is past this")
    other_figure: float = _is(0.03, "%", "A note names a candidate's own baseline if it is this far from the usual")
    failures: float = _is(0.01, "%", "More failed requests are no obstacle once their rise is proven to be under this")
    failures_z: float = _is(2.7, "", "A rise in them is proven at this many standard errors, which allows for 20 looks")
    time_s: float = _is(1e-3, "s", "Jitter in a time")
    step_share: float = _is(0.02, "%", "Or this share of the step, if that is less")
    launch_s: float = _is(0.01, "s", "Jitter in a time that the harness takes of another process")
    startup_s: float = _is(1, "s", "Jitter in start-up")
    past_peak: float = _is(2, "×", "A rate that is this many times the device's measured peak is impossible")
    narrow_types: float = _is(2, "×", "On a GPU or for an approximate change, this is allowed besides, for 8-bit types")
    memory_bytes: int = _is(64 * 2**20, "bytes", "Jitter in memory")


@dataclass(frozen=True)
class Outputs:
    control: float = _is(2.5, "×", "An exact change may move an output this many times as far as the control does")
    kl_bfloat16: float = _is(2e-3, "", "Without a control, an exact change's mean KL divergence from bfloat16 logits")
    kl_float16: float = _is(5e-5, "", "From float16 logits")
    kl_float32: float = _is(1e-6, "", "From wider ones. No control makes the limit tighter than this")
    finest_db: float = _is(48, " dB", "Nor that on PSNR tighter than this, which is one level in 255")
    farthest_kl: float = _is(0.03, "", "A control that is past this KL divergence is no harmless variation")
    farthest_db: float = _is(20, " dB", "Nor is one under this PSNR or SI-SDR")
    farthest_share: float = _is(0.01, "%", "Nor one that changes more labels than this")
    kl: float = _is(0.01, "", "An approximate change's mean KL divergence")
    agreement: float = _is(0.99, "%", "With logits, the share of tokens that must agree or be ties")
    tie_steps: float = _is(2, "", "Two tokens tie if their logits lie within this many units in the last place")
    tie_noise: float = _is(8, "×", "Or, with a control or an approximate change, this times the root of the KL limit")
    by_chance: float = _is(0.05, "%", "Without `probe.each`, equal outputs are repeats if this unlikely by chance")


@dataclass(frozen=True)
class Fingerprints:
    cosine: float = _is(0.99, "", "A round keeps this cosine to its accuracy run, if the study names no limit")
    si_sdr_db: float = _is(17, " dB", "Or this SI-SDR, which is as much")
    wer: float = _is(0.05, "%", "Or this WER, or share of labels that differ")
    gross: float = _is(10, "×", "A confirmation may be this many times as far from the baseline as the limits allow")
    replies: float = _is(0.9, "%", "A server's replies in a round agree with its accuracy run this much")
    replay_db: float = _is(80, " dB", "A replay after a reset counts as exact from this PSNR")


@dataclass(frozen=True)
class Search:
    run_s: float = _is(3, "s", "The baseline's screening ends once two or more steps have taken this long")
    most_steps: int = _is(256, "", "Or after this many")
    noise: float = _is(0.04, "%", "How far one preliminary timing is taken to be off")
    interaction: float = _is(0.2, "%", "Two values are taken to interact by this share of their own effects")
    least_effect: float = _is(0.3, "%", "For that, this is added to each effect")
    optimism: float = _is(3, "", "A setting could win if it would with this many standard deviations added")
    trials_a_value: int = _is(3, "", "At most this many settings are screened for each value to try")
    accuracy_share: float = _is(
        0.07, "%", "A finalist's accuracy run takes no more inputs than fit into this share of the budget"
    )
    least_checked: int = _is(32, "", "But at least this many")


@dataclass(frozen=True)
class Thresholds:
    calibration: Calibration = Calibration()
    rounds: Rounds = Rounds()
    confirmation: Confirming = Confirming()
    repeats: Repeats = Repeats()
    deltas: Deltas = Deltas()
    outputs: Outputs = Outputs()
    fingerprints: Fingerprints = Fingerprints()
    search: Search = Search()


THRESHOLDS = Thresholds()
