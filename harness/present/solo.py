"""Why variants ran solo, in words."""

from harness.analysis.timing.solo import SoloReason
from harness.present import wording
from harness.records.policy import Target


def why_solo(reason: SoloReason, target: Target) -> str:
    names = wording.listing(reason.names)
    match reason.cause:
        case "target":
            return f"The target is {target}."
        case "ranks":
            return "Several ranks cannot take turns."
        case "server":
            return "Servers cannot take turns."
        case "gpu":
            return f"{names} uses a GPU."
        case "presents":
            return f"{names} presents frames."
        case "background":
            return f"{names} keeps working while it waits for its turn."
        case "backlog":
            return f"{names} leaves work for after its last step."
        case "no-room":
            return f"There was not enough memory for {names} to take turns."
        case "out-of-memory":
            return f"{names} ran out of memory in company."
        case "stopwatch":
            in_turns, alone = map(wording.ratio, reason.gains)
            return f"{names} gained {in_turns} in turns, but {alone} by the stopwatch."
        case "failed-alone":
            return f"{names} failed when it ran with no waits."
        case "none-left":
            return ""
