"""Single items, and counts of them, in words."""

import json
import re

from harness.analysis.quality.scores import Tally
from harness.records.quality import Item, Moment


def place(item: Item) -> str:
    return (
        f"{item.unit} {item.number}"
        + (f", at {item.at}" if item.at else "")
        + (f", line {item.line}" if item.line else "")
    )


def moment(found: Moment | None) -> str:
    """With a space before it, unless it says nothing."""
    if not found:
        return ""
    time = "" if found.at_s is None else f" at {found.at_s:,.2f} s"
    return time + (f" in {place(found.item)}" if found.item else "")


def quoted(text: str) -> str:
    """So that spaces and line ends can be seen. A number needs none."""
    return text if re.fullmatch(r"-?(\d[\d.e+-]*|nan|inf)", text) else json.dumps(text, ensure_ascii=False)


def first_difference(item: Item | None, lead: str = "The first difference is") -> str:
    """A sentence, to follow another."""
    if not item:
        return ""
    change = f": {quoted(item.expected)} became {quoted(item.got)}" if item.expected != item.got else ""
    return f". {lead} in {place(item)}{change}"


def right(tally: Tally, between: str = "→") -> str:
    return f"{tally.before:,} of {tally.items:,} {between} {tally.after:,} of {tally.items:,}"


def turned(tally: Tally) -> str:
    return f"{tally.lost:,} lost, {tally.gained:,} gained"


def change(tally: Tally) -> str:
    """The interval of the difference."""
    places = 3 if tally.items <= 5000 else 4
    low, high = (f"{bound:+.{places}f}".replace("-", "−") for bound in tally.change)
    return f"{low} to {high}"
