"""One run's stored outputs."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from harness.records.outputs import Outputs


@dataclass(frozen=True)
class Produced:
    outputs: Outputs
    blobs: Path
    forced: Outputs | None = None
    """What it chose in a run that was fed the reference's tokens."""
    why_not_forced: str = ""
    sound_files: dict[str, list[Path]] = field(default_factory=dict)
    """By name, for golden outputs: files that count for their sound alone."""

    def files(self, suffixes: Collection[str]) -> dict[str, list[Path]]:
        """By name, the files of these types that were given to `probe.file`, one for each call."""
        chosen = {}
        for name, blobs in self.outputs.files.items():
            if Path(blobs[0]).suffix in suffixes:
                chosen[name] = [self.blobs / blob for blob in blobs]
        return chosen
