"""Made-up spaces of 108 settings, whose true times are known."""

import itertools
import math
import random

AXES = {"a": 3, "b": 3, "c": 3, "d": 2, "e": 2}
SEARCH = {name: list(range(count)) for name, count in AXES.items()}
BASELINE = dict.fromkeys(AXES, 0)


class Space:
    """Each value changes the time by about 25%. A third of the pairs add about 12%, and each setting 1% of its own."""

    def __init__(self, seed, flat=False):
        chance = random.Random(seed)
        values = [(name, value) for name, count in AXES.items() for value in range(1, count)]
        effects = {(value,): chance.gauss(0.05, 0.25) for value in values}
        effects |= {
            pair: chance.gauss(0, 0.12) for pair in itertools.combinations(values, 2) if chance.random() < 1 / 3
        }
        self.speedups = {}
        for setting in itertools.product(*SEARCH.values()):
            has = set(zip(AXES, setting, strict=True))
            gain = sum(effect for parts, effect in effects.items() if has.issuperset(parts)) + chance.gauss(0, 0.01)
            self.speedups[setting] = math.exp(gain) if any(setting) and not flat else 1

    def speedup(self, changed):
        return self.speedups[tuple((BASELINE | changed).values())]

    def workload(self, world, noise):
        """`noise` is between processes. Steps vary as much again."""

        def run(probe, **settings):
            step_s = 0.5 / self.speedup(settings) * world.chance.lognormvariate(0, noise)
            for step in probe.steps():
                world.work(step_s * world.chance.lognormvariate(0, noise))
                probe.labels("answer", step)

        return run
