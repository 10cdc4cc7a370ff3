"""Whether this machine has what a variant requires."""

import os
import subprocess
import sys

from harness.present import wording
from harness.records.manifest import Machine, Variant

FIND_PACKAGES = """
import sys
from importlib import metadata, util
for name in sys.argv[1:]:
    try:
        metadata.version(name)
    except metadata.PackageNotFoundError:
        if not (name.isidentifier() and util.find_spec(name)):
            print(name)
"""
SLACK = 0.93
"""A machine sold with 80 GiB reports a little less."""


def unmet(variant: Variant, machine: Machine) -> str:
    """Why the variant cannot run here, or nothing if it can."""
    requires = variant.requires
    gpus = max(requires.gpus, requires.cuda, bool(requires.gpu_memory_gb))
    if gpus > len(machine.gpus):
        return f"it needs {wording.count(gpus, 'CUDA GPU')}, and this machine has {len(machine.gpus) or 'none'}"
    memories = [
        ("GPU memory", requires.gpu_memory_gb, min((gpu.memory_bytes for gpu in machine.gpus), default=0)),
        ("memory", requires.memory_gb, machine.memory_bytes),
    ]
    for kind, needed_gb, present in memories:
        if needed_gb and present < needed_gb * 2**30 * SLACK:
            return f"it needs {needed_gb:g} GiB of {kind}, and this machine has {wording.size(present)}"
    if absent := _absent_packages(variant):
        return f"it needs {wording.listing(absent)}, which the interpreter lacks"
    return ""


def _absent_packages(variant: Variant) -> list[str]:
    if not variant.requires.packages:
        return []
    command = [variant.python or sys.executable, "-c", FIND_PACKAGES, *variant.requires.packages]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variant.env}, check=False)
    return done.stdout.split()
