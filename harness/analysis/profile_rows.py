"""A profile as tables of text, for the terminal and the site."""

from harness.analysis import bottlenecks
from harness.present import wording
from harness.records.profile import Profile, Timeline

Rows = list[dict[str, str]]


def bottleneck_rows(profile: Profile) -> Rows:
    return [
        {
            "Bottleneck": found.what,
            "At most": wording.ratio(found.at_most) if found.share < 0.999 else "no bound",
            "Why": found.why,
        }
        for found in bottlenecks.ranked(profile)
    ]


def roofline_rows(profile: Profile) -> Rows:
    return [
        {
            "Stage": reading.stage.name,
            "Time": wording.seconds(reading.stage.seconds),
            "GFLOP/s": wording.digits(reading.stage.flops / reading.stage.seconds / 1e9),
            "GB/s": wording.digits(reading.stage.traffic_bytes / reading.stage.seconds / 1e9),
            "FLOP per byte": wording.digits(reading.stage.flops / reading.stage.traffic_bytes),
            "Of the roofline": f"{reading.attained:.0%}",
            "Bound by": reading.bound,
        }
        for reading in bottlenecks.roofline(profile)
    ]


def timeline_rows(timeline: Timeline) -> Rows:
    kernels = "kernel" if timeline.device == "gpu" else "operator"
    times = {
        "Traced span": timeline.span_s,
        f"{timeline.device.upper()} busy": timeline.busy_s,
        "Idle": timeline.idle_s,
        f"Summed time of {wording.count(timeline.launches, kernels)}": timeline.kernel_s,
        "Host time in launch calls": timeline.launch_s,
        **{
            f"Synchronization: {sync.name}, {wording.count(sync.calls, 'call')}": sync.seconds
            for sync in timeline.syncs
        },
        "Communication": timeline.communication_s or None,
        "Communication that is not overlapped": timeline.exposed_communication_s if timeline.communication_s else None,
    }
    return [
        {"Timeline": name, "Time": wording.seconds(seconds)} for name, seconds in times.items() if seconds is not None
    ]
