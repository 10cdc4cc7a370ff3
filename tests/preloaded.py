"""What `forked.py` imports once."""

import gc
import importlib
import pkgutil

import harness
import reportgen
from harness.records.base import Record

LEFT_OUT = ("__main__", "harness.quality.frames.perceptual", "harness.worker", "reportgen.starter")
LIBRARIES = "mkdocs.commands.build material.plugins.search.plugin mkdocs_gen_files.plugin plotly.offline scipy.special"

for package in (harness, reportgen):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not any(part in module.name for part in LEFT_OUT):
            importlib.import_module(module.name)
for name in LIBRARIES.split():
    importlib.import_module(name)


def build(record):
    record.model_rebuild()
    for subclass in record.__subclasses__():
        build(subclass)


build(Record)
gc.freeze()
