"""How newly imported runs stand to the others of their model."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from harness.analysis.identity import Listed, file_of, series_of
from harness.present import wording


def _files(runs: Sequence[Listed]) -> str:
    return wording.listing(list(dict.fromkeys(file_of(run.manifest) for run in runs)), 3)


def how_they_count(runs: Sequence[Listed], new: Collection[str]) -> Iterator[str]:
    """`new` are the ids of their results."""
    if old := [run for run in runs if run.replaced_by and {run.replaced_by.id, run.manifest.id} & set(new)]:
        yield (
            f"later runs take the place of {wording.count(len(old), 'run')} from {_files(old)}. "
            "If both are to count, import them each with its own --label"
        )
    series = series_of(runs)
    unlabelled = [run for own in series.values() for run in own if not run.manifest.label and run.manifest.id in new]
    for own in series.values():
        places = defaultdict(list)
        for run in own:
            places[run.place].append(run)
        repeats = [same for same in places.values() if len({run.manifest.id for run in same}) > 1]
        if shown := next((same for same in repeats if any(run.manifest.id in new for run in same)), None):
            doubt = "" if shown[0].manifest.label else ". If they are not, import each engine with its own --label"
            yield f"{_files(shown)} count as repeats{doubt}"
    if series.keys() - {next(iter(series), "")} and unlabelled:
        names = [f"'{name}' ({wording.count(len(own), 'run')})" for name, own in series.items()]
        yield f"the series are {wording.listing(names)}. To name one, or to join repeats, import them with --label"
