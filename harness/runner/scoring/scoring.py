"""Compares each variant's checked outputs with the reference that isolates its change, and timed ones with those."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.quality.checker import Checker
from harness.analysis.quality.limits import Limits
from harness.present import wording
from harness.quality.comparator import Comparators, Options
from harness.quality.drift import broken, drift
from harness.quality.extra import require_measure
from harness.quality.frames.order import order_faults
from harness.quality.golden import read_golden
from harness.quality.kinds.frames import has_frames
from harness.quality.kinds.sounds import sound_names
from harness.quality.kinds.tokens import script
from harness.quality.produced import Produced
from harness.quality.scorers import Scorer
from harness.records.manifest import BASELINE, Case, Variant
from harness.records.outputs import Outputs
from harness.records.quality import Fault, OutputComparison, Preview, Quality, Reference
from harness.records.run import Purpose, Run, RunKey
from harness.records.settings import effective
from harness.runner.journal import Journal
from harness.runner.process.launches import Launcher
from harness.runner.process.reports import Ending
from harness.runner.progress import Progress
from harness.runner.scoring.prompts import with_prompt
from harness.study.plan import Plan

RunForced = Callable[[RunKey, list[list[list[int]]]], Run]


@dataclass
class Version:
    """A variant's checked outputs, and what to compare them with."""

    run: Run
    produced: Produced
    against: Reference
    reference: Produced | None
    refused: str = ""
    comparisons: list[OutputComparison] = dataclasses.field(default_factory=list)


