"""`harness ab`."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness.cli.run import rounds_from
from harness.console import Json
from harness.errors import InputError
from harness.signals import stop_on_sigterm

Unit = StrEnum("Unit", "s ms us ns")


def _limits(entries: list[str]) -> dict[str, float]:
    limits = {}
    for entry in entries:
        name, _, value = entry.partition("=")
        try:
            limits[name.strip()] = float(value)
        except ValueError:
            raise InputError(f"--limit {entry}: is no limit; write it as --limit psnr_db=35") from None
    return limits


def ab(
    commands: Annotated[
        list[str], Argument(metavar="COMMAND", help="The baseline's, then each candidate's. Each is a line for sh.")
    ],
    time: Annotated[
        str,
        Option(metavar="REGEX", help="Take the script's own time, from this pattern's group. Several add up."),
    ] = "",
    unit: Annotated[
        Unit | None, Option(metavar="s|ms|us|ns", help="Of that time, if none is printed; by default seconds.")
    ] = None,
    output: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Compare this file, in place of what they print. {out} is an empty folder. May be repeated.",
        ),
    ] = None,
    ignore: Annotated[str, Option(metavar="REGEX", help="Leave out printed lines that match, such as dates.")] = "",
    approximate: Annotated[
        bool, Option("--approximate", help="The output may change, within limits. That is at best opt-in.")
    ] = False,
    limit: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A quality limit, such as wer=0.02. May be repeated.")
    ] = None,
    measure: Annotated[str, Option(metavar="NAME", help="Decide on this one of the measures that they print.")] = "",
    rounds: Annotated[str, Option(metavar="N|auto", help="Rounds; by default as many as it takes.")] = "",
    steps: Annotated[
        int | None, Option(metavar="N", help="Timed executions in each run; by default by their pace.")
    ] = None,
    warmup: Annotated[int | None, Option(metavar="N", help="Executions before those.")] = None,
    model: Annotated[str, Option(metavar="NAME", help="The model that the result is listed under.")] = "",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result's folder; by default a new one under artifacts/.")
    ] = None,
    save_study: Annotated[Path | None, Option(metavar="FILE", help="Also write the study that repeats it.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the latest result of these very arguments.")] = False,
    as_json: Json = False,
) -> None:
    """Measure commands against the first, compare their outputs, and decide on each. It needs no study."""
    from harness.actions.ab import Commands, of_commands
    from harness.cli.display import print_decision, progress_display

    if len(commands) < 2 or not all(map(str.strip, commands)):
        raise InputError('harness ab: needs two commands; write it as harness ab "python old.py" "python new.py"')
    if unit and not time:
        raise InputError("--unit is that of a script's own time; add --time, or remove it")
    flags = {
        "time": time,
        "unit": unit and unit.value,
        "ignore": ignore,
        "measure": measure,
        "rounds": rounds,
        "model": model,
    }
    pace = {name: count for name, count in (("steps", steps), ("warmup", warmup)) if count is not None}
    flags |= {name: str(count) for name, count in pace.items()}
    pairs = [*flags.items(), *(("output", name) for name in output or []), *(("limit", entry) for entry in limit or [])]
    words = [word for name, value in pairs if value for word in (f"--{name}", value)]
    typed = shlex.join(["harness", "ab", *words, *(["--approximate"] if approximate else []), *commands])
    workload = {"time": time, "unit": flags["unit"], "ignore": ignore, "outputs": output}
    keys = {"model": model, "measure": measure, "rounds": rounds_from(rounds), "limits": _limits(limit or [])}
    workload_keys, study_keys = ({name: value for name, value in some.items() if value} for some in (workload, keys))
    stop_on_sigterm()
    with progress_display() as progress:
        given = Commands(commands, workload_keys, approximate, study_keys | pace)
        judged = of_commands(given, typed, out, save_study, progress, resume=resume)
    print_decision(judged, as_json)
    raise typer.Exit(judged.decision.baseline_failed)
