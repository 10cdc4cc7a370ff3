"""Charts of a profile."""

from harness.analysis import bottlenecks, profile_rows
from harness.present import wording
from harness.records.profile import Profile, Timeline
from reportgen.charts.chart import GREY, PALETTE, STATUS_MARKS, Chart, Json, colour, label, time_unit
from reportgen.html import Table


def timeline(found: Timeline) -> Chart | None:
    if not found.busy_shares or not found.span_s:
        return None
    scale, unit = time_unit(found.span_s)
    width = found.span_s * scale / len(found.busy_shares)
    data = [
        {
            "type": "bar",
            "x0": width / 2,
            "dx": width,
            "y": found.busy_shares,
            "marker": {"color": PALETTE[0], "line": {"width": 0}},
            "hovertemplate": "%{y:.0%} busy<extra></extra>",
        }
    ]
    layout = {
        "bargap": 0,
        "xaxis": {"title": {"text": f"Time ({unit})"}},
        "yaxis": {"tickformat": ".0%", "range": [0, 1]},
    }
    table = Table.of(profile_rows.timeline_rows(found), "Timeline")
    return Chart("Timeline.", f"How much of each moment the {found.device.upper()} was busy.", data, layout, table, 200)


def layers(profile: Profile) -> Chart | None:
    if not profile.layers:
        return None
    usual, total = bottlenecks.abnormal(profile.layers), sum(layer.seconds for layer in profile.layers) or 1
    scale, unit = time_unit(max(layer.seconds for layer in profile.layers))
    styles: dict[str, Json] = {
        "usual": {"color": PALETTE[0]},
        "abnormal": {"color": STATUS_MARKS["rejected"]["color"], "pattern": {"shape": "/"}},
    }
    data = []
    for name, marker in styles.items():
        if own := [
            (at, layer) for at, layer in enumerate(profile.layers) if (layer.name in usual) == (name == "abnormal")
        ]:
            data.append(
                {
                    "type": "bar",
                    "name": name,
                    "marker": marker,
                    "x": [at for at, _ in own],
                    "y": [layer.seconds * scale for _, layer in own],
                    "hovertext": [label(layer.name, 80) for _, layer in own],
                    "hoverinfo": "text+y",
                }
            )
    ticks = range(0, len(profile.layers), -(-len(profile.layers) // 40))
    names = {
        "tickvals": list(ticks),
        "ticktext": [label(profile.layers[at].name, 24) for at in ticks],
        "tickangle": -50,
    }
    layout = {"barmode": "overlay", "xaxis": names, "yaxis": {"title": {"text": f"Time ({unit})"}}}
    rows = [
        [
            layer.name,
            layer.like,
            f"{layer.calls:,}",
            wording.seconds(layer.seconds),
            f"{layer.seconds / total:.1%}",
            "abnormal" * (layer.name in usual),
        ]
        for layer in profile.layers
    ]
    table = Table(["Layer", "Kind", "Calls", "Time", "Share", "Among its like"], rows, "Layers")
    caption = (
        f"Abnormal among their like: {wording.listing(list(usual))}."
        if usual
        else "None takes far longer than its like."
    )
    return Chart("Layers.", caption, data, layout, table, 340)


def roofline(profile: Profile) -> Chart | None:
    stages = [reading.stage for reading in bottlenecks.roofline(profile) if reading.stage.flops]
    if not profile.peaks or not stages:
        return None
    peaks = profile.peaks
    ridge, intensities = peaks.flops_per_s / peaks.bytes_per_s, [stage.flops / stage.traffic_bytes for stage in stages]
    corners = [min(ridge, *intensities) / 4, ridge, max(ridge, *intensities) * 4]
    roof = [min(corner * peaks.bytes_per_s, peaks.flops_per_s) / 1e9 for corner in corners]
    data: list[Json] = [
        {"type": "scatter", "mode": "lines", "x": corners, "y": roof, "line": {"color": GREY}, "hoverinfo": "skip"}
    ]
    data += [
        {
            "type": "scatter",
            "mode": "markers+text",
            "x": [intensity],
            "y": [stage.flops / stage.seconds / 1e9],
            "text": [label(stage.name)],
            "textposition": "bottom right",
            "marker": {"size": 11, "color": colour(index + 1)},
            "hoverinfo": "x+y+text",
            "cliponaxis": False,
        }
        for index, (stage, intensity) in enumerate(zip(stages, intensities, strict=True))
    ]
    axes = {
        axis: {"title": {"text": title}, "type": "log", "dtick": "D2", "minorloglabels": "complete"}
        for axis, title in (("xaxis", "FLOP per byte"), ("yaxis", "GFLOP/s"))
    }
    caption = (
        f"Peaks measured on this device in {peaks.dtype}: {wording.digits(peaks.flops_per_s / 1e9)} GFLOP/s and "
        f"{wording.digits(peaks.bytes_per_s / 1e9)} GB/s."
    )
    return Chart(
        "Roofline.",
        caption,
        data,
        {**axes, "showlegend": False},
        Table.of(profile_rows.roofline_rows(profile), "Roofline"),
        320,
    )
