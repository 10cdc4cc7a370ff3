"""One page for each machine: its hardware and software, what ran on it, and how it differs from the model's others."""

from collections.abc import Iterator, Mapping

from harness.present import wording
from harness.records.manifest import Machine
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.html import Cell, Links, Table
from reportgen.pages.page import Page, Site

RUNTIME = {"threads": "Threads", "cpu_kernels": "CPU kernels", "cuda": "CUDA", "cudnn": "cuDNN"}
MOST_LISTED = 12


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
    runtime = {RUNTIME.get(name, name): value for name, value in environment.runtime.items()}
    if runtime and entry.measured:
        runtime["Compiler cache"] = entry.measured.compiler_cache
    return {
        "Hardware": _known(hardware),
        "Runtime": _known(runtime | environment.variables),
        "Software": _known(entry.software),
    }


def _facts(entry: Entry) -> dict[str, str]:
    return {name: value for facts in _sections(entry).values() for name, value in facts.items()}


def differences(here: Mapping[str, str], there: Mapping[str, str]) -> list[list[str]]:
    names = [name for name in {**here, **there} if here.get(name) != there.get(name)]
    return [[name, here.get(name, wording.UNKNOWN), there.get(name, wording.UNKNOWN)] for name in names]


def _describing(entries: list[Entry]) -> Entry:
    """The latest that knows the software. A study that could not run does not, and one of servers only our client's."""
    return max(entries, key=lambda entry: (bool(entry.software), not (entry.measured and entry.measured.servers)))


def _studies(model: Model, described: Entry, to: Links) -> Table:
    rows, facts = [], _facts(described)
    for answer in model.current:
        entry, manifest = answer.entry, answer.entry.manifest
        if entry.machine_id == described.machine_id:
            own = [f"{name} {value}" for name, value in _facts(entry).items() if facts.get(name) != value]
            rows.append(
                {
                    "Study": Cell(
                        manifest.name, "not run here" if manifest.baseline.not_run else "", to(entry.address)
                    ),
                    "Workload": manifest.workload,
                    "Inputs": "; ".join(filter(None, (wording.settings(case.inputs) for case in manifest.cases))),
                    "Unlike the rest of this page": wording.listing(own, 12),
                }
            )
    return Table.of(rows, "Studies", prose=["Workload", "Inputs", "Unlike the rest of this page"])


def pages(site: Site, model: Model) -> Iterator[Page]:
    described = {machine: _describing(entries) for machine, entries in model.machines.items()}
    listed = list(described)[:MOST_LISTED]
    for machine, entry in described.items():
        address = model.environment_address(machine)
        others = []
        for other in (described[other] for other in listed if other != machine):
            rows = differences(_facts(entry), _facts(other))
            others.append((other, Table(["Fact", "Here", "There"], rows, "Differences")))
        yield site.page(
            address,
            "environment.md",
            "Environment",
            listed=machine == listed[0],
            model=model,
            entry=entry,
            sections=_sections(entry),
            studies=_studies(model, entry, site.links(address)),
            others=others,
        )
