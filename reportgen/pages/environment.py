"""One page for each stack: its hardware and software, and how it differs from the model's other stacks."""

from collections.abc import Iterator, Mapping

from harness.present import wording
from harness.records.manifest import Machine
from reportgen.catalogue.entry import Entry
from reportgen.html import Table
from reportgen.pages.page import Page, Site

RUNTIME = {"threads": "Threads", "cpu_kernels": "CPU kernels", "cuda": "CUDA", "cudnn": "cuDNN"}


def _gpus(machine: Machine) -> str:
    if not machine.gpus:
        return "none" if machine.cpu else ""
    names = [f"{gpu.name} ({wording.size(gpu.memory_bytes)})" if gpu.memory_bytes else gpu.name for gpu in machine.gpus]
    return ", ".join(names)


def _known(facts: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in facts.items() if value}


def _sections(entry: Entry) -> dict[str, dict[str, str]]:
    manifest, environment = entry.manifest, entry.environment()
    machine = manifest.machine
    hardware = {
        "CPU": machine.cpu,
        "Cores": str(machine.cores or ""),
        "Memory": wording.size(machine.memory_bytes) if machine.memory_bytes else "",
        "GPUs": _gpus(machine),
        "GPU driver": machine.driver,
        "System": machine.system,
    }
    cases = {f"Case {case.name}": wording.settings(case.inputs) for case in manifest.all_cases}
    runtime = {RUNTIME.get(name, name): value for name, value in environment.runtime.items()}
    if runtime and entry.measured:
        runtime["Compiler cache"] = entry.measured.compiler_cache
    return {
        "Hardware": _known(hardware),
        "Workload": _known({"Workload": manifest.workload, **cases}),
        "Runtime": _known(runtime | environment.variables),
        "Software": _known(entry.software),
    }


def facts_of(entry: Entry) -> dict[str, str]:
    return {name: value for facts in _sections(entry).values() for name, value in facts.items()}


def differences(here: Mapping[str, str], there: Mapping[str, str]) -> list[list[str]]:
    names = [name for name in {**here, **there} if here.get(name) != there.get(name)]
    return [[name, here.get(name, wording.UNKNOWN), there.get(name, wording.UNKNOWN)] for name in names]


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
