"""A test's rejection rate over the points tried."""

from collections.abc import Iterator
from math import inf

from theory_reports.charts.plot import Axis, Chart, Layer, Panel, axis_for, series_colour, series_mark
from theory_reports.document import Result, coordinates, grouped
from theory_reports.formatting import Z95, percent, place
from theory_reports.measures import RATE, label

_MOST_CURVES = 6


def power_charts(result: Result, power: float | None) -> Iterator[Chart]:
    """The rate against the numeric factor with most levels. Each setting of the others gets a curve, if few."""
    rates = [x for x in result.measures if x.name.startswith(RATE) and x.value is not None]
    if not rates or result.claim in ("size", "exact-size"):
        return
    levels = {name: {coordinates(x.where)[name] for x in rates} for name in coordinates(rates[0].where)}
    numbers = [name for name, x in levels.items() if len(x) > 1 and all(type(y) in (int, float) for y in x)]
    if not numbers:
        return
    along = max(numbers, key=lambda name: (len(levels[name]), name != "n"))
    others = [name for name in levels if name != along and len(levels[name]) > 1]
    rates.sort(key=lambda x: coordinates(x.where)[along])
    axis, _ = axis_for(along, list(levels[along]))
    panels = []
    for (component, name), alike in grouped(rates, lambda x: (x.component, x.name)).items():
        curves = grouped(alike, lambda x: place({factor: coordinates(x.where)[factor] for factor in others}))
        is_few, layers = len(curves) <= _MOST_CURVES, []
        if power and result.claim == "power":
            layers.append(Layer("rule", "ink", [(-inf, power, inf, power)], f"Claimed: {percent(power)}"))
        for i, (factors, curve) in enumerate((curves if is_few else {"": alike}).items()):
            points = [(coordinates(x.where)[along], x.value or 0, Z95 * (x.mcse or 0)) for x in curve]
            layers += [
                Layer("curve", series_colour(i), [point[:2] for point in points if is_few]),
                Layer("segment", series_colour(i), [(x, y - error, x, y + error) for x, y, error in points]),
                Layer(series_mark(i), series_colour(i), [point[:2] for point in points], factors),
            ]
        panels.append(Panel(axis, Axis(label(name), include=[0, 1]), layers, component or ""))
    yield Chart(f"{result.id}:power-curve", "Power curve", "With 95% Monte Carlo intervals.", panels)
