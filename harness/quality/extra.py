"""Frames and sound need the `measure` extra. Everything else in the harness runs without it."""

import importlib.util

from harness.errors import JobError


def require_measure(*, lpips: bool = False, then: str = "run this again") -> None:
    modules = ["av", "imageio", "numba", "PIL"]
    if lpips:
        modules += ["torch", "lpips", "safetensors"]
    if absent := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise JobError(
            f"scoring frames or sound needs {', '.join(absent)}; install perfledger with its measure extra "
            f'(pip install ".[measure]" in its folder), then {then}'
        )
