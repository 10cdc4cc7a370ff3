"""Progress and tables for the terminal."""

import sys
import time
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from harness.actions.conclude import Judged
from harness.console import print_json
from harness.present import verdicts, wording
from harness.present.documents import decision_document
from harness.present.rows import acceptance_rows, interaction_row, moved_rows

COLOURS = {"Recommended": "green", "Useful opt-in": "cyan", "Rejected": "red", "Deferred": "yellow"}


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


class ProgressDisplay:
    """Draws only when told to, and at most once a second: a refreshing thread would compete with the workload."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._began, self._drawn = time.monotonic(), 0.0
        self._title = self._doing = ""
        self._runs_done = self._runs = self._runs_left = 0
        self._share = 0.0

    def __enter__(self) -> "ProgressDisplay":
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def begin(self, title: str, runs: int, runs_left: int) -> None:
        self._runs_done += self._runs
        self._title, self._doing, self._runs, self._runs_left, self._share = title, "", runs, runs_left, 0.0
        if not self._console.is_terminal:
            self.say(f"{title} ({self._times()})")
        self._drawn = 0.0
        self()

    def __call__(self, share: float | None = None, doing: str = "") -> None:
        self._share, self._doing = self._share if share is None else share, doing or self._doing
        if self._console.is_terminal and time.monotonic() - self._drawn >= 1:
            self._drawn = time.monotonic()
            row = Table.grid(padding=(0, 2))
            bar = ProgressBar(
                self._runs_done + self._runs_left or 1, self._runs_done + self._runs * self._share, width=24
            )
            row.add_row(Text(self._title, "bold"), bar, self._times(), Text(self._doing, "dim", no_wrap=True))
            self._live.update(row, refresh=True)

    def say(self, message: str) -> None:
        self._console.print(Text(message), soft_wrap=True)

    def _times(self) -> str:
        elapsed_s, done = time.monotonic() - self._began, self._runs * self._share
        if not self._runs_left or not self._runs_done + done:
            return f"{_clock(elapsed_s)} elapsed"
        left_s = elapsed_s / (self._runs_done + done) * (self._runs_left - done)
        return f"{_clock(elapsed_s)} elapsed, about {_clock(left_s)} remaining"


def print_table(rows: Sequence[dict[str, str]], title: str = "") -> None:
    table = Table(
        box=box.SIMPLE_HEAD, title=Text(title, "bold") if title else None, title_justify="left", pad_edge=False
    )
    for heading in rows[0]:
        table.add_column(Text(heading), overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell, COLOURS.get(cell, "")) for cell in row.values()))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_decision(judged: Judged, as_json: bool, **more: object) -> None:
    manifest, decision = judged.manifest, judged.decision
    if as_json:
        return print_json({"result": str(judged.folder), **decision_document(manifest, decision), **more})
    print_table(acceptance_rows(manifest, decision), f"{manifest.name} on {wording.hardware(manifest.machine)}")
    for variant, verdict in zip(manifest.candidates, decision.candidates, strict=True):
        print(f"{verdict.name}: {' '.join(verdicts.reasons(manifest, verdict) + verdicts.notes(verdict))}")
        if manifest.is_chain:
            print(f"    Advice: {verdicts.advice(variant, verdict)}.")
        if verdict.kept and (line := verdicts.commit_line(manifest, verdict, decision.measure)):
            print(f"    For the commit message: {line}")
    if moved := moved_rows(decision.candidates):
        print()
        print_table(moved, "What moved")
    if decision.interactions:
        print()
        print_table([interaction_row(interaction) for interaction in decision.interactions], "Interactions")
    if stop := verdicts.stop_advice(decision):
        print(stop)
    for warning in verdicts.all_warnings(decision):
        print(f"warning: {warning}")
    if manifest.source.dirty:
        print("warning: The repository had uncommitted changes. Commit them before a run that you will publish.")
    print(f"\nThe result is in {judged.folder}. Read summary.md there, or see its pages with `mkdocs serve`.")
