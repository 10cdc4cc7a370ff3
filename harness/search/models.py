"""Makes the study that tunes a model from its name, and the `search` of a built-in workload."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.records.base import Settings
from harness.records.manifest import BASELINE, short_name
from harness.records.run import RunKey
from harness.runner.process.launches import Launcher
from harness.runner.process.turns import run_alone
from harness.runner.process.worker import Worker
from harness.runner.progress import Display
from harness.study.document import Document
from harness.study.plan import read_plan
from harness.study.tunable import CAUSAL, DIFFUSION
from harness.study.workload import WORKLOADS
from harness.workloads.items import read_items
from harness.workloads.prompts import read_prompts
from harness.workloads.tasks import TASKS

Keys = dict[str, Any]
SCENE = "A red fox runs through a snowy forest at dawn"
JUDGED: dict[str, Keys] = {
    "logits": {"limits": {"kl": 0.01}},
    "logits with truths": {"limits": {"scores": {"accuracy": {"max_drop": 0.01}}}, "judged_by": ["accuracy"]},
    "embedding": {"limits": {"cosine": 0.98}},
    "transcript": {"limits": {"wer": 0.05}},
    "transcript with truths": {"limits": {"wer": 0.02}},
}
"""What an approximate change is held to. An exact one is held to the defaults as well."""


def inspected(name: str, display: Display, settings: Settings, **process: Any) -> Keys:
    """What `inspection.py` finds of the machine and, if the settings name one, of a model."""
    display.begin("Looking at the model and the machine")
    given = {"model": None, "revision": None} | settings
    keys = {"workload": f"{WORKLOADS / 'inspection.py'}:generate", "settings": given, "candidates": [], **process}
    plan = read_plan(Document.of(keys, name))
    with tempfile.TemporaryDirectory() as folder:
        launch = Launcher(plan, Path(folder)).launch(RunKey(variant=BASELINE, case=plan.cases[0].name, group="look"))
        run = run_alone(launch, display, Worker).run
    if run.error.startswith("ModuleNotFoundError"):
        raise InputError(f"{settings.get('model') or name}: {run.error}; run `pip install 'perfledger[tune]'`")
    if not run.ok:
        raise InputError(f"{settings.get('model') or name}: {run.error.removeprefix('ValueError: ')}")
    found: Keys = json.loads(str(run.resolved["found"]))
    return found


def _about_inputs(found: Keys, settings: Settings, inputs: Path | None) -> Keys:
    """The study's keys that follow from what it is run on. A file is checked here, before any model loads."""
    said = f"The inputs are those of {inputs.name}." if inputs else "The inputs are samples; --inputs takes yours."
    if found["workload"] == DIFFUSION and not found["takes_prompts"]:
        if inputs:
            raise InputError(f"{inputs}: this pipeline takes no prompt; leave out --inputs")
        return {"task": "generation", "description": "The inputs are seeds."}
    if found["workload"] in (CAUSAL, DIFFUSION):
        if inputs:
            read_prompts(inputs)
        given = {"prompts": str(inputs)} if inputs else {"prompt": SCENE} if found["workload"] == DIFFUSION else {}
        said = "The input is the given prompt." if "prompt" in settings else said
        return {
            "task": "text generation" if found["workload"] == CAUSAL else "generation",
            "description": said,
            "settings": given,
        }
    if (name := str(settings["task"])) not in TASKS:
        raise InputError(f"--set task={name}: is no task; use one of {', '.join(TASKS)}")
    task = TASKS[name]
    has_truths = read_items(inputs, task.medium)[0].truth is not None if inputs else task.medium == "audio"
    with_truths = has_truths and name != "token-classification" and JUDGED.get(f"{task.output} with truths")
    keys = {
        "task": name.removesuffix("-ctc").replace("-", " "),
        "description": said,
        **(with_truths or JUDGED[task.output]),
    }
    return keys | {"settings": {"inputs": str(inputs)} if inputs else {}}


def study_of(model: str, given: Settings, inputs: Path | None, display: Display) -> tuple[Document, list[str]]:
    """With what the machine has. Its baseline is the model as its library runs it by default, on the best device."""
    name = re.sub(r"[^\w.]+", "-", short_name(model)).strip("-.").lower() or "model"
    found = inspected(name, display, {"model": model, "revision": given.get("revision")})
    settings = {"device": found["device"], **found["settings"], **given}
    try:
        keys = _about_inputs(found, settings, inputs)
    except ValueError as error:
        raise InputError(str(error)) from None
    keys["settings"] = keys.get("settings", {}) | settings
    keys["description"] = (
        f"The baseline is its library's default{', but for the given settings' if given else ''}. {keys['description']}"
    )
    return Document.of({"name": name, "workload": found["workload"], "model": model, **keys}, name), found["has"]
