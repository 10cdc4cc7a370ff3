"""A step that is one stage of matrix products."""

import torch


def make_step(device, side):
    matrix = torch.randn(side, side, device=device, generator=torch.Generator(device).manual_seed(0)) / side**0.5
    return lambda: torch.linalg.matrix_power(matrix, 16)


def generate(probe, *, device, side):
    step = make_step(device, side)
    for _ in probe.steps():
        with probe.stage("work"):
            product = step()
        probe.tensor("corner", product[:4, :4])
