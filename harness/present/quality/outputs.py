"""The words of the findings that quality checks make."""

import math

from harness.analysis.quality import findings as outputs
from harness.analysis.quality.metrics import METRICS
from harness.analysis.quality.scores import Tally
from harness.present import wording
from harness.present.quality import items
from harness.present.wording import count, listing, metric
from harness.records.finding import Finding
from harness.records.quality import ALONE, UNDER_LOAD, Box

FAULTS = {
    "integrity": "The output is broken",
    "continuity": "The frames do not line up",
    "presentation": "Presentation is incomplete or out of order",
    "ranks": "The ranks disagree",
}
OF_A_SERVER = (ALONE, UNDER_LOAD)
SCORE_RULES = {"min": "is", "max": "is", "max_drop": "drops by", "max_rise": "rises by"}
LIMIT_FOR = {
    "tensor": "`cosine` for floats or `differing` for integers",
    "text": "`wer`",
    "labels": "`scores: {{{}: {{max_drop: …}}}}`",
    "file": "a scorer's score",
}
VACUOUS = {
    "nan": "The baseline's {} is all NaN or infinite, so matching it proves nothing; mend the baseline",
    "empty": "The baseline's {} is always empty, so matching it proves nothing; hand over what the model gives",
    "wrong": "The baseline gets no item of '{}' right, so that proves nothing; give answers and truths in one form",
}
PROVISIONS = {
    "pin": "A decoder change needs the same latents through both decoders; "
    "add `latents = probe.pin('latents', latents)` to the workload and `pins: [latents]` here",
    "window": "A cache change is scored on each side of its window; "
    "call probe.mark('window') when the cache is full, and run past that point",
    "reset": "A cache change must survive a reset; "
    "reset the state, call probe.mark('reset') and replay the first inputs",
    "replay": "No output follows probe.mark('reset'); replay the first inputs after it",
    "golden": "A port is compared with stored or upstream outputs; name them in `golden`",
    "presented": "A presentation change needs probe.presented(frame_id) at each display",
}


def explain(found: Finding) -> str | None:
    return _damage(found) or _unchecked(found)


def place(box: Box) -> str:
    left, top, width, height = box
    if width == height:
        return f"at x {left}, y {top}"
    return f"in column {left}" if height > width else f"in row {top}"


def part(metric_name: str, output: str, span: outputs.Span | None) -> str:
    """What follows a metric's label, to say which output or stretch of it is meant."""
    words = []
    if output:
        words.append(output if metric_name in ("score", "file") or output in OF_A_SERVER else f"of {output}")
    if span:
        words.append(f"{span} the window")
    return " ".join(words)


def subject(metric_name: str, output: str, span: outputs.Span | None = None) -> str:
    label = "Agreement" if metric_name == "token_agreement" and output in OF_A_SERVER else METRICS[metric_name].label
    return f"{label} {part(metric_name, output, span)}".strip()


def _damage(found: Finding) -> str | None:
    match found:
        case outputs.LimitMissed():
            return _limit_missed(found)
        case outputs.Drifts():
            return f"{METRICS[found.metric].label} drifts past its limit at frame {found.frame}"
        case outputs.ScoreMissed():
            return _score_missed(found)
        case outputs.Faulty():
            details = listing([fault.detail for fault in found.faults], 3)
            if found.output_kind == "sound":
                whose = f" of {found.output}" if found.output else ""
                return f"The sound{whose} {details}{items.moment(found.faults[0].moment)}"
            if not found.output:
                return f"{FAULTS.get(found.metric, METRICS[found.metric].label)}: {details}"
            noun = "output file" if found.output_kind == "file" else found.output_kind
            return f"The {noun} {found.output} {details}{items.first_difference(found.first)}"
        case outputs.Overwrites():
            return f"It changes its argument, which the baseline leaves alone; the first is input {found.inputs[0]}"
        case outputs.StateLeak():
            return f"State may leak through the reset: {found.mismatch or _leaked_frame(found)}"
        case outputs.TimedRunDiffers():
            cause = wording.in_sentence(explain(found.cause) or found.cause.kind)
            if found.in_confirmation:
                return f"In a longer run it did not give the baseline's outputs: {cause}"
            return f"Round {found.round + 1} did not give the outputs of its accuracy run: {cause}"
        case outputs.BelowBaseline():
            return (
                f"Agreement with the golden tokens is {metric(found.metric, found.candidate)}, "
                f"below the baseline's {metric(found.metric, found.baseline)}"
            )
    return None


