"""`harness tune` on made-up spaces whose best setting is known, on the tests' scripted clock, beside Optuna's TPE."""

import argparse
import random
import statistics
import sys
import tempfile
from pathlib import Path

import optuna
import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from scripted import World
from spaces import BASELINE, SEARCH, Space


def tuned(space, seed, noise):
    """The decision, what its pick changes, how many settings were screened, and all the launches."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        world = World(Path(folder), patch)
        world.chance.seed(seed)
        decision = world.tune(space.workload(world, noise), SEARCH, settings=BASELINE)
    manifest = world.result.manifest
    changed = manifest.variant(decision.pick).changed if decision.pick else {}
    return decision, changed, len(manifest.search.screened), len(world.launched)


def by_optuna(space, seed, noise, trials):
    chance = random.Random(seed)

    def timing(trial):
        setting = {name: trial.suggest_categorical(name, values) for name, values in SEARCH.items()}
        return space.speedup(setting) * chance.lognormvariate(0, noise)

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(timing, trials)
    return study.best_params


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spaces", type=int, default=100)
    parser.add_argument("--flat", type=int, default=20)
    parser.add_argument("--noise", type=float, default=0.02)
    arguments = parser.parse_args()
    optuna.logging.disable_default_handler()
    ours, theirs, launches, covered = [], [], [], []
    for seed in range(1000, 1000 + arguments.spaces):
        space = Space(seed)
        decision, changed, screened, launched = tuned(space, seed, arguments.noise)
        best = max(space.speedups.values())
        ours.append(best / space.speedup(changed) - 1)
        theirs.append(best / space.speedup(by_optuna(space, seed, arguments.noise, screened)) - 1)
        launches.append(launched)
        for verdict in decision.candidates:
            if verdict.name == decision.pick:
                covered.append(verdict.speedup.low <= space.speedup(changed) <= verdict.speedup.high)
    for name, short in (("harness tune", ours), ("Optuna, with as many trials", theirs)):
        near = sum(each <= 0.03 for each in short)
        print(f"{name}: within 3% of the best in {near} of {len(short)}; {statistics.fmean(short):.1%} off on average")
    within = sum(count <= len(space.speedups) / 2 for count in launches)
    print(f"launches: median {statistics.median(launches):.0f}, most {max(launches)}; at most half in {within}")
    print(f"the pick's interval covers its true speedup in {sum(covered)} of {len(covered)}")
    wins = sum(bool(tuned(Space(seed, flat=True), seed, arguments.noise)[0].pick) for seed in range(arguments.flat))
    print(f"flat spaces with a Recommended: {wins} of {arguments.flat}")


if __name__ == "__main__":
    main()
