"""The workload that `noise.py` measures: a fixed amount of arithmetic."""


def work(iterations):
    total = 0
    for number in range(iterations):
        total += number * number % 7
    return total


def generate(probe, *, iterations):
    for step in probe.steps():
        work(iterations)
        probe.token(step)
