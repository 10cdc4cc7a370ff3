"""Progress and tables for the terminal."""

import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar as Bar
from rich.table import Table
from rich.text import Text

from harness.console import print_json
from harness.present import verdicts, wording
from harness.present.documents import decision_document
from harness.present.grid import about_reference, grid_of
from harness.present.rows import acceptance_rows, interaction_row, load_rows, moved_rows
from harness.runner.progress import ProgressLog

if TYPE_CHECKING:
    from harness.actions.conclude import Judged

COLOURS = {"Recommended": "green", "Useful opt-in": "cyan", "Rejected": "red", "Deferred": "yellow"}


class ProgressBar(ProgressLog):
    """Draws at each change, and once a second: more would compete with the workload."""

    silence_s = 1

    def __init__(self, console: Console) -> None:
        super().__init__(lambda message: console.print(Text(message), soft_wrap=True))
        self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        self._live.start()
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._live.stop()

    def _show(self) -> None:
        elapsed_s = time.monotonic() - self._began
        bar = Bar(max(self._earliest - self._began, elapsed_s) if self._earliest else None, elapsed_s, width=24)
        row = Table.grid(padding=(0, 2))
        row.add_row(Text(self._title, "bold"), bar, self._times())
        doing = Text(", ".join(filter(None, (self._doing, self._detail))), "dim", no_wrap=True)
        self._live.update(Group(row, doing), refresh=True)


def progress_display() -> ProgressLog:
    console = Console(stderr=True)
    if console.is_interactive and sys.stderr.isatty():  # CI often asks for colours, and still shows only lines
        return ProgressBar(console)
    return ProgressLog(lambda line: print(line, file=sys.stderr, flush=True))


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


def print_decision(judged: "Judged", as_json: bool, **more: object) -> None:
    manifest, decision = judged.manifest, judged.decision
    if as_json:
        return print_json({"result": str(judged.folder), **decision_document(manifest, decision), **more})
    print_table(acceptance_rows(manifest, decision), f"{manifest.name} on {wording.hardware(manifest.machine)}")
    for variant, verdict in zip(manifest.candidates, decision.candidates, strict=True):
        print(f"{verdict.name}: {' '.join(verdicts.reasons(manifest, verdict) + verdicts.notes(verdict))}")
        if manifest.is_chain and not variant.twin:
            print(f"    Advice: {verdicts.advice(variant, verdict)}.")
        if verdict.kept and (line := verdicts.commit_line(manifest, verdict, decision.measure)):
            print(f"    For the commit message: {line}")
    for reference in decision.references:
        print(f"{reference.name}: {about_reference(reference)}")
    if pick := verdicts.pick(decision):
        print(pick)
    if grid := grid_of(manifest, decision):
        print()
        print_table(grid.text_rows("\n"), f"By {grid.headings[0].lower()}")
        print(*grid.notes, grid.caption, sep="\n")
    if loads := load_rows(manifest, decision):
        print()
        print_table(loads, "Each load in detail")
        print(verdicts.about_loads(manifest, decision))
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
    print(f"\nThe result is in {judged.folder}. Read summary.md there, or see its pages with `reportgen serve`.")
