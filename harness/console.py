"""How both commands meet the terminal: one JSON document or plain text, and expected errors as one line."""

import errno
import io
import json
import math
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from harness.errors import JobError

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on standard output.")]
Push = Annotated[
    bool, typer.Option("--push", help="Push the branch. If someone else pushed first, build on their work.")
]
Remote = Annotated[str, typer.Option(metavar="NAME", help="The git remote.")]


def new_app(description: str) -> typer.Typer:
    app = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )

    def version(wanted: bool) -> None:
        if wanted:
            from importlib import metadata

            print(f"perfledger {metadata.version('perfledger')}")
            raise typer.Exit

    @app.callback()
    def options(
        _: bool = typer.Option(False, "--version", callback=version, is_eager=True, help="Show the version."),
    ) -> None:
        pass

    return app


def _strict(value: object) -> object:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def print_json(document: object) -> None:
    print(json.dumps(_strict(document), indent=1, allow_nan=False, default=str))


def _as_job_error(error: OSError) -> JobError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        advice = "make room and try again; `harness run --resume` loses nothing"
    else:
        advice = "check the path and its permissions"
    message = f"{error.strerror or error}; {advice}"
    if error.filename:
        message = f"{error.filename}: {message}"
    return JobError(message)


def run_app(app: Callable[[], object]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no "→"
        sys.stdout.reconfigure(errors="replace")
    try:
        app()
    except (JobError, OSError) as error:
        if isinstance(error, OSError):
            error = _as_job_error(error)
        message = " ".join(str(error).splitlines())
        print(f"error: {message}", file=sys.stderr)
        if "--json" in sys.argv:
            print_json({"error": message})
        sys.exit(error.exit_code)
