"""Steps of a known length."""

import math
import random
import time

import numpy as np


def generate(probe, *, gain=1.0, spread=0.0, error=0.0):
    """Each run draws its own pace. Two sides' luck adds up, so `spread` is that of their ratio."""
    step_s = 0.05 / gain * random.lognormvariate(0, spread / math.sqrt(2))
    for step in probe.steps():
        time.sleep(step_s)
        probe.tensor("y", np.full(4, step + 1 + error))
