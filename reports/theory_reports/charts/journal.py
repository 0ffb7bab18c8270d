"""A chart as a matplotlib Figure, with the colours and dash patterns of the page."""

import re
from functools import cache
from math import ceil, inf, sinh
from textwrap import fill
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.text import Text

from theory_reports.charts.plot import WIDE, Chart, Layer, Panel
from theory_reports.charts.scales import Scale
from theory_reports.charts.svg import LETTER, compute_scales, get_complete_shapes
from theory_reports.formatting import plain
from theory_reports.templating import resolve_light_style

_UNITS_PER_INCH = 192
"""A panel's size is in half pixels, at 96 pixels to the inch."""
_FONT_SIZE = 8
_TICK_AXIS_LENGTH = 450
_LEGEND_COLUMN_WIDTH = 300
_LEGEND_ROW_HEIGHT = 40
_MARKERS = {"dot": "o", "square": "s", "triangle": "^", "diamond": "D", "ring": "o", "cross": "x"}
_DEFAULT_STROKE_WIDTH = 2
_POINTS_PER_UNIT = 72 / _UNITS_PER_INCH


def draw_chart(chart: Chart) -> Figure:
    """Draw the panels in rows, under the legend. The title and the caption are left to the paper."""
    panel_width = max(panel.width for panel in chart.panels)
    panel_height = max(panel.height for panel in chart.panels)
    column_count = chart.columns or min(len(chart.panels), max(1, WIDE // panel_width))
    row_count = ceil(len(chart.panels) / column_count)
    width = column_count * panel_width
    legend_column_count = max(width // _LEGEND_COLUMN_WIDTH, 1)
    height = row_count * panel_height + _LEGEND_ROW_HEIGHT * ceil(len(chart.legend) / legend_column_count)
    figure = Figure(figsize=(width / _UNITS_PER_INCH, height / _UNITS_PER_INCH), layout="constrained")
    handles: dict[str, Artist] = {}
    for index, panel in enumerate(chart.panels, 1):
        handles |= _draw_panel(figure.add_subplot(row_count, column_count, index), panel)
    if handles:
        legend = figure.legend(
            handles.values(),
            [plain(label) for label in handles],
            loc="outside upper center",
            ncols=legend_column_count,
            frameon=False,
            fontsize=_FONT_SIZE,
        )
        for text in legend.findobj(Text):
            text.set_parse_math(False)
    return figure


def _draw_panel(axes: Axes, panel: Panel) -> dict[str, Artist]:
    """Draw `panel`, and return its legend handles by label."""
    x_scale, y_scale = compute_scales(panel)
    limits = [_configure_axis(axes, "x", x_scale), _configure_axis(axes, "y", y_scale)]
    # matplotlib's own wrapping parses mathtext regardless of parse_math.
    title = fill(plain(panel.title), panel.width // LETTER)
    axes.set_title(title, fontsize=_FONT_SIZE, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=_FONT_SIZE)
    handles = {}
    for layer in panel.layers:
        # An infinite coordinate is the edge of the panel.
        shapes = [
            [min(max(value, limits[i % 2][0]), limits[i % 2][1]) for i, value in enumerate(shape)]
            for shape in get_complete_shapes(layer)
        ]
        if shapes:
            handles[layer.label] = _draw_layer(axes, layer, shapes)
    for y, note in panel.notes:
        transform = axes.get_yaxis_transform()
        axes.text(0.01, y, plain(note), transform=transform, va="bottom", fontsize=_FONT_SIZE, parse_math=False)
    handles.pop("", None)
    return handles


def _configure_axis(axes: Axes, name: str, scale: Scale) -> tuple[float, float]:
    """Set the scale, limits, label and ticks of the axis `name`, and return its limits."""
    spec = scale.axis
    axis = axes.xaxis if name == "x" else axes.yaxis
    set_scale = axes.set_xscale if name == "x" else axes.set_yscale
    limits = scale.low, scale.high
    if spec.scale == "log":
        set_scale("log")
        limits = 10**scale.low, 10**scale.high
    elif spec.scale == "symlog":
        set_scale("asinh", linear_width=spec.linear_below)
        limits = spec.linear_below * sinh(scale.low), spec.linear_below * sinh(scale.high)
    axes.set(**{f"{name}lim": limits})
    axis.set_label_text(plain(spec.label), fontsize=_FONT_SIZE, parse_math=False)
    if spec.categories:
        axis.set_ticks(range(len(spec.categories)), [plain(x) for x in spec.categories], parse_math=False)
    elif spec.scale != "linear":  # matplotlib's own labels collide on a short logarithmic axis.
        labels = [label for _, label in scale.ticks(_TICK_AXIS_LENGTH, lambda label: LETTER * (len(label) + 2))]
        axis.set_ticks([float(label) for label in labels], labels)
        axis.minorticks_off()
    elif spec.ticks_from > -inf:
        axis.set_ticks([tick for tick in axis.get_ticklocs() if spec.ticks_from <= tick <= limits[1]])
    return limits


def _draw_layer(axes: Axes, layer: Layer, shapes: list[list[float]]) -> Artist:
    style = _get_style(layer)
    color = style["color"]
    if layer.mark in ("box", "area"):
        polygons: Any = [shapes]
        if layer.mark == "box":
            polygons = [[(x0, y0), (x1, y0), (x1, y1), (x0, y1)] for x0, y0, x1, y1 in shapes]
        patches = PolyCollection(polygons, facecolors=color, alpha=float(style.get("opacity", 1)), label=layer.label)
        return axes.add_collection(patches, autolim=False)
    stroke_width = float(style.get("stroke-width", _DEFAULT_STROKE_WIDTH))
    dashes = [float(length) / stroke_width for length in style.get("stroke-dasharray", "").split()]
    options: dict[str, Any] = {"color": color, "label": layer.label, "linewidth": stroke_width * _POINTS_PER_UNIT}
    options["linestyle"] = (0, tuple(dashes)) if dashes else "solid"
    if layer.mark in ("segment", "rule"):
        segments = [[(x0, y0), (x1, y1)] for x0, y0, x1, y1 in shapes]
        return axes.add_collection(LineCollection(segments, **options), autolim=False)
    if layer.mark in _MARKERS:
        options |= {"linestyle": "none", "marker": _MARKERS[layer.mark], "markersize": 4}
        options["fillstyle"] = "none" if layer.mark == "ring" else "full"
    [line] = axes.plot([x for x, _ in shapes], [y for _, y in shapes], **options)
    return line


def _get_style(layer: Layer) -> dict[str, str]:
    """Return the CSS declarations that apply to `layer`."""
    classes = {layer.mark, *layer.colour.split()}
    style: dict[str, str] = {}
    for selector, declarations in _parse_rules():
        if selector <= classes:
            style |= declarations
    return style


@cache
def _parse_rules() -> list[tuple[set[str], dict[str, str]]]:
    """Return the classes and the declarations of each rule in chart.css, in order of specificity."""
    rules = []
    for selectors, body in re.findall(r"([^{}]+)\{([^}]*)\}", resolve_light_style()):
        declarations = dict(re.findall(r"([\w-]+): *([^;]+);", body))
        rules += [(set(x.split(".")), declarations) for x in re.findall(r"\.plot \.([\w.]+)", selectors)]
    return sorted(rules, key=lambda rule: len(rule[0]))
