"""Files of a type that no other kind claims are compared byte for byte, unless they have a scorer."""

import itertools
from pathlib import Path

from harness.quality.comparator import Comparator, comparator_types
from harness.quality.items import Places
from harness.quality.produced import Produced
from harness.records.quality import Fault, OutputComparison


def plain_files(produced: Produced) -> list[str]:
    claimed = {suffix for comparator in comparator_types() for suffix in comparator.suffixes}
    return [name for name, blobs in produced.outputs.files.items() if Path(blobs[0]).suffix not in claimed]


class Files(Comparator):
    kind = "file"

    def names(self, produced: Produced) -> list[str]:
        return plain_files(produced)

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        faults, scored = [], any(scorer.output_of(reference) == name for scorer in self.options.scorers)
        pairs = itertools.zip_longest(reference.outputs.files[name], candidate.outputs.files[name])
        places = Places(reference.outputs, f"file {name}")
        differing = places.in_order(i for i, (a, b) in enumerate(pairs) if a != b)  # blobs are named for their content
        if differing:
            faults.append(Fault(kind="differs", detail="differs"))
        return OutputComparison(
            kind=self.kind,
            name=name,
            faults={} if scored and faults else {"file": faults},
            first=places[differing[0]] if differing else None,
            differs=bool(differing),
            vacuous="" if any(path.stat().st_size for path in _paths(reference, name)) else "empty",
        )


def _paths(produced: Produced, name: str) -> list[Path]:
    return [produced.blobs / blob for blob in produced.outputs.files[name]]
