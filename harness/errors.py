"""Errors that reach the user as one line. Anything else is a bug, and keeps its traceback."""

import difflib
from collections.abc import Iterable


class JobError(Exception):
    """The job could not be done."""

    exit_code = 1


class InputError(JobError):
    """The input was wrong. The message names the file, the place and the next move."""

    exit_code = 2


def suggest(name: object, valid: Iterable[str]) -> str:
    """The next move after a name that is not among the valid ones."""
    names = list(valid)
    if nearest := difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5):
        return f"did you mean '{nearest[0]}'?"
    return f"use one of: {', '.join(names)}" if names else "there are none to choose from"
