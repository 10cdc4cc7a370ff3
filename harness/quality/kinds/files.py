"""Files of a type that no other kind claims are compared byte for byte, unless they have a scorer."""

from pathlib import Path

from harness.quality.comparator import Comparator, comparator_types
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
        if candidate.outputs.files[name] != reference.outputs.files[name]:  # blobs are named for their content
            faults.append(Fault(kind="differs", detail="differs"))
        return OutputComparison(kind=self.kind, name=name, faults={} if scored and faults else {"file": faults})
