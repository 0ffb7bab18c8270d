"""Simulated series under their exact curves, and zip plots of confidence intervals."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf

from theory_reports.charts.plot import WIDE, Axis, Chart, Layer, Panel, series_colour, series_mark
from theory_reports.charts.scales import get_extremes
from theory_reports.document import Figure, Series, ZipPlot, grouped
from theory_reports.formatting import number, place

MOST_INTERVALS = 200


def figure_chart(name: str, figure: Figure) -> Chart:
    """The chart of a stored figure. Its panels share their axes."""
    simulated = list(dict.fromkeys(series.label for series in figure.series if series.mark not in ("exact", "band")))
    xs = [x for series in figure.series for x in series.x if x is not None]
    ys = [y for series in figure.series for y in [*series.y, *series.upper] if y is not None]
    x = Axis(figure.x_label, "log" if figure.log_x else "linear", include=get_extremes(xs))
    y = Axis(figure.y_label, include=get_extremes(ys))
    # Exact coverage jumps at every end of an interval, and is a blur in a narrow panel.
    width, columns = (WIDE, 1) if figure.id == "every-value" else (Panel.width, None)
    panels = []
    for title, group in grouped(figure.series, lambda series: series.panel).items():
        lone = [series.label for series in group if series.mark == "exact" and series.label not in simulated]
        back_to_front = sorted(group, key=lambda series: (series.mark != "band", series.mark == "exact"))
        layers = [_layer(series, simulated, lone) for series in back_to_front]
        panels.append(Panel(x, y, layers, title, width=width, height=440))
    return Chart(name, figure.title, figure.caption, panels, columns)


def _layer(series: Series, simulated: list[str], lone: list[str]) -> Layer:
    points = list(zip(series.x, series.y, strict=False))
    if series.mark == "band":
        upper = list(zip(series.x, series.upper, strict=False))
        return Layer("area", "band", points + upper[::-1], series.label)
    if series.label in lone:
        return Layer("curve", f"ink d{(lone.index(series.label) + 1) % 6}", points, series.label)
    if series.mark == "exact":
        return Layer("curve", "ink", points, "Theory")
    index = simulated.index(series.label)
    if series.mark == "bars":
        centres = [x for x in series.x if x is not None]
        half = 0.47 * (centres[1] - centres[0]) if len(centres) > 1 else 0.5
        bars = [(x - half, 0, x + half, y) for x, y in points if x is not None]
        return Layer("box", f"{series_colour(index)} bars", bars, series.label)
    return Layer("line" if series.mark == "line" else series_mark(index), series_colour(index), points, series.label)


def zip_chart(name: str, plots: Sequence[ZipPlot], columns: int | None = None) -> Chart:
    """A panel for each plot. The panels of one estimand share a scale."""
    caption = (
        "Intervals of the first replications, ranked by how far they are from the truth for their width. "
        "At nominal coverage, the misses begin at the dashed line."
    )
    drawn = [((plot.component, repr(plot.where.get("estimand"))), _zip_panel(plot)) for plot in plots]
    ends: dict[object, list[float]] = {}
    for estimand, panel in drawn:
        ends.setdefault(estimand, []).extend(x for y in panel.layers for shape in y.shapes for x in shape[::2] if x)
    extremes = {estimand: get_extremes(values) for estimand, values in ends.items()}
    panels = [replace(panel, x=replace(panel.x, include=extremes[estimand])) for estimand, panel in drawn]
    return Chart(name, "Zip plot of the confidence intervals", caption, panels, columns)


def _zip_panel(plot: ZipPlot) -> Panel:
    known = (ends for ends in zip(plot.low, plot.high, strict=False) if ends != (None, None))
    intervals = sorted(((-inf if a is None else a, inf if b is None else b) for a, b in known), key=_extremeness)
    count = len(intervals)
    # A few wild intervals would flatten the rest, so they run off the panel.
    reach = 4 * sorted(max(-low, high) for low, high in intervals)[count * 9 // 10] if count else inf
    covers: list[tuple[float, ...]] = []
    misses: list[tuple[float, ...]] = []
    for rank in range(count - 1, -1, -max(1, ceil(count / MOST_INTERVALS))):
        low, high = intervals[rank]
        centile = 100 * (rank + 0.5) / count
        start, end = (max(-reach, min(x, reach)) if abs(x) < inf else x for x in (low, high))
        (covers if low <= 0 <= high else misses).append((start, centile, end, centile))
    layers = [
        Layer("segment", "pale", covers, "Covers"),
        Layer("segment", "bad", misses, "Misses"),
        Layer("segment", "ink", [(0, -inf, 0, inf)]),
        Layer("rule", "ink", [(-inf, 100 * plot.level, inf, 100 * plot.level)], f"Nominal {number(100 * plot.level)}%"),
    ]
    title = ": ".join(filter(None, [plot.component, place(plot.where)]))
    return Panel(Axis("Interval − true value"), Axis("Centile", include=[0, 100]), layers, title, height=460)


def _extremeness(interval: tuple[float, float]) -> tuple[bool, float]:
    """The zip plot's sort key: whether the interval misses, then the distance of its centre in half-widths."""
    low, high = interval
    return not low <= 0 <= high, abs(low + high) / (high - low) if 0 < high - low < inf else 0
