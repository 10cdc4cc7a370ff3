"""The object that a workload is given. Its documented methods are the whole interface between the two."""

from __future__ import annotations

import math
import os
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from . import facts, torch_internals
from .inputs import Inputs, repeats
from .job import LAUNCHED, Job
from .messages import Channel, LoopEnded, Progress, Unheard, WarmedUp
from .outputs import arrays, labels, sounds
from .outputs.recorder import Recorder
from .outputs.storage import Storage
from .report import Chunk, Report, Run, Step
from .timing import calls, memory
from .timing.clock import Clock
from .timing.device import Devices
from .timing.stages import Stage, Stages
from .timing.timeline import Handover, Timeline
from .timing.turns import Turns

T = TypeVar("T")


def _wait_for_ranks(job: Job, rank: int) -> None:
    """Through files. A collective would need a device, and could open a context on the wrong one."""
    Path(job.scratch, f"loaded{rank}").touch()
    while not all(Path(job.scratch, f"loaded{other}").exists() for other in range(job.ranks)):
        time.sleep(0.001)


def _recorder(job: Job, storage: Storage, clock: Clock) -> Recorder:
    if not job.check:
        return Recorder(job, storage, clock)
    from .outputs.checking import CheckRecorder  # with hashlib and pickle, which a timed run need not wait for

    return CheckRecorder(job, storage, clock)


