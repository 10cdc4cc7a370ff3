"""Reduces a trace's events to a compact timeline."""

import re

import numpy as np
from numpy.typing import NDArray

from harness.profiling.events import Events, Floats, Spans
from harness.records.profile import Bubble, Cost, Layer, Timeline

MOST_OPERATORS = 50
MOST_BUBBLES = 8
SLICES = 240
COMMUNICATION = r"(?i)nccl|rccl|gloo:|c10d::|all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|cross_device_reduce"
LAUNCH = r"(?i)^(cuda|hip|cu)(Ext)?(Module)?(Launch|GraphLaunch)"
SYNC = r"^(cuda|hip|cu)\w*Synchronize|^(cuda|hip)(Memcpy|MemcpyWithStream|Free)$"
UNTIMED, WAIT, LAYER = "perfledger:untimed", "perfledger:wait", "perfledger:layer:"
"""Annotations that our own capture adds."""


def _named(spans: Spans, names: list[str], pattern: str) -> NDArray[np.bool_]:
    return np.array([bool(re.search(pattern, name)) for name in names], bool)[spans.name]


def _costs(spans: Spans, names: list[str], lengths: Floats | None = None, most: int = MOST_OPERATORS) -> list[Cost]:
    totals = np.bincount(spans.name, spans.length if lengths is None else lengths)
    calls = np.bincount(spans.name)
    ranked = [index for index in np.argsort(-totals, kind="stable") if calls[index]][:most]
    return [Cost(name=names[index], seconds=max(totals[index], 0) / 1e6, calls=int(calls[index])) for index in ranked]


def _self_time(operators: Spans) -> Floats:
    """Each operator's time, less that of the operators that it called."""
    self_us = operators.length.copy()
    ends = operators.end
    stacks: dict[int, list[int]] = {}
    for index, (start, thread) in enumerate(zip(operators.start, operators.thread, strict=True)):
        stack = stacks.setdefault(thread, [])
        while stack and ends[stack[-1]] <= start:
            stack.pop()
        if stack:
            caller = stack[-1]
            self_us[caller] -= min(ends[index], ends[caller]) - start
        stack.append(index)
    return self_us


def _joined(*parts: Spans) -> Spans:
    spans = Spans(
        start=np.concatenate([part.start for part in parts]),
        length=np.concatenate([part.length for part in parts]),
        name=np.concatenate([part.name for part in parts]),
        thread=np.concatenate([part.thread for part in parts]),
    )
    return spans.where(np.argsort(spans.start, kind="stable"))


def _timed(spans: Spans, untimed: Spans) -> Spans:
    """Without what began within the probe's own spans."""
    latest_untimed = np.searchsorted(untimed.start, spans.start, "right") - 1
    untimed_ends = np.append(untimed.end, -np.inf)  # for the index -1, of a span that precedes them all
    return spans.where(spans.start >= untimed_ends[latest_untimed])


def _host_call(host: Spans, names: list[str], gap_start: float, gap_end: float) -> str:
    """Of the host's calls that fill most of the gap, the shortest is the most specific."""
    overlaps = np.minimum(host.end, gap_end) - np.maximum(host.start, gap_start)
    filling = host.where(overlaps > (gap_end - gap_start) / 2)
    if not len(filling):
        return ""
    return names[int(filling.name[filling.length.argmin()])].removeprefix("perfledger:")


def _bubbles(work: Spans, occupied: Spans, host: Spans, names: list[str]) -> list[Bubble]:
    starts, ends = occupied.union()
    gaps = starts[1:] - ends[:-1]
    work_ends = work.end
    bubbles = []
    for index in np.argsort(-gaps, kind="stable")[:MOST_BUBBLES]:
        gap_start, gap_end = ends[index], starts[index + 1]
        last_to_end = np.where(work_ends <= gap_start, work_ends, -np.inf).argmax()
        bubbles.append(
            Bubble(
                start_s=(gap_start - starts[0]) / 1e6,
                seconds=gaps[index] / 1e6,
                after=names[work.name[last_to_end]],
                host=_host_call(host, names, gap_start, gap_end),
            )
        )
    return bubbles


def _busy_shares(work: Spans) -> list[float]:
    starts, ends = work.union()
    starts = starts - work.start[0]
    ends = ends - work.start[0]
    span_us = ends[-1]
    if not span_us:
        return []
    busy_by_end = np.cumsum(ends - starts)
    busy_by_start = busy_by_end - (ends - starts)
    moments = np.column_stack([starts, ends]).ravel()
    busy_by_moment = np.column_stack([busy_by_start, busy_by_end]).ravel()
    edges = np.linspace(0, span_us, SLICES + 1)
    busy_in_slice = np.diff(np.interp(edges, moments, busy_by_moment))
    return [round(float(share), 3) for share in busy_in_slice * SLICES / span_us]


def summarise(events: Events) -> Timeline | None:
    """Of the GPU, if the trace has any work on one; else of the CPU's operators. None if it has neither."""
    names = events.names
    annotations = events.of("annotation")
    untimed = annotations.where(_named(annotations, names, f"^{UNTIMED}"))
    our_waits = annotations.where(_named(annotations, names, f"^{WAIT}"))
    runtime = _timed(_timed(events.of("runtime"), untimed), our_waits)
    work = _timed(events.of("kernel", "copy"), untimed)
    on_gpu = len(work) > 0
    if on_gpu:
        kernels = _timed(events.of("kernel"), untimed)
        kernel_us = kernels.length.sum()
        launches = len(kernels)
        operators = _costs(work, names)
        host = _joined(runtime, annotations, events.of("operator"))
    else:
        collectives = annotations.where(_named(annotations, names, "^(gloo|nccl):"))
        work = _timed(_joined(events.of("operator"), collectives), untimed)
        if not len(work):
            return None
        self_us = _self_time(work)
        kernel_us = self_us.sum()
        launches = len(work)
        operators = _costs(work, names, self_us)
        host = _joined(runtime, annotations)
    is_communication = _named(work, names, COMMUNICATION)
    busy_us = work.covered()
    first, last = work.start[0], work.end.max()
    # The probe's own time is neither busy nor idle.
    occupied = _joined(work, untimed.where((untimed.start >= first) & (untimed.end <= last)))
    return Timeline(
        device="gpu" if on_gpu else "cpu",
        kernel_s=max(kernel_us, 0) / 1e6,
        launches=launches,
        operators=operators,
        span_s=(last - first - occupied.covered() + busy_us) / 1e6,
        busy_s=busy_us / 1e6,
        launch_s=runtime.length[_named(runtime, names, LAUNCH)].sum() / 1e6 if len(runtime) else None,
        syncs=_costs(runtime.where(_named(runtime, names, SYNC)), names),
        communication_s=work.where(is_communication).covered() / 1e6,
        exposed_communication_s=max(busy_us - work.where(~is_communication).covered(), 0) / 1e6,
        bubbles=_bubbles(work, occupied, host, names),
        busy_shares=_busy_shares(work),
    )


def layers(events: Events, likes: dict[str, str], on_gpu: bool) -> list[Layer]:
    spans = events.of("gpu annotation" if on_gpu else "annotation")
    costs = {cost.name: cost for cost in _costs(spans, events.names, most=len(events.names))}
    traced = []
    for name, like in likes.items():
        if cost := costs.get(LAYER + name):
            traced.append(Layer(name=name, seconds=cost.seconds, calls=cost.calls, like=like))
    return traced