class Scoring:
    def __init__(
        self, plan: Plan, journal: Journal, launcher: Launcher, run_forced: RunForced, scorers: list[Scorer]
    ) -> None:
        self.plan, self.journal, self._blobs, self._run_forced = plan, journal, launcher.blobs, run_forced
        self._golden_file = launcher.of_the_judge(plan.folder / plan.study.golden) if plan.study.golden else Path()
        self._golden = read_golden(self._golden_file) if plan.study.golden else None
        self._comparators = Comparators(Options(plan.lpips, scorers))

    def check_ready(self) -> None:
        """Says that the `measure` extra is missing after the first run, and not after the whole accuracy run."""
        if any(run.produced or run.chunks for run in self.journal.runs.values()):
            require_measure(lpips=bool(self.plan.lpips), then="add --resume")

    def score(self, progress: Progress) -> None:
        """What has not been yet. The baseline's second run and its control come after the first scoring."""
        for case in self.journal.manifest.cases:
            versions = [version for version in self._versions(case) if self._is_new(version)]
            self._compare(versions, progress)
            for version in versions:
                quality = self._quality(version)
                stored = self._stored(version)
                previews = stored.previews if stored else self._previews(version, quality, progress)
                self.journal.add_quality(quality.model_copy(update={"previews": previews}))

    def _stored(self, version: Version) -> Quality | None:
        key = (version.run.variant, version.run.case, version.run.group, version.against)
        return next((q for q in self.journal.result.quality if (q.variant, q.case, q.group, q.reference) == key), None)

    def _is_new(self, version: Version) -> bool:
        if not (stored := self._stored(version)):
            return True
        if version.against == "control":
            return stored.control != self.journal.manifest.control
        return version.against == "repeat" and bool(version.run.round) and not stored.of_second_run

    def scored_again(self, progress: Progress) -> Iterator[Quality]:
        """From the stored outputs, with the study's present scorers and LPIPS. No workload is launched."""
        for case in self.journal.manifest.cases:
            versions = [v for v in self._versions(case) if (stored := self._stored(v)) and stored.outputs]
            self._compare(versions, progress)
            for version in versions:
                if stored := self._stored(version):
                    yield stored.model_copy(update={"outputs": _with_prompts_of(stored, version.comparisons)})

    def _runs(self, variant: str, case: str, purpose: Purpose) -> list[Run]:
        return [run for run in self.journal.result.every_run(variant, purpose) if run.ok and run.case == case]

    def becomes_reference(self, key: RunKey) -> bool:
        """A pin changes the outputs of the accuracy run, so timed runs are then held to the first of them."""
        pinned = any(run.pinned for run in self._runs(key.variant, key.case, "check"))
        return pinned and not self._runs(key.variant, key.case, "timed")

    def drift_of(self, ending: Ending, baseline: Ending | None) -> list[OutputComparison]:
        """`baseline` is the run that was made together with it."""
        run = ending.run
        if run.purpose not in ("timed", "confirm") or not run.ok:
            return []
        timed, check = _handed_in(ending), self._runs(run.variant, run.case, "check")[0]
        from_check = drift(self._produced(check), timed, self._comparators, alike=len(check.steps) == len(run.steps))
        if run.purpose == "confirm":
            if not baseline or baseline is ending or not baseline.run.ok:
                return broken(from_check)
            from_baseline = drift(_handed_in(baseline), timed, self._comparators, truths=True)
            comparable = not check.pinned and not (self._golden and self.plan.variant(run.variant).changes == "port")
            return broken(from_check) + (from_baseline if comparable else [])
        if not check.pinned:
            return from_check
        first = next(filter(self.journal.store.has_outputs, self._runs(run.variant, run.case, "timed")), None)
        return broken(from_check) or (drift(self._produced(first), timed, self._comparators) if first else [])

    def add_rounds(self) -> None:
        """What only timed runs can show. Dropping frames depends on timing, so every round is looked at."""
        for quality in (quality for quality in self.journal.result.quality if quality.reference != "control"):
            checks = self._runs(quality.variant, quality.case, "check")
            timed = self._runs(quality.variant, quality.case, "timed")
            repeatable = len({run.outputs_digest for run in checks}) == 1 and not any(run.drift for run in timed)
            faults = {}
            if presenting := [run for run in timed or checks if run.presented]:
                faults["presentation"] = max(map(_presentation_faults, presenting), key=len)
            if compared := [run.disagreements for run in checks + timed if run.disagreements is not None]:
                faults["ranks"] = [Fault(kind="differs", detail=detail) for detail in max(compared, key=len)]
            if (faults, repeatable) != (quality.faults, quality.repeatable):
                self.journal.add_quality(quality.model_copy(update={"faults": faults, "repeatable": repeatable}))

    def _produced(self, run: RunKey) -> Produced:
        return Produced(self.journal.store.outputs(run), self._blobs)

    def _versions(self, case: Case) -> Iterator[Version]:
        runs = {
            variant.name: self._runs(variant.name, case.name, "check") for variant in self.journal.manifest.variants
        }
        baseline = self._produced(runs[BASELINE][0]) if runs[BASELINE] else None
        golden = self._golden_outputs(case, baseline)
        if baseline:
            last = runs[BASELINE][-1]
            alike = [run for checks in runs.values() for run in checks if run.outputs_digest == last.outputs_digest]
            repeated = bool(last.round) or len(alike) > 1
            yield Version(last, self._produced(last), "repeat", baseline if repeated else None)
            yield from self._control(case, baseline)
        for variant in self.journal.manifest.variants:
            for run in runs[variant.name][:1]:
                if self._golden and not variant.pins and (golden or variant.changes == "port"):
                    refused = self._refusal(variant, case, run)
                    yield Version(run, self._produced(run), "golden", None if refused else golden, refused)
                elif variant.name != BASELINE and baseline:
                    yield Version(run, self._produced(run), "baseline", baseline)

    def _control(self, case: Case, baseline: Produced) -> Iterator[Version]:
        """It was fed the baseline's tokens."""
        for run in self.journal.result.every_run(BASELINE, "control"):
            if run.case == case.name and run.ok:
                outputs = self.journal.store.outputs(run)
                yield Version(run, Produced(outputs, self._blobs, forced=outputs), "control", baseline)
            elif run.case == case.name:
                yield Version(run, Produced(Outputs(), self._blobs), "control", None, run.error)

    def _golden_outputs(self, case: Case, baseline: Produced | None) -> Produced | None:
        if not self._golden or case.name not in self._golden.cases:
            return None
        return self._golden.cases[case.name].reference(
            self._golden_file.parent,
            max(
                (
                    len(run.steps)
                    for run in self.journal.runs.values()
                    if (run.purpose, run.case) == ("check", case.name)
                ),
                default=0,
            ),
            baseline or Produced(Outputs(), self._blobs),
        )

    def _refusal(self, variant: Variant, case: Case, run: Run) -> str:
        if not self._golden or case.name not in self._golden.cases:
            return f"The golden file has no case '{case.name}'; add it, or record it with `harness golden`"
        facts, steps = effective(variant, run, case), len(run.steps)
        return self._golden.cases[case.name].mismatch(case.inputs, facts, port=variant.changes == "port", steps=steps)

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
            progress(doing=f"scoring {wording.listing([version.run.variant for version in readable], 3)}")
            comparisons = self._comparators.compare(reference, [version.produced for version in readable])
            for version, found in zip(readable, comparisons, strict=True):
                version.comparisons = found

    def _with_forced_run(self, version: Version, reference: Produced, progress: Progress) -> Produced:
        run, produced = version.run, version.produced
        same = produced.outputs.tokens == reference.outputs.tokens
        wanted = [] if same or produced.forced else script(reference.outputs.tokens)
        if not wanted or not produced.outputs.tokens or script(produced.outputs.tokens) == wanted:
            return dataclasses.replace(produced, forced=produced.outputs)  # it would be fed the tokens that it chose
        key = RunKey(variant=run.variant, case=run.case, group=run.group, purpose="forced")
        if not (forced := self.journal.runs.get(key.stem)):
            progress(doing=f"{run.variant} runs again, with the reference's tokens forced")
            forced = self._run_forced(key, wanted)
        if not forced.ok:
            return dataclasses.replace(produced, why_not_forced=f"its forced run failed ({forced.error})")
        outputs = self.journal.store.outputs(forced)
        if run.variant != BASELINE and script(outputs.tokens) == wanted:
            # The forced run happened to be a good one. The run that went wrong is still evidence.
            why = "its tokens differ from run to run, so one forced run cannot vouch for it; make it repeatable"
            return dataclasses.replace(produced, why_not_forced=why)
        return dataclasses.replace(produced, forced=outputs)

    def _quality(self, version: Version) -> Quality:
        run, reference = version.run, version.reference and version.reference.outputs
        return Quality(
            variant=run.variant,
            case=run.case,
            group=run.group,
            reference=version.against,
            refused=version.refused,
            outputs=[with_prompt(comparison, self.plan, run) for comparison in version.comparisons],
            lacks=self._comparators.lacking(version.reference, version.produced) if version.reference else [],
            replay=None if version.refused else self._comparators.replay(version.produced),
            control=self.journal.manifest.control if version.against == "control" else {},
            overwritten=version.produced.outputs.overwritten[:100] if reference and not reference.overwritten else [],
            of_second_run=bool(run.round),
        )

    def _previews(self, version: Version, quality: Quality, progress: Progress) -> list[Preview]:
        produced, manifest = version.produced, self.journal.manifest
        if quality.refused or version.against == "control" or self._comparators.unreadable(produced):
            return []
        if not self.plan.study.previews or not (has_frames(produced) or sound_names(produced)):
            return []
        require_measure(then="add --resume")
        from harness.quality.previews import Side, previews

        progress(doing=f"making the previews of {quality.variant}")
        limits = Limits(manifest.variant(quality.variant).terms, manifest.policy)
        reference = (
            Side.of(version.against, version.reference) if version.reference and version.against != "repeat" else None
        )
        checks = Checker(quality.case, limits).checks(quality)
        folder, kinds = self.journal.store.folder, self.plan.study.previews
        return previews(folder, kinds, manifest.fps, quality, checks, reference, Side.of(quality.variant, produced))


def _with_prompts_of(stored: Quality, comparisons: list[OutputComparison]) -> list[OutputComparison]:
    excerpts = {(output.kind, output.name): output.excerpt for output in stored.outputs}
    return [each.model_copy(update={"excerpt": excerpts.get((each.kind, each.name))}) for each in comparisons]


def _handed_in(ending: Ending) -> Produced:
    return Produced(ending.report.outputs, Path(ending.launch.job.blobs))


def _presentation_faults(run: Run) -> list[Fault]:
    shown = [delivery.frame for delivery in run.presented if delivery.frame is not None]
    made = sum(delivery.count for delivery in run.produced) or max(shown) + 1
    return order_faults(shown, made)