def _limit_missed(miss: outputs.LimitMissed) -> str:
    name = miss.metric
    verb = "is" if miss.before is None else "rises by"
    worst, limit = wording.told_apart(name, miss.worst, miss.limit)
    text = f"{subject(name, miss.output, miss.span)} {verb} {worst}"
    if miss.frame is not None:
        where = f", {place(miss.box)}" if miss.box else f" ({metric(name, miss.value)} overall)"
        text += f" at frame {miss.frame}{where}"
    elif miss.moment:
        text += items.moment(miss.moment)
    elif name == "cosine":
        text += f" in its worst row ({metric(name, miss.value)} on average)"
    text += f", {'under' if METRICS[name].higher_is_better else 'over'} the limit of {limit}"
    facts = []
    if miss.control is not None and name in ("kl", "tensor_error", "psnr_db", "si_sdr_db", "window_si_sdr_db"):
        text += f" that the control's {metric(name, miss.control)} sets"
    elif miss.by_default and name in ("kl", "tensor_error") and miss.dtype.startswith(("float", "bfloat")):
        text += f" for {miss.dtype}"
    if miss.before is not None:
        facts.append(wording.change(name, miss.before, miss.before + miss.value))
    elif miss.counts:
        facts.append(f"{miss.counts[0]:,} of {miss.counts[1]:,} {METRICS[name].counts}")
    text += f"{_in_brackets(name, facts, miss.bounds)}{_remark(miss.remark)}{items.first_difference(miss.first)}"
    if miss.by_default and miss.dtype in ("bfloat16", "float16"):
        text += ". If that may be rounding, add a `control`"
    return text


def _in_brackets(name: str, facts: list[str], bounds: tuple[float, float] | None) -> str:
    if bounds and all(map(math.isfinite, bounds)):
        facts = [*facts, f"95% interval {wording.metric_bounds(name, bounds)}"]
    return f" ({'; '.join(facts)})" if facts else ""


def _remark(remark: str) -> str:
    return f"; {remark}" if remark else ""


def _tallied(name: str, tally: Tally) -> str:
    facts = f"{items.turned(tally)}; 95% interval of the change {items.change(tally)}"
    return f"'{name}' goes from {items.right(tally, 'to')} ({facts})"


def _score_missed(miss: outputs.ScoreMissed) -> str:
    name = f"The mean of '{miss.output}'" if miss.bounds else f"'{miss.output}'"
    if math.isnan(miss.worst):
        return f"'{miss.output}' has a NaN" + ("" if miss.index is None else f", at value {miss.index}")
    worst, limit = wording.told_apart("score", miss.worst, miss.limit)
    if miss.tally:
        lost = items.first_difference(miss.first, "The first lost is")
        return f"{_tallied(miss.output, miss.tally)}, which misses `{miss.rule}: {limit}`{lost}"
    text = f"{name} {SCORE_RULES[miss.rule]} {worst}"
    text += f", {'under' if miss.rule == 'min' else 'over'} the limit of {limit}"
    if miss.index is not None:
        text += f", at value {miss.index}"
    facts = [] if miss.before is None else [wording.change("score", miss.before, miss.after)]
    return text + _in_brackets("score", facts, miss.bounds)


def _too_few_samples(found: outputs.TooFewSamples) -> str:
    name = found.metric
    text = f"{subject(name, found.output)} {'is' if found.before is None else 'rises by'}"
    limit = metric(name, found.limit)
    if found.rule:
        text, limit = f"The mean of '{found.output}' {SCORE_RULES[found.rule]}", f"{found.limit:.10g}"
    text += f" {metric(name, found.value)}{_in_brackets(name, [], found.bounds)}"
    text += f", which does not settle the limit of {limit}{_remark(found.remark)}"
    if found.tally:
        text = f"{_tallied(found.output, found.tally)}, which does not settle `{found.rule}: {limit}`"
    if found.inputs is None and found.repeated >= 0.5:
        repeats = f"{found.repeated:.0%} of its outputs repeat earlier ones, and are no more evidence"
        return f"{text}. {repeats}: give each step its own input, through probe.each{_could_settle(found, '. These')}"
    if found.inputs and found.checked_steps >= found.inputs:
        return f"{text}. All {count(found.inputs, 'input')} are used{_could_settle(found, ', and they')}"
    if found.more_steps is None:
        return f"{text}. It lies too close to the limit for more steps to settle it{_could_settle(found, '. These')}"
    if not found.more_steps:
        return f"{text}. More outputs would settle it"
    if found.inputs and (wanted := found.checked_steps + found.more_steps) > found.inputs:
        return f"{text}. That takes about {wanted:,} inputs, and there are {found.inputs:,}: remove `check_steps`"
    more = f"{count(found.more_steps, 'more step')} would, each with an input of its own"
    if found.output in OF_A_SERVER:
        more = f"{count(found.more_steps, 'more prompt')} would"
    return f"{text}. About {more}: set `check_steps: {found.checked_steps + found.more_steps}`"


