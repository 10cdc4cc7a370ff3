"""After the timed rounds: compares each variant's outputs with the reference that isolates its change."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.checks import Checker
from harness.analysis.metrics import pooled
from harness.measure.journal import Journal
from harness.measure.launches import Launcher
from harness.measure.rounds import Progress, run_alone
from harness.quality.comparator import Comparators, Options
from harness.quality.extra import require_measure
from harness.quality.golden import read_golden
from harness.quality.kinds.frames import frames_of, has_frames
from harness.quality.kinds.tokens import script
from harness.quality.order import order_faults
from harness.quality.produced import Produced
from harness.records.manifest import BASELINE, Case, Group, Variant
from harness.records.outputs import Outputs
from harness.records.quality import Comparison, Fault, Preview, Quality, Reference
from harness.records.run import Run, RunKey
from harness.records.settings import effective
from harness.study.plan import Plan


@dataclass
class Version:
    """One version of a variant's outputs, and what to compare it with."""

    run: Run
    rounds: list[Run]
    """All of the variant's runs of this case."""
    produced: Produced
    against: Reference
    reference: Produced | None
    refused: str = ""
    comparisons: list[Comparison] = dataclasses.field(default_factory=list)

    @property
    def repeatable(self) -> bool:
        return _repeats(self.rounds)


def _repeats(runs: list[Run]) -> bool:
    return len({run.outputs_digest for run in runs}) == 1


def _lpips(plan: Plan) -> bool | Path:
    if isinstance(plan.study.lpips, str):
        return plan.folder / plan.study.lpips
    return plan.study.lpips or any(variant.terms.limits.get("lpips") is not None for variant in plan.variants)


