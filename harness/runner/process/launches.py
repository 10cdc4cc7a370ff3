"""Turns a plan's variant and case into the job, environment and folders of one run."""

import dataclasses
import json
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from harness.errors import JobError
from harness.project import project_root
from harness.records.base import slug
from harness.records.manifest import BASELINE
from harness.records.run import RunKey
from harness.runner.host import machine
from harness.runner.process import serving
from harness.runner.process.worktrees import Worktree
from harness.study.base import sealed_paths
from harness.study.plan import Plan
from harness.study.serving.keys import Endpoint
from harness.study.workload import FUNCTIONS
from harness.thresholds import THRESHOLDS
from harness.worker.inputs import MOST_INPUTS
from harness.worker.job import Job
from harness.workloads import onnx_export

CACHES = (
    "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "CUDA_CACHE_PATH", "NUMBA_CACHE_DIR",
    "VLLM_CACHE_ROOT", "SGLANG_CACHE_DIR", "SGLANG_DG_CACHE_DIR", "SGL_DG_CACHE_DIR", "DG_JIT_CACHE_DIR",
    "FLASHINFER_WORKSPACE_BASE", "TILELANG_CACHE_DIR", "CUTE_DSL_CACHE_DIR", "TVM_FFI_CACHE_DIR", "CUPY_CACHE_DIR",
    "MIOPEN_CUSTOM_CACHE_DIR", onnx_export.CACHE,
)  # fmt: skip
OPTIONAL_CACHES = ("JAX_COMPILATION_CACHE_DIR", "ORT_TENSORRT_CACHE_PATH")
"""These are off unless the user names a folder."""
THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
STORES_OUTPUTS = ("check", "forced", "control")
ONE_RANK = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
"""So that a workload written for several ranks runs unchanged as one."""
WORKER = Path(__file__).parents[2] / "worker" / "main.py"


@dataclasses.dataclass(frozen=True)
class Launch:
    """All that it takes to start one run."""

    key: RunKey
    job: Job
    python: str
    folder: Path
    compiler_cache: Path
    env: dict[str, str]
    timeout_s: float | None
    """None lets it go on for as long as it makes progress."""
    timeout_steps: int
    """Each so many steps get `timeout_s` anew."""
    watch_steps: bool = True
    """Whether to go on sampling its process tree after loading. Steps that start no process are left undisturbed."""
    memory_limit_bytes: float = math.inf

    def write_job(self, **changes: Any) -> str:
        path = Path(self.job.scratch, "job.json")
        path.write_text(json.dumps(vars(self.job) | changes), "utf-8")
        return str(path)

    def command(self, **changes: Any) -> list[str]:
        """Writes the job, and returns the command that runs it."""
        torchrun = [
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr=127.0.0.1",
            f"--nproc-per-node={self.job.ranks}",
        ]
        return [self.python, *(torchrun if self.job.ranks > 1 else []), str(WORKER), self.write_job(**changes)]


