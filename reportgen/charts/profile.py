"""Charts of a profile."""

from collections.abc import Collection

from harness.analysis.insights import bottlenecks
from harness.present import profiles, wording
from harness.records.profile import Layer, Profile, Timeline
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
    table = Table.of(profiles.timeline_rows(found), "Timeline")
    return Chart("Timeline.", f"How much of each moment the {found.device.upper()} was busy.", data, layout, table, 200)


def _layer_bars(name: str, marker: Json, layers: dict[int, Layer], scale: float) -> Json:
    return {
        "type": "bar",
        "name": name,
        "marker": marker,
        "x": list(layers),
        "y": [layer.seconds * scale for layer in layers.values()],
        "hovertext": [label(layer.name, 80) for layer in layers.values()],
        "hoverinfo": "text+y",
    }


def _layers_table(profile: Profile, abnormal: Collection[str]) -> Table:
    total_s = sum(layer.seconds for layer in profile.layers) or 1
    rows = []
    for layer in profile.layers:
        share, remark = f"{layer.seconds / total_s:.1%}", "abnormal" if layer.name in abnormal else ""
        rows.append([layer.name, layer.like, f"{layer.calls:,}", wording.seconds(layer.seconds), share, remark])
    return Table(["Layer", "Kind", "Calls", "Time", "Share", "Among its like"], rows, "Layers")


def layers(profile: Profile) -> Chart | None:
    if not profile.layers:
        return None
    abnormal = bottlenecks.abnormal(profile.layers)
    scale, unit = time_unit(max(layer.seconds for layer in profile.layers))
    kinds: dict[str, dict[int, Layer]] = {}
    for position, layer in enumerate(profile.layers):
        if layer.name not in abnormal:
            kinds.setdefault(layer.like, {})[position] = layer
    unusual = {position: layer for position, layer in enumerate(profile.layers) if layer.name in abnormal}
    data = [_layer_bars(label(kind, 60), {"color": colour(i)}, kinds[kind], scale) for i, kind in enumerate(kinds, 1)]
    longest = max(profile.layers, key=lambda layer: layer.seconds)
    caption = f"The longest is {longest.name}. Each is set only against others of its kind"
    if unusual:
        hatched = {"color": STATUS_MARKS["rejected"]["color"], "pattern": {"shape": "/"}}
        data.append(_layer_bars("abnormal", hatched, unusual, scale))
    caption += (
        f", and these stand out: {wording.listing(list(abnormal))}." if unusual else ", and none stands out there."
    )
    layout = {
        "barmode": "overlay",
        "xaxis": {"title": {"text": "Layer, in the model's order"}, "zeroline": False, "showgrid": False},
        "showlegend": True,
        "yaxis": {"title": {"text": f"Time ({unit})"}},
    }
    return Chart("Layers.", caption, data, layout, _layers_table(profile, abnormal), 340)


def roofline(profile: Profile) -> Chart | None:
    stages = [reading.stage for reading in bottlenecks.roofline(profile) if reading.stage.flops]
    if not profile.peaks or not stages:
        return None
    peaks = profile.peaks
    ridge = peaks.flops_per_s / peaks.bytes_per_s
    intensities = [stage.flops / stage.traffic_bytes for stage in stages]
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
        Table.of(profiles.roofline_rows(profile), "Roofline"),
        320,
    )
