"""A profile in words and tables."""

import re

from harness.analysis.insights import bottlenecks
from harness.analysis.insights.bottlenecks import (
    Bottleneck,
    ExposedCommunication,
    IdleTime,
    SlowLayer,
    SlowOperator,
    SlowStage,
)
from harness.present import wording
from harness.present.rows import Row
from harness.present.wording import count, seconds
from harness.records.profile import Profile, Timeline

ADVICE = {
    "compute": "Beyond that, only fewer or cheaper operations help: a lower precision, caching, fewer steps.",
    "memory": "Beyond that, only fewer bytes help: a smaller type, fusion, a larger batch.",
    "overhead": "Look for small operators, slow kernels or time between them; try batching, compilation or graphs.",
}
OPERATOR_ADVICE = {
    "attention|attn|fmha|softmax": "Try a fused attention kernel, a cache of keys and values, or a shorter sequence.",
    r"conv(?!ert)": "Try channels-last, a lower precision, or fewer calls by reusing features.",
    r"mm\b|mm_|gemm|gemv|matmul|linear": "Try a lower precision or quantized weights; with few rows, a larger batch.",
    "nccl|gloo|all_?reduce|all_?gather": "Overlap it with computation, or send less.",
    r"copy|memcpy|clone|contiguous|cat\b|::to\b": "It only moves data: look for a cast, or a tensor that grows.",
    "": "Try fusing it with its neighbours by compilation, or calling it less often.",
}
"""By what an operator's name holds. The first match counts."""


def explain(bottleneck: Bottleneck) -> tuple[str, str]:
    """What it is, and why it ranks."""
    match bottleneck:
        case SlowStage():
            return _stage(bottleneck)
        case IdleTime():
            return _idle(bottleneck)
        case ExposedCommunication(timeline=timeline):
            return "Communication that is not overlapped", (
                f"Of {seconds(timeline.communication_s)} of communication, "
                f"{seconds(timeline.exposed_communication_s)} has no computation beside it. "
                "Try asynchronous collectives beside the next layer, fewer and larger messages, or a smaller type."
            )
        case SlowOperator(operator=operator, of_window=of_window):
            assumed = "none" if of_window <= bottleneck.share else "all the room that the roofline leaves"
            advice = next(text for words, text in OPERATOR_ADVICE.items() if re.search(words, operator.name.lower()))
            return f"Operator {operator.name[:80]}", (
                f"Its {count(operator.calls, 'call')} take {of_window:.0%} of {_window(bottleneck.timeline)}; "
                f"the bound assumes that it takes {assumed}. {advice}"
            )
        case SlowLayer(layer=layer, usual_s=usual_s):
            return f"Layer {layer.name}", (
                f"It takes {seconds(layer.seconds)}, where its like take {seconds(usual_s)}. "
                "Look for what sets it apart: another type, device or kernel, a hook, or a wait for earlier work."
            )
    raise TypeError(bottleneck)


def _window(timeline: Timeline) -> str:
    return "the traced span" if timeline.span_s else "the summed kernel time, which leaves out idle time"


def _stage(slow: SlowStage) -> tuple[str, str]:
    takes, reading = f"It takes {slow.of_step:.0%} of a step", slow.reading
    if not reading:
        return f"Stage {slow.stage.name}", (
            f"{takes}; the bound assumes that it takes none. No tensor work was counted in it. Profile its Python with "
            "py-spy or cProfile; then try whole-array operations, a cache, or running it beside the device's work."
        )
    return f"Stage {slow.stage.name}, bound by {reading.bound}", (
        f"{takes}, at {reading.attained:.0%} of the {reading.limit} peak; "
        f"the bound assumes that it reaches the peak. {ADVICE[reading.bound]}"
    )


def _idle(idle: IdleTime) -> tuple[str, str]:
    timeline, causes = idle.timeline, []
    if timeline.bubbles:
        causes.append(f"the largest gap is {seconds(timeline.bubbles[0].seconds)}")
    if timeline.launch_s:
        causes.append(f"launches take the host {seconds(timeline.launch_s)}")
    if timeline.syncs:
        causes.append(f"it waits for the GPU {count(sum(sync.calls for sync in timeline.syncs), 'time')}")
    what = "GPU idle time" if timeline.device == "gpu" else "Time between operators"
    advice = "Try compilation or a larger batch, and take Python work out of the loop."
    if timeline.device == "gpu":
        advice = "Try CUDA graphs, compilation or a larger batch."
        advice += " Remove waits such as .item(), .cpu() and printing a tensor." if timeline.syncs else ""
    return what, f"Nothing runs for {idle.share:.0%} of {_window(timeline)}; {wording.listing(causes)}. {advice}"


def stop_advice(profile: Profile) -> str:
    attained = bottlenecks.attained(profile)
    if attained < bottlenecks.AT_THE_ROOFLINE:
        return ""
    return f"Stop tuning: this path runs at {attained:.0%} of its roofline. Only doing less work can still gain much."


def bottleneck_rows(profile: Profile) -> list[Row]:
    rows = []
    for bottleneck in bottlenecks.ranked(profile):
        what, why = explain(bottleneck)
        at_most = wording.ratio(bottleneck.at_most) if bottleneck.share < 0.999 else "no bound"
        rows.append({"Bottleneck": what, "At most": at_most, "Why": why})
    return rows


def roofline_rows(profile: Profile) -> list[Row]:
    rows = []
    for reading in bottlenecks.roofline(profile):
        stage = reading.stage
        rows.append(
            {
                "Stage": stage.name,
                "Time": seconds(stage.seconds),
                "GFLOP/s": wording.digits(stage.flops / stage.seconds / 1e9),
                "GB/s": wording.digits(stage.traffic_bytes / stage.seconds / 1e9),
                "FLOP per byte": wording.digits(stage.flops / stage.traffic_bytes),
                "Of the roofline": f"{reading.attained:.0%}",
                "Bound by": reading.bound,
            }
        )
    counted = {row["Stage"] for row in rows}
    for stage in (stage for stage in profile.stages if rows and stage.name not in counted):
        rows.append(
            dict.fromkeys(rows[0], "") | {"Stage": stage.name, "Time": seconds(stage.seconds), "Bound by": "Python"}
        )
    return rows


def timeline_rows(timeline: Timeline) -> list[Row]:
    unit = "kernel" if timeline.device == "gpu" else "operator"
    times = {
        "Traced span": timeline.span_s,
        f"{timeline.device.upper()} busy": timeline.busy_s,
        "Idle": timeline.idle_s,
        f"Summed time of {count(timeline.launches, unit)}": timeline.kernel_s,
        "Host time in launch calls": timeline.launch_s,
    }
    for sync in timeline.syncs:
        times[f"Synchronization: {sync.name}, {count(sync.calls, 'call')}"] = sync.seconds
    if timeline.communication_s:
        times["Communication"] = timeline.communication_s
        times["Communication that is not overlapped"] = timeline.exposed_communication_s
    return [{"Timeline": name, "Time": seconds(time_s)} for name, time_s in times.items() if time_s is not None]
