"""After the timed rounds: compares each variant's outputs with the reference that isolates its change."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from harness.analysis.checks import Checker
from harness.analysis.metrics import pooled
from harness.errors import InputError
from harness.measure.journal import Journal
from harness.measure.launches import Launcher
from harness.measure.rounds import Progress, run_alone
from harness.quality import tokens
from harness.quality.extra import require_measure
from harness.quality.golden import Golden, read_golden
from harness.quality.order import order_faults
from harness.quality.produced import Produced
from harness.records.manifest import BASELINE, Case, Group, Variant
from harness.records.outputs import Outputs
from harness.records.quality import Fault, FrameScores, Quality, Reference, TokenScores
from harness.records.run import Run, RunKey
from harness.study.plan import Plan

if TYPE_CHECKING:
    from harness.quality.frames import Perceptual

BATCH = 16
"""Clips scored in one pass over a reference. It bounds the frames held in memory."""


@dataclass(frozen=True)
class Entry:
    """One version of a variant's outputs, and what to compare it with."""

    run: Run
    own: Produced
    against: Reference
    reference: Produced | None
    repeatable: bool
    refused: str = ""
    frames: FrameScores | None = None


class Scoring:
    def __init__(self, plan: Plan, journal: Journal, launcher: Launcher) -> None:
        self.plan, self.journal, self.launcher = plan, journal, launcher
        self._golden: Golden | None = read_golden(plan.folder / plan.study.golden) if plan.study.golden else None
        self._wants_lpips = bool(plan.study.lpips) or any(
            v.terms.limits.get("lpips") is not None for v in plan.variants
        )

    def check_ready(self) -> None:
        """Says that the `measure` extra is missing after the first round, and not after the last."""
        if any(run.produced for run in self.journal.runs.values()):
            require_measure(lpips=self._wants_lpips, then="add --resume")

    @cached_property
    def _perceptual(self) -> "Perceptual | None":
        if not self._wants_lpips:
            return None
        from harness.quality.perceptual import Lpips

        named = self.plan.study.lpips
        return Lpips(self.plan.folder / named if isinstance(named, str) else None)

    def score(self, progress: Progress) -> None:
        for group in self.journal.manifest.groups:
            for case in self.journal.manifest.cases:
                progress(doing=case.name if len(self.plan.cases) > 1 else "")
                versions: dict[tuple[str, Reference], list[Entry]] = {}
                for entry in self._with_frames(list(self._entries(group, case))):
                    versions.setdefault((entry.run.variant, entry.against), []).append(entry)
                for entries in versions.values():
                    progress(doing=entries[0].run.variant)
                    scored = [(entry, self._quality(entry, progress)) for entry in entries]
                    entry, quality = min(scored, key=lambda pair: self._rank(pair[1], case))
                    self.journal.store.save(self._with_previews(entry, quality))

    def _produced(self, run: RunKey) -> Produced:
        return Produced(self.journal.store.outputs(run), self.launcher.blobs)

    def _entries(self, group: Group, case: Case) -> Iterator[Entry]:
        runs: dict[str, list[Run]] = {name: [] for name in (BASELINE, *group.candidates)}
        for run in sorted(self.journal.runs.values(), key=lambda run: run.round):
            if run.ok and (run.purpose, run.group, run.case) == ("timed", group.name, case.name):
                runs[run.variant].append(run)
        baseline = self._produced(runs[BASELINE][0]) if runs[BASELINE] else None
        baseline_repeats = len({run.outputs_digest for run in runs[BASELINE]}) == 1
        golden = self._golden_outputs(case, baseline)
        for variant in self.journal.manifest.variants:
            if not (own := runs.get(variant.name)):
                continue
            repeatable = len({run.outputs_digest for run in own}) == 1
            distinct = {run.outputs_digest: run for run in reversed(own)} if baseline_repeats else {"": own[0]}
            if variant.name == BASELINE:
                again = own[:2][-1]
                yield Entry(again, self._produced(again), "repeat", baseline if len(own) > 1 else None, repeatable)
            for run in distinct.values():
                if self._golden and not variant.pins and (golden or variant.changes == "port"):
                    refused = self._refusal(variant, case, run)
                    yield Entry(run, self._produced(run), "golden", None if refused else golden, repeatable, refused)
                elif variant.name != BASELINE and baseline:
                    yield Entry(run, self._produced(run), "baseline", baseline, repeatable)

    def _golden_outputs(self, case: Case, baseline: Produced | None) -> Produced | None:
        """Whatever kind of output the golden file lacks is still compared with the baseline's."""
        if not self._golden or not (stored := self._golden.cases.get(case.name)):
            return None
        folder = (self.plan.folder / self.plan.study.golden).parent
        outputs = stored.load(folder, self.launcher.blobs, self.plan.study.warmup + self.plan.study.steps)
        base = baseline.outputs if baseline else Outputs()
        replaced = {name: value for name, value in outputs if value} | {"tensors": base.tensors | outputs.tensors}
        if baseline:
            covered = outputs.tensors.keys() | (
                base.files.keys() - baseline.plain_files.keys() if outputs.frames else set()
            )
            replaced["files"] = {name: blobs for name, blobs in base.files.items() if name not in covered}
        return Produced(base.model_copy(update=replaced), self.launcher.blobs)

    def _refusal(self, variant: Variant, case: Case, run: Run) -> str:
        stored = self._golden.cases.get(case.name) if self._golden else None
        if not stored:
            return f"The golden file has no case '{case.name}'; add it, or record it with `harness golden`"
        facts = {**run.defaults, **variant.settings, **case.inputs, **run.resolved}
        return stored.mismatch(case.inputs, facts, port=variant.changes == "port", steps=len(run.steps))

    def _with_frames(self, entries: list[Entry]) -> list[Entry]:
        """Entries that share a reference are scored together, so that its frames are read and analysed once."""
        waiting: dict[int, list[int]] = {}
        for index, entry in enumerate(entries):
            if entry.reference and entry.reference.has_frames and entry.own.has_frames:
                waiting.setdefault(id(entry.reference), []).append(index)
        for indexes in waiting.values():
            require_measure(lpips=self._wants_lpips, then="add --resume")
            from harness.quality.frames import score_clips

            reference = entries[indexes[0]].reference
            assert reference
            readable = []
            for index in indexes:
                if unreadable := _unreadable(entries[index].own, "Its") or _unreadable(reference, "The reference's"):
                    entries[index] = dataclasses.replace(entries[index], refused=unreadable, reference=None)
                else:
                    readable.append(index)
            for batch in (readable[start : start + BATCH] for start in range(0, len(readable), BATCH)):
                clips = [entries[index].own.frames() for index in batch]
                for index, scores in zip(batch, score_clips(reference.frames(), clips, self._perceptual), strict=True):
                    own = entries[index].own.outputs
                    window = own.window or reference.outputs.window
                    marks = {"window": window and window.frames, "resets": [mark.frames for mark in own.resets]}
                    entries[index] = dataclasses.replace(entries[index], frames=scores.model_copy(update=marks))
        return entries

    def _quality(self, entry: Entry, progress: Progress) -> Quality:
        run, own, reference = entry.run, entry.own, entry.reference
        shown = [delivery.frame for delivery in run.presented if delivery.frame is not None]
        made = sum(delivery.count for delivery in run.produced) or max(shown, default=-1) + 1
        quality = Quality(
            variant=run.variant,
            case=run.case,
            group=run.group,
            reference=entry.against,
            refused=entry.refused,
            frames=entry.frames,
            replay=own.replay(),
            presentation=self._presentation(run, made) if shown else None,
            disagreements=self._disagreements(run),
            repeatable=entry.repeatable,
        )
        if not reference:
            return quality
        files, scores = own.plain_files, own.outputs.scores
        return quality.model_copy(
            update={
                "tokens": self._tokens(entry, reference, progress)
                if own.outputs.tokens and reference.outputs.tokens
                else None,
                "tensors": own.score_tensors(reference),
                "files": {name: files[name] == blobs for name, blobs in reference.plain_files.items() if name in files},
                "scores": {name: (reference.outputs.scores.get(name, []), values) for name, values in scores.items()},
                "lacks": [kind for kind in reference.kinds() if kind not in own.kinds()],
            }
        )

    def _rounds(self, first: Run) -> list[Run]:
        return [run for run in self.journal.result.runs_of(first.variant) if run.ok and run.case == first.case]

    def _disagreements(self, first: Run) -> list[str] | None:
        return (
            None
            if first.disagreements is None
            else max((run.disagreements or [] for run in self._rounds(first)), key=len)
        )

    def _presentation(self, first: Run, made: int) -> list[Fault]:
        """Dropping frames depends on timing, so every round is checked."""
        orders = ([shown.frame for shown in run.presented if shown.frame is not None] for run in self._rounds(first))
        return max((order_faults(order, made) for order in orders), key=len)

    def _tokens(self, entry: Entry, reference: Produced, progress: Progress) -> TokenScores:
        run, free = entry.run, entry.own.outputs
        script = tokens.script(reference.outputs.tokens)
        if tokens.script(free.tokens) == script:  # forcing would feed it the very tokens that it chose
            return tokens.score_tokens(reference.outputs, free, free)
        progress(doing=f"{run.variant}, teacher-forced")
        key = RunKey(variant=run.variant, case=run.case, group=run.group, purpose="forced")
        forced = self.journal.add(run_alone(self.launcher.launch(key, forced=script), progress))
        if not forced.ok:
            return tokens.score_tokens(reference.outputs, free, None, f"its forced run failed ({forced.error})")
        outputs = self.journal.store.outputs(forced)
        scores = tokens.score_tokens(reference.outputs, free, outputs)
        if not entry.repeatable and run.variant != BASELINE and scores.forced_agreeing == scores.reference_count:
            # The forced run happened to be a good one. A round that went wrong is still evidence.
            note = "its tokens differ from round to round, so one forced run cannot vouch for it; make it repeatable"
            return tokens.score_tokens(reference.outputs, free, None, note)
        return scores

    def _rank(self, quality: Quality, case: Case) -> tuple[float, ...]:
        """Lower is worse."""
        checks = Checker(case, self.plan.variant(quality.variant).terms, self.journal.manifest.policy).checks(quality)
        psnr = pooled(quality.frames).get("psnr_db", -math.inf) if quality.frames else 0
        counts = (-sum(check.state == state for check in checks) for state in ("fail", "missing"))
        return *counts, psnr, -max((error for tensor in quality.tensors for error in tensor.errors), default=0)

    def _with_previews(self, entry: Entry, quality: Quality) -> Quality:
        if not entry.own.has_frames or quality.refused or not self.plan.study.previews:
            return quality
        from harness.quality.previews import Studio

        studio = Studio(self.journal.store.folder, self.plan.study.previews, self.journal.manifest.fps)
        if entry.against == "repeat":
            previews = [] if _unreadable(entry.own, "") else studio.alone(quality.stem, BASELINE, entry.own.frames())
        elif entry.reference and quality.frames:
            labels = (entry.against, quality.variant)
            previews = studio.compared(
                quality.stem, labels, entry.reference.frames(), entry.own.frames(), quality.frames
            )
        else:
            previews = []
        return quality.model_copy(update={"previews": previews})


def _unreadable(produced: Produced, whose: str) -> str:
    """A file that a workload wrote may be anything. That must cost its own variant, and no other."""
    try:
        for _ in produced.frames() if produced.outputs.files else ():
            pass
    except InputError as error:
        return f"{whose} output file {str(error).partition(': ')[2]}"
    return ""
