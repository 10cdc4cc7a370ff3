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


def unmet(variant: Variant, machine: Machine) -> str:
    """Why the variant cannot run here, or nothing if it can."""
    if lacking := wording.lacking(variant.requires, machine):
        return lacking
    absent = _absent_packages(variant)
    return f"it needs {wording.listing(absent)}, which the interpreter lacks" if absent else ""


def _absent_packages(variant: Variant) -> list[str]:
    if not variant.requires.packages:
        return []
    command = [variant.python or sys.executable, "-c", FIND_PACKAGES, *variant.requires.packages]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variant.env}, check=False)
    return done.stdout.split()