class Scoring:
    def __init__(self, plan: Plan, journal: Journal, launcher: Launcher) -> None:
        self.plan, self.journal, self.launcher = plan, journal, launcher
        self._golden = read_golden(plan.folder / plan.study.golden) if plan.study.golden else None
        self._comparators = Comparators(Options(lpips=_lpips(plan)))

    def check_ready(self) -> None:
        """Says that the `measure` extra is missing after the first round, and not after the last."""
        if any(run.produced for run in self.journal.runs.values()):
            require_measure(lpips=bool(_lpips(self.plan)), then="add --resume")

    def score(self, progress: Progress) -> None:
        for group in self.journal.manifest.groups:
            for case in self.journal.manifest.cases:
                progress(doing=case.name if len(self.plan.cases) > 1 else "")
                self._score_case(group, case, progress)

    def _score_case(self, group: Group, case: Case, progress: Progress) -> None:
        versions = list(self._versions(group, case))
        self._compare(versions, progress)
        by_record = defaultdict(list)
        for version in versions:
            by_record[version.run.variant, version.against].append(version)
        for (name, _), alternatives in by_record.items():
            progress(doing=name)
            scored = [(version, self._quality(version)) for version in alternatives]
            version, quality = min(scored, key=lambda pair: self._rank(pair[1], case))
            self.journal.store.save(quality.model_copy(update={"previews": self._previews(version, quality)}))

    def _produced(self, run: RunKey) -> Produced:
        return Produced(self.journal.store.outputs(run), self.launcher.blobs)

    def _versions(self, group: Group, case: Case) -> Iterator[Version]:
        runs = defaultdict(list)
        for run in sorted(self.journal.runs.values(), key=lambda run: run.round):
            if run.ok and (run.purpose, run.group, run.case) == ("timed", group.name, case.name):
                runs[run.variant].append(run)
        baseline = self._produced(runs[BASELINE][0]) if runs[BASELINE] else None
        golden = self._golden_outputs(case, baseline)
        if baseline:
            second = runs[BASELINE][:2][-1]
            yield Version(second, runs[BASELINE], self._produced(second), "repeat", baseline if second.round else None)
        for variant in self.journal.manifest.variants:
            rounds = runs[variant.name]
            scored = _distinct(rounds) if _repeats(runs[BASELINE]) else rounds[:1]
            for run in scored:
                if self._golden and not variant.pins and (golden or variant.changes == "port"):
                    refused = self._refusal(variant, case, run)
                    yield Version(run, rounds, self._produced(run), "golden", None if refused else golden, refused)
                elif variant.name != BASELINE and baseline:
                    yield Version(run, rounds, self._produced(run), "baseline", baseline)

    def _golden_outputs(self, case: Case, baseline: Produced | None) -> Produced | None:
        if not self._golden or case.name not in self._golden.cases:
            return None
        study = self.plan.study
        return self._golden.cases[case.name].reference(
            (self.plan.folder / study.golden).parent,
            study.warmup + study.steps,
            baseline or Produced(Outputs(), self.launcher.blobs),
        )

    def _refusal(self, variant: Variant, case: Case, run: Run) -> str:
        if not self._golden or case.name not in self._golden.cases:
            return f"The golden file has no case '{case.name}'; add it, or record it with `harness golden`"
        return self._golden.cases[case.name].mismatch(
            case.inputs, effective(variant, run, case), port=variant.changes == "port", steps=len(run.steps)
        )

    def _compare(self, versions: list[Version], progress: Progress) -> None:
        """Versions that share a reference are compared together, so that it is read once."""
        references = {id(version.reference): version.reference for version in versions if version.reference}
        for reference in references.values():
            reference_problem = self._comparators.unreadable(reference)
            readable = []
            for version in [version for version in versions if version.reference is reference]:
                if problem := self._comparators.unreadable(version.produced):
                    version.reference, version.refused = None, f"Its output file {problem}"
                elif reference_problem:
                    version.reference, version.refused = None, f"The reference's output file {reference_problem}"
                else:
                    version.produced = self._with_forced_run(version, reference, progress)
                    readable.append(version)
            comparisons = self._comparators.compare(reference, [version.produced for version in readable])
            for version, found in zip(readable, comparisons, strict=True):
                version.comparisons = found

    def _with_forced_run(self, version: Version, reference: Produced, progress: Progress) -> Produced:
        run, produced = version.run, version.produced
        wanted = script(reference.outputs.tokens)
        if not wanted or not produced.outputs.tokens or script(produced.outputs.tokens) == wanted:
            return dataclasses.replace(produced, forced=produced.outputs)  # it would be fed the tokens that it chose
        progress(doing=f"{run.variant}, teacher-forced")
        key = RunKey(variant=run.variant, case=run.case, group=run.group, purpose="forced")
        forced = self.journal.add(run_alone(self.launcher.launch(key, forced=wanted), progress))
        if not forced.ok:
            return dataclasses.replace(produced, why_not_forced=f"its forced run failed ({forced.error})")
        outputs = self.journal.store.outputs(forced)
        if not version.repeatable and run.variant != BASELINE and script(outputs.tokens) == wanted:
            # The forced run happened to be a good one. A round that went wrong is still evidence.
            why = "its tokens differ from round to round, so one forced run cannot vouch for it; make it repeatable"
            return dataclasses.replace(produced, why_not_forced=why)
        return dataclasses.replace(produced, forced=outputs)

    def _quality(self, version: Version) -> Quality:
        run, faults = version.run, {}
        if run.presented:
            faults["presentation"] = _presentation_faults(version)
        if run.disagreements is not None:
            details = max((other.disagreements or [] for other in version.rounds), key=len)
            faults["ranks"] = [Fault(kind="differs", detail=detail) for detail in details]
        return Quality(
            variant=run.variant,
            case=run.case,
            group=run.group,
            reference=version.against,
            refused=version.refused,
            outputs=version.comparisons,
            lacks=self._comparators.lacking(version.reference, version.produced) if version.reference else [],
            faults=faults,
            replay=None if version.refused else self._comparators.replay(version.produced),
            repeatable=version.repeatable,
        )

    def _rank(self, quality: Quality, case: Case) -> tuple[float, ...]:
        """Lower is worse."""
        terms = self.plan.variant(quality.variant).terms
        checker = Checker(case.name, terms, self.journal.manifest.policy, gating=not case.smoke)
        checks = checker.checks(quality)
        states = [check.state for check in checks]
        frames = quality.output("frames")
        psnr_db = pooled(frames).get("psnr_db", -math.inf) if frames else 0
        tensor_error = max((check.worst or 0 for check in checks if check.metric == "tensor_error"), default=0)
        return -states.count("fail"), -states.count("missing"), psnr_db, -tensor_error

    def _previews(self, version: Version, quality: Quality) -> list[Preview]:
        produced, kinds = version.produced, self.plan.study.previews
        if not has_frames(produced) or not kinds or quality.refused:
            return []
        require_measure(then="add --resume")
        from harness.quality.previews import PreviewWriter

        writer = PreviewWriter(self.journal.store.folder, kinds, self.journal.manifest.fps)
        if version.against == "repeat":
            if self._comparators.unreadable(produced):
                return []
            return writer.alone(quality.stem, BASELINE, frames_of(produced))
        if version.reference and (frames := quality.output("frames")):
            labels = (version.against, quality.variant)
            return writer.compared(quality.stem, labels, frames_of(version.reference), frames_of(produced), frames)
        return []


def _distinct(runs: list[Run]) -> list[Run]:
    """The first run with each version of the outputs."""
    return list({run.outputs_digest: run for run in reversed(runs)}.values())


def _shown(run: Run) -> list[int]:
    return [delivery.frame for delivery in run.presented if delivery.frame is not None]


def _presentation_faults(version: Version) -> list[Fault]:
    """Dropping frames depends on timing, so every round is checked."""
    made = sum(delivery.count for delivery in version.run.produced) or max(_shown(version.run)) + 1
    return max((order_faults(_shown(run), made) for run in version.rounds), key=len)
