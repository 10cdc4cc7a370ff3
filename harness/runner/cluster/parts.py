"""One result, measured in parts on several machines. Each part runs the baseline too, so no ratio spans two."""

import dataclasses
import math
import shutil
from pathlib import Path
from typing import Any

from pydantic import Field

from harness.errors import InputError
from harness.records.base import Record
from harness.records.manifest import BASELINE, MANIFEST, SEQUENTIAL, Group, Machine, Measured
from harness.records.store import Store, create_store
from harness.runner import provenance, reopening
from harness.runner.progress import Display
from harness.runner.scoring.prompts import with_golden_prompts
from harness.runner.session import Session
from harness.study.plan import Plan, read_plan

CANDIDATES_IN_A_PART = 5


class Order(Record):
    """All that another machine needs to make the same plan, and which share of it each part takes."""

    study: Path
    commits: str
    narrowing: dict[str, Any]
    shares: list[list[str]]
    job_ids: dict[int, str] = Field(default_factory=dict)


def share_out(plan: Plan, parts: int | None) -> list[list[str]]:
    """A chain stays whole, since any commit may be timed against any earlier one."""
    names = [variant.name for variant in plan.variants[1:] if not variant.hypothesis]
    if plan.chain or not names:
        return [names]
    count = min(parts or math.ceil(len(names) / CANDIDATES_IN_A_PART), len(names))
    return [names[len(names) * part // count : len(names) * (part + 1) // count] for part in range(count)]


def unplaced(manifest: Measured) -> Measured:
    """Without what was found out about the machine that submits, which measures nothing."""
    variants = [variant.model_copy(update={"not_run": ""}) for variant in manifest.variants]
    groups = [Group(name=SEQUENTIAL, mode=SEQUENTIAL, candidates=[], checks="check")]
    return manifest.model_copy(
        update={"launcher": "slurm", "machine": Machine(), "variants": variants, "groups": groups}
    )


@dataclasses.dataclass(frozen=True)
class Parts:
    whole: Store

    @property
    def folder(self) -> Path:
        """It holds paths and host names, so it is hidden from git, from `harness keep` and from the site."""
        return self.whole.folder / ".parts"

    def manifest(self) -> Measured:
        manifest = self.whole.manifest()
        if not isinstance(manifest, Measured) or manifest.launcher != "slurm":
            raise self._no_jobs()
        return manifest

    def _no_jobs(self) -> InputError:
        return InputError(f"{self.whole.folder}: has no jobs; name a result of `harness run --launcher slurm`")

    def order(self) -> Order:
        if not (self.folder / "order.json").exists():
            raise self._no_jobs()
        return self.whole.read(Order, ".parts/order.json")

    def save(self, order: Order) -> None:
        self.whole.write(".parts/order.json", order)
        (self.folder / ".gitignore").write_text("*\n")

    def store(self, part: int) -> Store:
        return Store(self.folder / f"part{part + 1}")

    def finished(self, part: int) -> bool:
        store = self.store(part)
        return (store.folder / MANIFEST).exists() and store.manifest().complete

    def rounds_begun(self, part: int) -> int:
        return len({path.suffixes[-2] for path in self.store(part).folder.glob("runs/[!.]*.round*.json")})

    def measure(self, part: int, display: Display) -> None:
        """Safe to repeat: it goes on from the rounds that are stored."""
        order, store, whole = self.order(), self.store(part), self.manifest()
        plan = with_golden_prompts(read_plan(order.study, commits=order.commits)).narrowed(**order.narrowing)
        provenance.check_unchanged(whole, provenance.describe_source(plan), None, self.whole.folder, plan.folder)
        names = {BASELINE, *order.shares[part]}
        plan = dataclasses.replace(plan, variants=[variant for variant in plan.variants if variant.name in names])
        manifest = provenance.describe_measuring(plan, whole.command, prefix=f"{store.folder.name}-")
        rivals = 0 if plan.chain else sum(map(len, order.shares)) - len(order.shares[part])
        if (store.folder / MANIFEST).exists():
            provenance.check_unchanged(store.manifest(), manifest.source, manifest.machine, store.folder, plan.folder)
        else:
            create_store(manifest.model_copy(update={"rivals": rivals}), store.folder)
        Session(plan, store, display).run()

    def reopen(self, plan: Plan) -> None:
        """Each part goes on as a result of its own would. Merging moved its outputs, so it gets them back."""
        for part in range(len(self.order().shares)):
            store = self.store(part)
            if (store.folder / MANIFEST).exists():
                resumed = reopening.resumed(store, plan)
                if self.finished(part) and not resumed.complete:
                    self._forget_job(part)
                    if not store.file("outputs").exists():
                        shutil.copytree(self.whole.file("outputs"), store.file("outputs"))
                reopening.store_resumed(store, resumed)

    def _forget_job(self, part: int) -> None:
        """The job that finished a part may still be in the queue, but will measure no more."""
        order = self.order()
        job_ids = {other: job for other, job in order.job_ids.items() if other != part}
        self.save(order.model_copy(update={"job_ids": job_ids}))

    def merge(self, unfinished: dict[int, str]) -> None:
        """`unfinished` says what became of each part that is not done. Its rounds so far wait for `--resume`."""
        manifest, shares = self.manifest(), self.order().shares
        variants = {variant.name: variant for variant in manifest.variants}
        for part, ending in unfinished.items():
            variants |= {name: variants[name].model_copy(update={"not_run": ending}) for name in shares[part]}
        groups: list[Group] = []
        rounds, gives_up, ran_out = manifest.rounds, manifest.gives_up, dict(manifest.ran_out)
        finished = [self.store(part) for part in range(len(shares)) if part not in unfinished]
        for store in finished:
            measured = store.manifest()
            assert isinstance(measured, Measured)
            variants |= {
                v.name: variants[v.name].model_copy(update={"not_run": v.not_run}) for v in measured.variants[1:]
            }
            rounds, gives_up = max(rounds, measured.rounds), gives_up and measured.gives_up
            ran_out |= measured.ran_out
            if not measured.baseline.not_run:
                groups += measured.groups
            for folder in store.folder.glob("[!.]*/"):
                shutil.copytree(folder, self.whole.folder / folder.name, dirs_exist_ok=True)
        lacking = ""
        if not groups:
            groups = manifest.groups
            lacking = next((variant.not_run for variant in variants.values() if variant.not_run), "no job ran it")
        variants[BASELINE] = manifest.baseline.model_copy(update={"not_run": lacking})
        update = {"variants": list(variants.values()), "groups": groups, "machine": groups[0].machine, "complete": True}
        self.whole.save(
            manifest.model_copy(update={**update, "rounds": rounds, "gives_up": gives_up, "ran_out": ran_out})
        )
        for store in finished:
            shutil.rmtree(store.folder / "outputs", ignore_errors=True)  # the bulk, now copied