def _could_settle(found: outputs.TooFewSamples, subject: str) -> str:
    """The tightest limit that the whole interval meets."""
    at_least = found.rule == "min" if found.rule else METRICS[found.metric].higher_is_better
    if not math.isfinite(bound := found.bounds[0 if at_least else 1]) or not bound:
        return ""
    place = 10.0 ** (math.floor(math.log10(abs(bound))) - (2 if at_least else 1))
    rounded = (math.floor if at_least else math.ceil)(bound / place) * place
    return f"{subject} could settle `{found.rule or found.metric}: {rounded:.6g}`"


def _leaked_frame(leak: outputs.StateLeak) -> str:
    text = f"frame {leak.frame} is {metric('reset', leak.psnr_db)} from a fresh start's"
    return text if leak.fresh_frame is None else f"{text} frame {leak.fresh_frame}"


def _unchecked(found: Finding) -> str | None:
    match found:
        case outputs.BaselineFailsCheck():
            cause = wording.in_sentence(explain(found.cause) or found.cause.kind)
            if found.metric in ("reset", "presentation", "score", "ranks"):
                return f"The baseline fails this check too ({cause}); fix the baseline first"
            if found.golden:
                return f"The baseline misses its reference ({cause}); record the golden outputs again"
            return (
                f"The baseline differs from itself by more than the limit ({cause}); "
                "seed the workload, or loosen the limit"
            )
        case outputs.TooFewSamples():
            return _too_few_samples(found)
        case outputs.BlankReference():
            return (
                "Every frame of the reference is blank, so matching it proves nothing; check it for NaN, and its range"
            )
        case outputs.ProvesNothing():
            return VACUOUS[found.cause].format(found.output or "sound")
        case outputs.ControlTooFar():
            name = found.metric
            return (
                f"{subject(name, found.output)} is {metric(name, found.worst)}, and the control's own "
                f"{metric(name, found.control)} would hide a bug; compare in a wider type, or name a limit on `{name}`"
            )
        case outputs.Refused():
            return found.cause
        case outputs.NotCompared():
            text = "Its outputs have not been compared with a reference"
            return f"{text}; attach a result of `harness compare` with --quality" if found.imported else text
        case outputs.Unmeasured(metric="score") if found.cause:
            return f"'{found.output}' was not measured: {found.cause}"
        case outputs.Unmeasured(metric="score"):
            return (
                f"'{found.output}' has a limit but was not measured: call probe.labels or probe.metric with that name"
            )
        case outputs.Unmeasured():
            cause = found.cause or "the workload gives no such outputs; add them, or remove the limit"
            return f"{subject(found.metric, found.output)} has a limit but was not measured: {cause}"
        case outputs.ScoreCount():
            return f"'{found.output}' has {found.candidate} values, and the baseline's {found.baseline}"
        case outputs.LacksOutputs():
            return f"It gave no {listing(found.outputs)}; emit what the baseline does"
        case outputs.NoOutputs(of_command=True):
            return (
                "There are no outputs to compare; have the commands print their answer "
                "(in a study, add `stdout: true`), or name a file that they write with `--output` or `outputs`"
            )
        case outputs.NoOutputs():
            return (
                "There are no outputs to compare; call probe.frames, audio, token, tensor, text or labels "
                "in the workload, or return a value to `harness.ab`"
            )
        case outputs.NoLimit(metric="score"):
            return f"'{found.output}' decides, and has no limit; give it one, such as `max_drop`, under `limits.scores`"
        case outputs.NoLimit() if found.output_kind:
            key = LIMIT_FOR.get(found.output_kind, "one").format(found.output)
            return (
                f"No limit covers the {' '.join(filter(None, (found.output_kind, found.output)))}, which changed; "
                f"name {key} under `limits`, or the scores that decide in `judged_by`"
            )
        case outputs.NoLimit():
            return "No output is held to a limit; name one under `limits`, such as `cosine`, `wer` or `scores`"
        case outputs.PinUnused():
            return f"The pin '{found.pin}' was never used; add `x = probe.pin('{found.pin}', x)`"
        case outputs.NotProvided():
            return PROVISIONS[found.needs]
    return None
