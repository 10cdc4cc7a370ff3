"""Workloads on the scripted clock."""

import collections

import numpy as np


class Lazy:
    def __init__(self, finish, step):
        self.finish, self.step = finish, step

    def __array__(self, dtype=None, copy=None):
        self.finish()
        return np.array([self.step], float)


def pipeline(world):
    """Each step is a job on a device, and some work on the host. The settings only change when these are done."""

    def run(probe, *, job_s, host_s=0, beside=False, ahead=0, chunk=1, lazy=False, behind=False):
        device, jobs, submitted = world.device(), collections.deque(), 0
        for step in probe.steps():
            while submitted <= step + ahead:
                jobs.append(device.submit(job_s * chunk if submitted % chunk == 0 else 0))
                submitted += 1
            job = jobs.popleft()
            if not beside and not lazy and not behind:
                device.wait(job)
            world.work(host_s + 1e-5)
            if beside and not lazy and not behind:
                device.wait(job)
            probe.tensor("y", Lazy(lambda job=job: lazy and device.wait(job), step))
        if behind:
            device.wait()

    return run


def plain(world):
    """`times` gives single steps' times, by their number."""

    def run(probe, *, step_s=0.04, load_s=0, exit_s=0, times=None, growth_s=0, leak_mb=0, inputs=None, same=False):
        world.work(load_s)
        for step in probe.steps():
            if inputs and step >= inputs:
                raise IndexError("list index out of range")
            world.work((times or {}).get(str(step), step_s) + growth_s * step)
            world.held.bytes += int(leak_mb * 2**20)
            probe.token(0 if same else step)
        world.work(exit_s)

    return run


def purposes(world, variant="c"):
    return collections.Counter(key.purpose for key in world.launched if key.variant == variant)
