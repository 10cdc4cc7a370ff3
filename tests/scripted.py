"""The real probe, schedule and rule, in a world whose time moves only when a workload says so.

Each run is a thread, and only one is ever awake. So a study takes milliseconds, and gives the same figures every time.
"""

import dataclasses
import json
import queue
import random
import threading
import time
from types import SimpleNamespace

from harness.actions import run, tune
from harness.analysis.verdict.decide import decide
from harness.records.store import Store
from harness.runner.host import machine
from harness.runner.process.reports import Ending, parse_report
from harness.runner.session import Session
from harness.search.spaces import read_tuning
from harness.worker import life, messages
from harness.worker.probe import Probe


class Held(threading.local):
    """The memory of one run."""

    bytes = 2**20


class World:
    def __init__(self, folder, monkeypatch):
        self.folder, self.now, self.studies = folder, 1000.0, 0
        self.noise, self.chance = 0, random.Random(0)
        self.launched, self.held, self.processes, self.interrupt_at = [], Held(), 0, None
        monkeypatch.setattr(time, "perf_counter", lambda: self.now)
        monkeypatch.setattr(time, "sleep", lambda _: None)
        for cpu_clock in ("process_time", "thread_time"):  # the runs share this process, and would see each other
            monkeypatch.setattr(time, cpu_clock, float)
        monkeypatch.setattr("os.fsync", lambda _: None)
        monkeypatch.setattr(machine, "LoadMeter", lambda: SimpleNamespace(busy_cores=float))
        # Nothing that a workload does in the background can be seen.
        monkeypatch.setattr("harness.worker.timing.background.python_threads", dict)
        monkeypatch.setattr("harness.worker.timing.background._children", lambda *_: [])
        monkeypatch.setattr("harness.worker.timing.background._others_running", bool)
        monkeypatch.setattr("harness.worker.timing.memory.peak_rss_bytes", lambda _: self.held.bytes)
        monkeypatch.setattr("harness.worker.timing.memory.reset_peak_rss", bool)

    def takes(self, seconds):
        return seconds * self.chance.lognormvariate(0, self.noise)

    def work(self, seconds):
        self.now += self.takes(seconds)

    def peaks(self, probe, on_gpu):
        probe.resolved(on_gpu=on_gpu, flops_per_s=1e11, bytes_per_s=1e10)
        list(probe.steps())

    def device(self):
        return Device(self)

    def study(self, workload, candidates, entry=None, interrupt_at=None, **keys):
        """`candidates` gives each one's settings, and `entry` keys for all of them. Returns the verdicts by name."""
        entries = [{"name": name, "set": settings, **(entry or {})} for name, settings in candidates.items()]
        self._begin(workload, {"candidates": entries, **keys})
        return self._measure(interrupt_at=interrupt_at)

    def resume(self, **keys):
        """The last study, with these keys changed."""
        self._keys |= keys
        return self._measure(resume=True)

    def tune(self, workload, search, budget_s=10**6, interrupt_at=None, resume=False, **keys):
        """Returns the decision. With `resume`, it is the last study's search that goes on."""
        if not resume:
            self._begin(workload, {"search": search, **keys})
        start, display = self._starter(interrupt_at), Listener(self.said)
        tuning = read_tuning(str(self._study), {}, None, "harness tune study.yaml", display)
        judged = tune.tune(tuning, self._study.with_name("result"), budget_s, display, resume=resume, start=start)
        self.result = Store(judged.folder).load()
        return judged.decision

    def _begin(self, workload, keys):
        self.studies += 1
        self._workload, self._study = workload, self.folder / f"study{self.studies}" / "study.yaml"
        self._study.parent.mkdir()
        self._study.with_name("work.py").write_text("def run(probe, **settings): ...")
        self._keys = {"workload": "work.py:run", **keys}

    def _starter(self, interrupt_at):
        self.interrupt_at = interrupt_at
        self.launched, self.said, self.processes = [], [], 0
        self._study.write_text(json.dumps(self._keys))
        return lambda launch, _: Scripted(self, launch, self._workload)

    def _measure(self, resume=False, interrupt_at=None):
        start = self._starter(interrupt_at)
        request = run.read_request(self._study, run.Narrowing())
        store = run.open_result(request.plan, run.describe(request), self._study.with_name("result"), resume)
        Session(request.plan, store, Listener(self.said), start).run()
        self.result = store.load()
        return {verdict.name: verdict for verdict in decide(self.result).candidates}

    @property
    def modes(self):
        return {group.mode: group.candidates for group in self.result.manifest.groups}

    def bare_loop(self, workload, steps, warmup=1, **settings):
        """The time of the measured steps in a bare loop, until the workload returns."""
        began = []

        def loop():
            for step in range(warmup + steps):
                if step == warmup:
                    began.append(self.now)
                yield step

        def take(*arguments):
            getattr(arguments[-1], "__array__", list)()

        workload(SimpleNamespace(steps=loop, tensor=take, token=take), **settings)
        return self.now - began[0]


class Device:
    """Does one job at a time, whoever's turn it is: a thread, a server or an accelerator."""

    def __init__(self, world):
        self.world, self.free_at = world, 0

    def submit(self, seconds):
        """Returns the time at which the job will be done."""
        self.free_at = max(self.free_at, self.world.now) + self.world.takes(seconds)
        return self.free_at

    def wait(self, job=None):
        self.world.now = max(self.world.now, self.free_at if job is None else job)


class Listener:
    def __init__(self, said):
        self.say = said.append

    def begin(self, *_):
        pass

    def expect(self, *_):
        pass

    def __call__(self, *_, **__):
        pass


class Scripted:
    def __init__(self, world, launch, workload):
        self._world, self._workload = world, workload
        world.processes += 1
        self.follow(launch)

    def follow(self, launch):
        world, workload = self._world, self._workload
        if len(world.launched) == world.interrupt_at:
            raise KeyboardInterrupt
        world.launched.append(launch.key)
        self.ending = self.step_s = self.position = None
        self._said, self._orders = queue.SimpleQueue(), queue.SimpleQueue()
        threading.Thread(target=self._run, args=(world, launch, workload), daemon=True).start()

    def _run(self, world, launch, workload):
        try:
            probe = Probe(job := dataclasses.replace(launch.job), self)
            world.work(0 if job.follows else 0.2)
            report = life.attempt(job, probe, lambda _: world.peaks if job.peaks else workload)
            self._said.put(Ending(launch, parse_report(report.to_json(), launch.key)))
        except BaseException as error:
            self._said.put(error)

    def send(self, message):
        pass

    def ask(self, message):
        self._said.put(message)
        if not (order := self._orders.get()):
            raise SystemExit
        return order

    def wait(self):
        said = self._said.get()
        if isinstance(said, BaseException):
            raise said
        if isinstance(said, Ending):
            self.ending = said
        else:
            self.step_s, self.position = said.step_s, said.position

    def go(self, until):
        self._orders.put(messages.Go(until))

    def close(self):
        if not self.ending:
            self._orders.put(None)
            self._said.get()
