"""Reduces a trace's events to a compact timeline."""

import re

import numpy as np
from numpy.typing import NDArray

from harness.profiling.events import Events, Floats, Spans
from harness.records.profile import Bubble, Cost, Layer, Timeline

MOST_OPERATORS, MOST_BUBBLES, SLICES = 50, 8, 240
COMMUNICATION = r"(?i)nccl|rccl|gloo:|c10d::|all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|cross_device_reduce"
LAUNCH = r"(?i)^(cuda|hip|cu)(Ext)?(Module)?(Launch|GraphLaunch)"
SYNC = r"^(cuda|hip|cu)\w*Synchronize|^(cuda|hip)(Memcpy|MemcpyWithStream|Free)$"
UNTIMED, LAYER = "perfledger:untimed", "perfledger:layer:"
"""Annotations that our own capture adds."""


def _named(spans: Spans, names: list[str], pattern: str) -> NDArray[np.bool_]:
    return np.array([bool(re.search(pattern, name)) for name in names], bool)[spans.name]


def _costs(spans: Spans, names: list[str], lengths: Floats | None = None, most: int = MOST_OPERATORS) -> list[Cost]:
    totals = np.bincount(spans.name, spans.length if lengths is None else lengths)
    calls = np.bincount(spans.name)
    ranked = [index for index in np.argsort(-totals, kind="stable") if calls[index]][:most]
    return [Cost(name=names[index], seconds=max(totals[index], 0) / 1e6, calls=int(calls[index])) for index in ranked]


def _own_time(operators: Spans) -> Floats:
    """Each operator's time, less that of the operators that it called."""
    own, ends = operators.length.copy(), operators.end
    stacks: dict[int, list[int]] = {}
    for index, (start, thread) in enumerate(zip(operators.start, operators.thread, strict=True)):
        stack = stacks.setdefault(thread, [])
        while stack and ends[stack[-1]] <= start:
            stack.pop()
        if stack:
            own[stack[-1]] -= min(ends[index], ends[stack[-1]]) - start
        stack.append(index)
    return own


def _joined(*parts: Spans) -> Spans:
    start, length, name, thread = (
        np.concatenate([getattr(p, column) for p in parts]) for column in ("start", "length", "name", "thread")
    )
    return Spans(start, length, name, thread).where(np.argsort(start, kind="stable"))


def _bubbles(work: Spans, with_ours: Spans, host: Spans, names: list[str]) -> list[Bubble]:
    starts, ends = with_ours.union()
    gaps, work_end, host_end, bubbles = starts[1:] - ends[:-1], work.end, host.end, []
    for index in np.argsort(-gaps, kind="stable")[:MOST_BUBBLES]:
        opens, closes = ends[index], starts[index + 1]
        # Of the host's calls that fill most of the gap, the shortest is the most specific.
        during = np.flatnonzero(np.minimum(host_end, closes) - np.maximum(host.start, opens) > gaps[index] / 2)
        doing = names[host.name[during[host.length[during].argmin()]]] if len(during) else ""
        bubbles.append(
            Bubble(
                start_s=(opens - starts[0]) / 1e6,
                seconds=gaps[index] / 1e6,
                after=names[work.name[np.where(work_end <= opens, work_end, -np.inf).argmax()]],
                host=doing.removeprefix("perfledger:"),
            )
        )
    return bubbles


def _busy_shares(work: Spans) -> list[float]:
    starts, ends = (times - work.start[0] for times in work.union())
    busy_by_end = np.cumsum(ends - starts)
    moments, totals = (
        np.column_stack([starts, ends]).ravel(),
        np.column_stack([busy_by_end - (ends - starts), busy_by_end]).ravel(),
    )
    slices = np.diff(np.interp(np.linspace(0, ends[-1], SLICES + 1), moments, totals))
    return [round(float(share), 3) for share in slices * SLICES / ends[-1]] if ends[-1] else []


def summarise(events: Events) -> Timeline | None:
    """Of the GPU, if the trace has any work on one; else of the CPU's operators. None if it has neither."""
    names, annotations, runtime = events.names, events.of("annotation"), events.of("runtime")
    ours = annotations.where(_named(annotations, names, f"^{UNTIMED}"))

    def theirs(spans: Spans) -> Spans:
        """Without what began while the probe was storing outputs."""
        return spans.where(
            spans.start >= np.append(ours.end, -np.inf)[np.searchsorted(ours.start, spans.start, "right") - 1]
        )

    work, runtime = theirs(events.of("kernel", "copy")), theirs(runtime)
    if on_gpu := bool(len(work)):
        kernels = theirs(events.of("kernel"))
        kernel_us, launches, operators = kernels.length.sum(), len(kernels), _costs(work, names)
    else:
        work = theirs(_joined(events.of("operator"), annotations.where(_named(annotations, names, "^(gloo|nccl):"))))
        if not len(work):
            return None
        own = _own_time(work)
        kernel_us, launches, operators = own.sum(), len(work), _costs(work, names, own)
    talking = _named(work, names, COMMUNICATION)
    busy_us, first, last = work.covered(), work.start[0], work.end.max()
    # The probe's own time is neither busy nor idle.
    with_ours = _joined(work, ours.where((ours.start >= first) & (ours.end <= last)))
    host = _joined(runtime, annotations, *([events.of("operator")] if on_gpu else []))
    return Timeline(
        device="gpu" if on_gpu else "cpu",
        kernel_s=max(kernel_us, 0) / 1e6,
        launches=launches,
        operators=operators,
        span_s=(last - first - with_ours.covered() + busy_us) / 1e6,
        busy_s=busy_us / 1e6,
        launch_s=runtime.length[_named(runtime, names, LAUNCH)].sum() / 1e6 if len(runtime) else None,
        syncs=_costs(runtime.where(_named(runtime, names, SYNC)), names),
        communication_s=work.where(talking).covered() / 1e6,
        exposed_communication_s=max(busy_us - work.where(~talking).covered(), 0) / 1e6,
        bubbles=_bubbles(work, with_ours, host, names),
        busy_shares=_busy_shares(work),
    )


def layers(events: Events, likes: dict[str, str], on_gpu: bool) -> list[Layer]:
    spans = events.of("gpu annotation" if on_gpu else "annotation")
    costs = {cost.name: cost for cost in _costs(spans, events.names, most=len(events.names))}
    return [
        Layer(name=name, seconds=cost.seconds, calls=cost.calls, like=like)
        for name, like in likes.items()
        if (cost := costs.get(LAYER + name))
    ]
