"""One page for each stack: its hardware and software, and how it differs from the model's other stacks."""

from collections.abc import Iterator, Mapping

from harness.present import wording
from reportgen.catalogue.entry import Entry
from reportgen.html import Table
from reportgen.pages.page import Page, Site

RUNTIME = {"threads": "Threads", "cpu_kernels": "CPU kernels", "cuda": "CUDA", "cudnn": "cuDNN"}


def _sections(entry: Entry) -> dict[str, dict[str, str]]:
    manifest, environment = entry.manifest, entry.environment()
    machine = manifest.machine
    hardware = {
        "CPU": machine.cpu,
        "Cores": str(machine.cores or ""),
        "Memory": wording.size(machine.memory_bytes) if machine.memory_bytes else "",
        "GPUs": ", ".join(
            gpu.name + f" ({wording.size(gpu.memory_bytes)})" * bool(gpu.memory_bytes) for gpu in machine.gpus
        )
        or "none" * bool(machine.cpu),
        "GPU driver": machine.driver,
        "System": machine.system,
    }
    workload = {
        "Workload": manifest.workload,
        **{f"Case {c.name}": wording.settings(c.inputs) for c in manifest.cases},
    }
    runtime = {RUNTIME.get(name, name): value for name, value in environment.runtime.items()}
    sections = {
        "Hardware": hardware,
        "Workload": workload,
        "Runtime": {**runtime, "Compiler cache": manifest.compiler_cache if runtime else "", **environment.variables},
        "Software": entry.software,
    }
    return {title: {name: value for name, value in facts.items() if value} for title, facts in sections.items()}


def facts_of(entry: Entry) -> dict[str, str]:
    return {name: value for facts in _sections(entry).values() for name, value in facts.items()}


def differences(own: Mapping[str, str], other: Mapping[str, str]) -> list[list[str]]:
    names = [name for name in {**own, **other} if own.get(name) != other.get(name)]
    return [[name, own.get(name, wording.UNKNOWN), other.get(name, wording.UNKNOWN)] for name in names]


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.measured:
        facts = {stack.id: facts_of(stack.latest) for stack in model.stacks}
        for stack in model.stacks:
            others = [
                (other, Table(["Fact", "Here", "There"], differences(facts[stack.id], facts[other.id]), "Differences"))
                for other in model.stacks[:12]
                if other is not stack
            ]
            yield site.page(
                model.environment_address(stack.id),
                "environment.md",
                "Environment",
                label=f"Environment: {model.stack_name(stack)}" if len(model.stacks) > 1 else "",
                listed=stack in model.stacks[:12],
                model=model,
                entry=stack.latest,
                sections=_sections(stack.latest),
                others=others,
            )