class Probe:
    def __init__(self, job: Job, channel: Channel | None = None, rank: int = 0) -> None:
        self._job, self._channel, self._rank = job, channel or Unheard(), rank
        self._devices = Devices()
        self._clock = Clock(self._devices)
        self._stages = Stages(self._clock, self._reach_pause_point)
        storage = Storage(job.blobs, self._channel)
        self._recorder = _recorder(job, storage, self._clock)
        self._timeline = Timeline(float(os.environ.pop(LAUNCHED, "") or self._clock.now()), job.warmup, job.calls)
        self._lock = threading.Lock()
        self._run = Run(follows=job.follows, calls=job.calls)
        self._position = 0
        """Of the next token in its step."""
        self._turns = Turns(job, self._clock, self._channel, self._step_s)
        self._progress_due = 0.0
        self._inputs: Inputs | None = None
        self._span = (0.0, 0.0)
        self._faults_of_children = 0

    def steps(self) -> Iterator[int]:
        """Counts from 0, warm-up included. One pass of the loop is one step."""
        job, clock, boundaries = self._job, self._clock, self._timeline.boundaries
        if boundaries:
            raise RuntimeError("the workload has a second loop; it has one, over probe.steps() or probe.each()")
        clock.owner = threading.get_ident()
        if job.ranks > 1:  # or the first step would include another rank's loading
            _wait_for_ranks(job, self._rank)
        self._devices.free_unused()
        self._end_step(-1)
        graphs = torch_internals.counted("graphs")
        for index in range(job.all_steps):
            self._turns.begin_step(index)
            self._stages.step = step = Step()
            self._recorder.step, self._position = index, 0
            yield index
            step.recompiles = torch_internals.counted("graphs") - graphs
            graphs += step.recompiles
            self._end_step(index)
            self._run.steps.append(step)
            if job.enough_s and index > job.warmup and boundaries[-1] - boundaries[job.warmup] > job.enough_s:
                job.steps = index + 1 - job.warmup
                break
        self._end_loop()

    def each(self, inputs: Iterable[T]) -> Iterator[T]:
        """In place of `steps`, for a finite set of inputs. Each step gets one, in an order that is spread over the set.

        The accuracy run takes every input once, up to `check_steps`. Rounds take a sample, and a confirmation others.
        """
        job = self._job
        self._inputs = chosen = Inputs(inputs, job.first_new, job.seed)
        self._run.input_count = len(chosen)
        if job.most_inputs:
            count = min(len(chosen), job.most_inputs)
            job.warmup = self._timeline.warmup = min(job.warmup, count - 1)
            job.steps, job.enough_s = count - job.warmup, 0
        for step in self.steps():
            yield chosen.at(step)

    @property
    def seed(self) -> int:
        """A seed for this step's input. It is the step's number, but a confirmation's new steps get ones that are drawn
        after the code is fixed. So no table of answers can hold them.
        """
        job, step = self._job, max(self._recorder.step, 0)
        return random.Random(f"{job.seed} {step}").getrandbits(31) if 0 < job.first_new <= step else step

    def stage(self, name: str) -> Stage:
        """Times a part of a step, in a `with` block. Stages may nest, and may repeat within a step."""
        return Stage(self._stages, name)

    def frames(self, x: Any, range: tuple[float, float] | None = None, layout: str | None = None) -> None:
        """Takes frames, as an array or a tensor. The default layout is `THWC`; uint8 needs no range."""
        clips = arrays.clips(x, layout)
        scale = arrays.range_to_scale(arrays.dtype_of(clips[0]), range)
        with self._lock:
            count = self._recorder.frames(clips, scale, batched=arrays.is_batched(layout))
            ready = self._clock.mark_output(clips[0])
            self._stages.step.frames += count
            self._timeline.handovers.append(Handover(ready, self._recorder.step, count, self._recorder.frame_count))
        self._progress(self._clock.now())

    def audio(self, samples: Any, rate: int, truth: str | list[str] | None = None) -> None:
        """Takes sound: floats from -1 to 1, or int16, as `[samples]` or `[channels, samples]`. `rate` is in hertz.

        What a step hands over is one clip, so hand each chunk over as it is ready. A list of arrays, or
        `[batch, channels, samples]`, is a clip for each. `truth` is what it should say, for a scorer that transcribes.
        """
        if not 1000 <= rate <= 384_000:
            raise ValueError(f"probe.audio got a rate of {rate}; pass the samples in a second, such as 24000")
        chunks = sounds.chunks(samples)
        with self._lock:
            self._recorder.sound(chunks, int(rate), truth)
            if length := sum(map(len, chunks)):
                played = Chunk(self._recorder.step, 0, round(length / len(chunks) / int(rate), 9), len(chunks))
                self._timeline.chunks.append((self._clock.mark_output(chunks[0]), played))
        self._reach_pause_point(self._clock.now())

    def token(self, token: T, logits: Any = None) -> T:
        """Timestamps a token, or one for each sequence of a batch, and returns what to feed back.

        That is the same token, except in the untimed run that forces the reference's. `logits`, with a row for each
        token, give the KL divergence. Only the accuracy run looks at them.
        """
        self._stages.step.tokens += self._recorder.token(token, queued=self._devices.index_of(token) is not None)
        self._timeline.tokens.append((self._recorder.step, self._clock.mark_output(token)))
        token = self._recorder.fed_back(token, logits, self._position)
        self._position += 1
        self._reach_pause_point(self._clock.now())
        return token

    def tokenizer(self, tokenizer: Any) -> None:
        """Lets pages show tokens as text. Takes anything with a `decode(ids)` method."""
        self._recorder.tokenizer = tokenizer

    def requests(self, count: int) -> None:
        """Says how many requests this step served, if not one."""
        self._stages.step.requests = int(count)

    def work(self, *, flops: float = 0, bytes: float = 0) -> None:
        """Says what this step has to compute, or to read and write, for GFLOP/s and GB/s. Several calls add up."""
        if not (0 <= flops < math.inf and 0 <= bytes < math.inf):
            raise ValueError(f"probe.work got flops={flops} and bytes={bytes}; pass amounts of 0 or more")
        self._stages.step.flops += round(flops)
        self._stages.step.traffic_bytes += round(bytes)

    def tensor(self, name: str, x: Any) -> None:
        """Takes a tensor to compare with the baseline's. Its rows may come singly, as a list or as a batch."""
        for part in arrays.parts(x):
            self._recorder.tensor(str(name), part)

    def text(self, name: str, text: str | list[str], truth: str | list[str] | None = None) -> None:
        """Takes a transcript or an answer, or a list of them. With `truth`, both sides are scored against that."""
        self._recorder.text(str(name), text, truth)

    def labels(self, name: str, predicted: Any, truth: Any = None) -> None:
        """Takes a label, or a list or an array with one for each item. `name` becomes a pooled score.

        It is the share that equals `truth` or, without that, the baseline's label. Where an item has several labels, as
        a sentence has for its words, give a row for each item.
        """
        copies = (labels.held(given, queued=self._devices.index_of(given) is not None) for given in (predicted, truth))
        self._recorder.labels(str(name), *copies)

    def file(self, name: str, path: str | os.PathLike[str]) -> None:
        """Takes a file to compare: as frames, sound or tensors (`.npy`, `.npz`), by a scorer, or byte for byte."""
        with self._lock:
            self._recorder.file(str(name), Path(path))

    def metric(self, name: str, x: Any) -> None:
        """Takes a score of your own: one number, or a list with one for each frame or item."""
        self._recorder.score(str(name), x, queued=self._devices.index_of(x) is not None)

    def pin(self, name: str, x: T) -> T:
        """Returns `x`. In the accuracy run, candidates that list the name under `pins` get the baseline's value."""
        pinned: T = self._recorder.pin(name, x)
        return pinned

    def mark(self, name: str) -> None:
        """`window`: the cache is full, from this step on. `reset`: the state is reset, and the first inputs follow."""
        if name not in ("window", "reset"):
            raise ValueError(f"probe.mark got {name!r}; use 'window' or 'reset'")
        outputs, marks = self._recorder.outputs, self._timeline.marks
        if name == "reset":
            outputs.resets.append(self._recorder.position())
        elif marks and marks[-1][0] == name:
            return
        elif outputs.window is None:
            outputs.window = self._recorder.position()
        marks.append((name, max(self._recorder.step, 0)))

    def presented(self, frame_id: int) -> None:
        """Timestamps the display of a frame, from any thread. Ids count the frames given to `frames`, from 0."""
        self._timeline.shown.append((time.perf_counter(), int(frame_id), self._recorder.step))

    def resolved(self, **settings: Any) -> None:
        """Records what really took effect. A changed setting that resolves to the baseline's value did not."""
        self._run.resolved.update(facts.plain(settings))

    @property
    def checking(self) -> bool:
        """For the built-in workloads: whether this is a variant's own run in the accuracy run."""
        return self._job.check and self._job.forced is None

    def overwritten(self, inputs: list[int]) -> None:
        """For `harness.ab`: which of its inputs the function has changed."""
        self._recorder.outputs.overwritten = inputs
        if inputs:
            self._run.warnings.append("It changes its argument. Only what it returns is compared, so return that too.")

    @property
    def calls(self) -> int:
        """For `harness.ab`: how many calls make a step."""
        return self._job.calls

    def time_a_call(self, call: Callable[[], object]) -> None:
        """For `harness.ab`, after the steps of an accuracy run. It decides how many calls make a step."""
        if (self._step_s() or 0) < calls.SLOWEST_S:
            self._run.call_s = calls.time_of(call, self._devices.wait)
            self._run.same_object = call() is call()

    @property
    def measuring(self) -> bool:
        """Whether a measured step is under way."""
        return self._recorder.step >= self._job.warmup and not self.finished

    @property
    def steps_done(self) -> int:
        return len(self._run.steps)

    @property
    def finished(self) -> bool:
        return self._recorder.step == self._job.all_steps or len(self._run.steps) == self._job.all_steps

    def _progress(self, now: float) -> None:
        if now >= self._progress_due:
            self._progress_due = now + self._job.progress_s
            self._channel.send(Progress(self.steps_done, self._job.all_steps))

    def _reach_pause_point(self, now: float) -> None:
        self._progress(now)
        self._turns.reach_pause_point(now)

    def _end_step(self, index: int) -> None:
        """Start-up is step -1. Our own work at the end of warm-up is done on its time."""
        if index + 1 == self._job.warmup:
            self._devices.wait()
            if torch_internals.has_compilers():
                with self._clock.stopped():
                    torch_internals.stop_compilers()
            self._run.load_rss_bytes = memory.peak_rss_bytes(self._job.child_memory)
            self._devices.end_loading()
            memory.reset_peak_rss()
            self._faults_of_children = memory.faults_of_children()
            self._channel.send(WarmedUp())
            self._span = (time.perf_counter(), 0.0)
        self._timeline.boundaries.append(now := self._clock.settle())
        self._recorder.end_step()
        self._progress(now)

    def _step_s(self) -> float | None:
        """The mean of the last few."""
        recent = self._timeline.boundaries[-33:]
        if len(recent) > 2 and len(recent) == len(self._timeline.boundaries):
            recent = recent[1:]  # the first step is often far longer
        return (recent[-1] - recent[0]) / (len(recent) - 1) if len(recent) > 1 else None

    def _end_loop(self) -> None:
        """The last wait lets the harness see the process tree whole, and keeps tearing down out of another's turn."""
        job, run = self._job, self._run
        self._channel.send(LoopEnded())
        run.rss_bytes, run.gpus = memory.peak_rss_bytes(job.child_memory), self._devices.usage()
        run.rss_is_ours = job.child_memory and run.rss_bytes <= memory.inherited_bytes()
        run.has_children = not job.child_memory and memory.faults_of_children() > self._faults_of_children
        self._span = (self._span[0], time.perf_counter())
        self._recorder.outputs.loop_end, run.first_new = self._recorder.position(), job.first_new
        self._stages.step, self._recorder.step = Step(), job.all_steps
        if not self._rank:
            run.background = self._turns.end()
        run.pause_points = self._turns.usual_pause_points() if job.check else job.pause_points

    def report(self) -> Report:
        """Once, when the workload has returned."""
        run, ended = self._run, self._clock.settle()
        if self.finished:
            run.teardown_s = round(ended - self._timeline.boundaries[-1], 9)
        self._stages.finish()
        self._timeline.fill_in(run)
        outputs = self._recorder.finish(run)
        if self._job.check or self._job.first_new:
            run.repeats = repeats(self._recorder.by_step(), len(run.steps), self._inputs)
        if self._job.check and self._inputs:
            outputs.inputs = [self._inputs.index_at(step) for step in range(len(run.steps))]
            outputs.repeated_inputs = len(run.repeats)
        return Report(run, outputs, self._span)
