"""The workload of `rounds.py` that compiles: a chain of small operators, which fusing makes several times as fast."""

import torch


def blend(x):
    for _ in range(8):
        x = (x * 0.9 + 0.1).clamp(-1, 1) * x.abs() + 0.05
    return x


def generate(probe, *, compile):
    function = torch.compile(blend) if compile else blend
    x = torch.rand(2**12, generator=torch.Generator().manual_seed(0))
    for step in probe.steps():
        for _ in range(200):
            y = function(x + step / 100)
        probe.tensor("y", y)
