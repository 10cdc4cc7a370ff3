"""Times and numbers, as programs print them."""

import re

import pytest

from harness.present.quality.items import first_difference
from harness.quality.kinds.texts import compare_texts
from harness.records.outputs import Text
from harness.workloads.printed import read_time


@pytest.mark.parametrize(
    ("line", "seconds", "last_digit_s", "rest"),
    [
        ("took 900.0µs", 9e-4, 1e-7, ""),
        ("took 1.3ms.", 1.3e-3, 1e-4, ""),
        ("took 12 ms", 0.012, 1e-3, ""),
        ("took 1m2.5s", 62.5, 0.1, ""),
        ("took 1 h 2 min 3 s", 3723, 1, ""),
        ("took 2.50 seconds", 2.5, 0.01, ""),
        ("took 7", 7e-3, 1e-3, ""),
        ("took 7 samples", 7e-3, 1e-3, "took  samples"),
        ("took 3.1 s, accuracy 0.91", 3.1, 0.1, "took , accuracy 0.91"),
    ],
)
def test_a_time_has_the_unit_that_is_printed(line, seconds, last_digit_s, rest):
    time = read_time(re.search(r"took ([\d.]+)", line), 1e-3)
    assert (time[:2], time.rest) == (pytest.approx((seconds, last_digit_s)), rest)


def compared(before, after, name="stdout"):
    return compare_texts(name, [Text(text=before)], [Text(text=after)], truths=False)


@pytest.mark.parametrize(
    ("before", "after", "differs"),
    [
        ("sum=0.30000000000000004", "sum=0.3", False),
        ("[1e-3, 42, -2.]", "[0.001, 42.0, -2.00001]", False),
        ("accuracy 0.91", "accuracy 0.92", True),
        ("count 100000001", "count 100000002", True),
        ("version 1.2.30", "version 1.2.3", True),
        ("x 0.0", "x nan", True),
        ("id a1.00", "id a1.0", True),
    ],
)
def test_printed_numbers_are_compared_as_numbers(before, after, differs):
    assert compared(before, after).differs == differs and compared(before, after, "transcript").differs


def test_the_first_line_that_differs_is_shown():
    first = compared("a 0.1\nloss 0.5\nc", "a 0.10\nloss 0.7\nd").first
    assert first_difference(first).endswith('line 2: "loss 0.5" became "loss 0.7"')
