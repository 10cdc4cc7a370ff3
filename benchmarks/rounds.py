"""What `rounds: auto` and short turns save, beside five fixed rounds and whole-step turns. It takes 25 minutes."""

import argparse
import math
import statistics
import time

import bare
from noise import competing_load

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def launches():
    changes = {f"gain {gain}": {"gain": gain} for gain in (2, 1.5, 0.7, 0.5)}
    changes |= {f"error {error}": {"gain": 2, "error": error} for error in (0.1, 0.5)}
    for rounds in ("auto", 5):
        result = bare.study("sleeper:generate", {"spread": 0.01}, changes, rounds=rounds)
        statuses = [verdict["status"] for verdict in result["candidates"]]
        print(f"two wins, two losses, two failures; rounds {rounds}: {result['runs']} launches, {statuses}", flush=True)


def compiling():
    times_s = {}
    for rounds in ("auto", 5):
        began = time.perf_counter()
        [verdict] = bare.study("compiled:generate", {"compile": False}, {"c": {"compile": True}}, rounds=rounds)[
            "candidates"
        ]
        times_s[rounds] = time.perf_counter() - began
        print(f"torch.compile, rounds {rounds}: {times_s[rounds]:.0f} s, {verdict['reasons'][0]}", flush=True)
    print(f"auto takes {times_s['auto'] / times_s[5]:.2f} of the time")


def power():
    for rounds in ("auto", 5):
        verdicts = []
        for _ in range(20):
            result = bare.study("sleeper:generate", {"spread": 0.04}, {"c": {"gain": 1.1}}, rounds=rounds, steps=2)
            verdicts += result["candidates"]
        wins = sum(verdict["status"] == "recommended" for verdict in verdicts)
        made = statistics.fmean(verdict["speedup"]["rounds"] for verdict in verdicts)
        print(f"a true 10% gain, rounds {rounds}: Recommended in {wins} of 20, in {made:.1f} rounds", flush=True)


def turns():
    # Threads that spin while they wait would make each token take seconds under this load.
    keys = {"model": SMOLLM, "rounds": 5, "steps": 2, "env": {"OMP_WAIT_POLICY": "PASSIVE"}}
    widths = {}
    with competing_load():
        for short_turns in (True, False):
            result = bare.study("transformers", {"new_tokens": 32}, {}, "--twin", short_turns=short_turns, **keys)
            speedup = result["candidates"][0]["speedup"]
            widths[short_turns] = math.log(speedup["high"] / speedup["low"]) / 2
            print(f"SmolLM2 under load, short turns {short_turns}: ±{widths[short_turns]:.1%}", flush=True)
    print(f"short turns give {widths[True] / widths[False]:.2f} of the width")


def main():
    parts = {part.__name__: part for part in (launches, compiling, power, turns)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    for name in parser.parse_args().only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
