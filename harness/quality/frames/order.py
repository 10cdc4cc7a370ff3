"""Names the frames that were dropped, repeated or swapped."""

from collections.abc import Sequence

from harness.records.quality import Fault


def order_faults(shown: Sequence[int], expected: int) -> list[Fault]:
    """What is wrong with a sequence of frame numbers that should have run from 0 up to `expected`."""
    faults, seen, latest = [], set(), -1
    for frame in shown:
        if frame in seen:
            faults.append(Fault(kind="repeated", frame=frame, detail=f"frame {frame} is repeated"))
        elif frame < latest:
            faults.append(Fault(kind="swapped", frame=frame, detail=f"frames {frame} and {latest} are swapped"))
        seen.add(frame)
        latest = max(latest, frame)
    gaps: list[list[int]] = []
    for frame in range(expected):
        if frame not in seen:
            if gaps and gaps[-1][1] == frame - 1:
                gaps[-1][1] = frame
            else:
                gaps.append([frame, frame])
    for first, last in gaps:
        frames = f"frame {first} is" if first == last else f"frames {first} to {last} are"
        if last == expected - 1 and len(shown) < expected:
            faults.append(Fault(kind="cut", frame=first, detail=f"{frames} cut from the end"))
        else:
            faults.append(Fault(kind="dropped", frame=first, detail=f"{frames} dropped"))
    return sorted(faults, key=lambda fault: fault.frame or 0)[:100]
