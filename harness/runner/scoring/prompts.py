"""Finds a study's prompts: that of the sequence which a page shows, and that of its golden tokens."""

import dataclasses
from pathlib import Path

from harness.quality.golden import read_golden
from harness.records.quality import OutputComparison
from harness.records.run import Run
from harness.records.settings import requested
from harness.runner.provenance import scrubber
from harness.study.plan import Plan
from harness.workloads.prompts import BUILT_IN, Prompt, read_prompts
from harness.workloads.serving.texts import Texts

SHOWN = 300
"""Characters from each end."""


def _prompt(plan: Plan, run: Run, step: int) -> Prompt:
    """A workload of the user's own is known to have one only if that is a setting or an input."""
    if plan.endpoints:
        load = plan.study.load
        if any(endpoint.url for endpoint in plan.endpoints.values()):  # their prompts are tagged anew each time
            return ""
        file = str(plan.folder / load.prompts) if load.prompts else ""
        return Texts(file, load.input_tokens, load.shared_prefix_tokens, load.seed, "")[step]
    case = next(case for case in plan.cases if case.name == run.case)
    given = requested(plan.variant(run.variant), run, case)
    prompt = given.get("prompt")
    if isinstance(prompt, str) or plan.workload.label != "transformers":
        return prompt if isinstance(prompt, str) else ""
    if prompt and isinstance(prompt, list):
        return str(prompt[step % len(prompt)])
    prompts = read_prompts(plan.folder / Path(str(given.get("prompts") or BUILT_IN)))
    return prompts[step % len(prompts)]


def with_prompt(comparison: OutputComparison, plan: Plan, run: Run) -> OutputComparison:
    if not (excerpt := comparison.excerpt):
        return comparison
    prompt = _prompt(plan, run, excerpt.step)
    text = scrubber(plan)(prompt if isinstance(prompt, str) else "\n".join(str(turn["content"]) for turn in prompt))
    if len(text) > 2 * SHOWN:
        text = f"{text[:SHOWN]} … {text[-SHOWN:]}"
    return comparison.model_copy(update={"excerpt": excerpt.model_copy(update={"prompt": text})})


def with_golden_prompts(plan: Plan) -> Plan:
    """The built-in prompts may have changed since the golden tokens were recorded."""
    stated = {name for variant in plan.variants for case in plan.cases for name in plan.keywords(variant, case)}
    if plan.workload.label != "transformers" or not plan.study.golden or stated & {"prompt", "prompts"}:
        return plan
    recorded = read_golden(plan.path.parent / plan.study.golden).cases.values()
    if not (prompt := next((case.facts.get("prompt") for case in recorded), None)):
        return plan
    variants = [v.model_copy(update={"settings": {**v.settings, "prompt": prompt}}) for v in plan.variants]
    return dataclasses.replace(plan, variants=variants)