class Launcher:
    def __init__(self, plan: Plan, folder: Path, result_id: str = "") -> None:
        if os.name != "posix":
            raise JobError("measuring needs Linux or macOS; on Windows, run this command in WSL")
        self.plan, self._result_id = plan, result_id or os.urandom(8).hex()
        self.work = folder.resolve() / ".work"
        """Pins, compiler caches and each run's scratch files. It goes when no more runs can follow."""
        self.blobs = folder.resolve() / "outputs" / "blobs"

    def cache_of(self, variant: str) -> Path:
        """The compiler cache that all its runs share, unless each is to start cold."""
        return self.work / "caches" / slug(variant)

    def accuracy_length(self, *, may_end_early: bool) -> dict[str, Any]:
        """What the job of an accuracy run is told. Ranks could not agree on when to end, and marks may come late."""
        plan, study = self.plan, self.plan.study
        fixed = study.steps or plan.check_steps or study.golden or study.distributed
        fixed = fixed or any(variant.changes == "cache" for variant in plan.variants)
        if plan.screening_steps and not fixed:
            return {"steps": plan.screening_steps, "enough_s": THRESHOLDS.search.run_s if may_end_early else 0}
        return {
            "steps": max(plan.check_steps, plan.steps),
            "most_inputs": plan.warmup + study.check_steps if study.check_steps else MOST_INPUTS,
            "enough_s": THRESHOLDS.calibration.accuracy_s if may_end_early and not fixed else 0,
        }

    def _tree(self, revision: str) -> Worktree:
        plan = self.plan
        sealed = sealed_paths(plan.study) if plan.judge and plan.judge.from_base else []
        return Worktree.of(plan.folder, revision, self.work / "revisions", plan.variants[0].revision, sealed)

    def of_the_judge(self, path: Path) -> Path:
        """Where a scorer or a golden file of the checkout's is read from. With commits, that is the base."""
        plan = self.plan
        return (
            self._tree(plan.variants[0].revision).place(path.resolve()) if plan.judge and plan.judge.from_base else path
        )

    def _pins(self, key: RunKey) -> dict[str, str]:
        if key.purpose not in STORES_OUTPUTS:
            return {}
        if key.variant != BASELINE:
            return dict.fromkeys(self.plan.variant(key.variant).pins, "load")
        first = key.purpose == "check" and not key.round
        return {pin: "save" for variant in self.plan.variants for pin in variant.pins if first}

    def launch(
        self, key: RunKey, *, watch_steps: bool = True, keep_files: bool = False, loads: Sequence[int] = (), **job: Any
    ) -> Launch:
        plan, study, workload = self.plan, self.plan.study, self.plan.workload
        variant = plan.variant(key.variant)
        case = next(case for case in plan.cases if case.name == key.case)
        self.work.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix="run-", dir=self.work))
        keywords: dict[str, Any] = plan.keywords(variant, case)
        if study.capacity and key.purpose == "capacity":
            keywords[study.capacity.setting] = key.size
        elif key.purpose == "control":
            keywords |= plan.control
        if plan.endpoints:
            keywords = serving.keywords_of(plan, key, keywords, scratch, self._result_id, loads)
        elif command := plan.command_of(key.variant):
            keys = command.model_dump(exclude=set(Endpoint.model_fields))
            keywords = {**keys, "scratch": str(scratch), "settings": keywords}
        folder, file, tree = plan.folder, workload.file, None
        if variant.revision:
            tree = self._tree(variant.revision)
            folder, file = tree.place(folder), tree.place(file) if file and not workload.built_in else file
        own_folder = [file.parent] if file and not workload.built_in and not workload.module else []
        cache = scratch / "cache" if "cold" in (plan.compiler_cache, key.purpose) else self.cache_of(key.variant)
        python = variant.python or sys.executable
        # torchrun would give each rank one thread, and leave a single process all the cores.
        threads = study.threads or (max(machine.physical_cores() // variant.ranks, 1) if study.distributed else None)
        env = {
            **os.environ,
            "PATH": os.pathsep.join([str(Path(python).parent), os.environ.get("PATH", os.defpath)]),
            "PYTHONUNBUFFERED": "1",
            **{name: str(cache / name.lower()) for name in (*CACHES, *(os.environ.keys() & OPTIONAL_CACHES))},
            **dict.fromkeys(THREADS if threads else (), str(threads)),
            **(ONE_RANK if study.distributed and variant.ranks == 1 else {}),
            **variant.env,
        }
        limit_gb = study.capacity.memory_gb if study.capacity else None
        return Launch(
            key=key,
            job=Job(
                file=str(file or ""),
                module=workload.module,
                function=workload.function,
                import_path=[str(entry) for entry in dict.fromkeys([*own_folder, folder])],
                keywords=keywords,
                ranks=variant.ranks,
                scratch=str(scratch),
                progress_s=min((study.timeout_s or math.inf) / 20, 1),
                check=key.purpose in STORES_OUTPUTS,
                blobs=str(self.blobs if key.purpose in ("check", "control") or keep_files else scratch / "blobs"),
                pin_folder=str(self.work / "pins" / slug(key.case)),
                pins=self._pins(key),
                child_memory=workload.command is not None or bool(plan.endpoints),
                exits_at_once=workload.label == FUNCTIONS,
                serves=bool(plan.endpoints),
                project="" if tree else str(project_root().resolve()),
                worktree=[str(tree.top), str(tree.checkout)] if tree else [],
                **{"warmup": plan.warmup, "steps": plan.steps, **job},
            ),
            python=sys.executable if plan.endpoints else python,  # our client needs our packages
            folder=folder,
            compiler_cache=cache,
            env=env,
            timeout_s=study.timeout_s,
            timeout_steps=plan.warmup + steps if (steps := study.steps or plan.screening_steps) else 1,
            watch_steps=watch_steps or bool(limit_gb),
            memory_limit_bytes=limit_gb * 2**30 if limit_gb else math.inf,
        )

    def for_peaks(self, key: RunKey, *, on_gpu: bool) -> Launch:
        """In a variant's interpreter, with all the machine's threads."""
        launch = self.launch(key, warmup=0, steps=1, peaks=True)
        job = dataclasses.replace(launch.job, keywords={"on_gpu": on_gpu}, ranks=1)
        return dataclasses.replace(launch, job=job, env={k: v for k, v in launch.env.items() if k not in THREADS})

    def clean(self, *, finished: bool = False, keep_caches_of: Collection[str] = ()) -> None:
        folders = list(self.work.glob("run-*"))
        if finished:
            kept = set(map(self.cache_of, keep_caches_of))
            everything = [*self.work.glob("*"), *self.work.glob("caches/*")]
            folders = (
                [path for path in everything if path not in kept and path.name != "caches"] if kept else [self.work]
            )
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
