"""The chart on a report's first screen: one panel that shows the headline in natural units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf, sqrt
from statistics import StatisticsError, correlation, fmean
from typing import Any

from theory_reports import evidence, measures
from theory_reports.charts.effects import OUTCOMES, effect_charts
from theory_reports.charts.figures import figure_chart, zip_chart
from theory_reports.charts.plot import Axis, Chart, Layer, Panel, axis_for, series_colour, series_mark
from theory_reports.document import Measure, Result, Verdict, coordinates, grouped
from theory_reports.findings import Finding, compute_interval, get_scale, is_at
from theory_reports.formatting import Z95, place
from theory_reports.study import Cell, Study, get_measures

LEAD_WIDTH = 720
LEAD_HEIGHT = 470
MAX_SERIES = 8
MAX_INTERVALS = 60
_MAX_SCALE_RATIO = 100
"""If the estimator's sd varies by more than this factor, a bias in the target's units shows only the largest scale."""
_SIZE_LABEL = "Sample size n"


def build_result_lead(result: Result) -> Chart | None:
    """Return the chart that best shows the verdict of `result`, or None if nothing was measured."""
    chart = next(_generate_candidates(Finding(result)), None)
    return chart and resize_chart(chart)


def resize_chart(chart: Chart) -> Chart:
    """Keep the first panel of `chart`, at the size of the first screen."""
    return replace(chart, panels=[replace(chart.panels[0], width=LEAD_WIDTH, height=LEAD_HEIGHT)], columns=None)


def _generate_candidates(finding: Finding) -> Iterator[Chart]:
    result = finding.result
    if result.verdict == Verdict.ERROR:
        yield from _generate_failure_charts(result)
        return
    axis_name = _get_region_axis(result)
    figures = [figure for figure in result.figures if figure.series]
    ranges = [figure for figure in figures if figure.id.startswith("scan:") or figure.id == "every-value"]
    for figure in sorted(ranges, key=lambda figure: figure.id != f"scan:{axis_name}"):
        yield _select_panel(figure_chart(f"{result.id}:{figure.id}", figure), finding.component)
    yield from _generate_measure_charts(finding, axis_name)
    for chart in effect_charts(result):
        yield replace(chart, panels=sorted(chart.panels, key=lambda panel: panel.x.label != axis_name))
    if result.zip_plots:
        yield _select_panel(zip_chart(f"{result.id}:zip", result.zip_plots), finding.component)
    for figure in figures:
        yield _select_panel(figure_chart(f"{result.id}:{figure.id}", figure), finding.component)
    if finding.reading:
        yield _build_effect_chart(finding.reading, result.id)


def _get_region_axis(result: Result) -> str:
    """Return the coordinate along which the region excludes the most points tried, or "" if there is no region."""
    points = [coordinates(dict(probe.point)) for probe in result.probes]
    counts = {}
    for name, (low, high) in (result.region or {}).items():
        values = [point[name] for point in points if isinstance(point.get(name), int | float)]
        counts[name] = sum(not low <= value <= high for value in values)
    return max(counts, key=counts.__getitem__) if any(counts.values()) else ""


def _select_panel(chart: Chart, component: str) -> Chart:
    return replace(chart, panels=sorted(chart.panels, key=lambda panel: panel.title.partition(": ")[0] != component))


def _build_x_axis(points: list[dict[str, Any]], values: list[float], name: str) -> tuple[Axis, list[float]] | None:
    """Use the coordinate `name`, or else the one most associated with `values`. Return None if none varies."""
    columns = {key: [point.get(key) for point in points] for key in points[0]}
    varying = {key: column for key, column in columns.items() if len(set(map(str, column))) > 1}
    if not varying:
        return None
    if name not in varying:
        name = max(varying, key=lambda key: _compute_association(varying[key], values))
    return axis_for(_SIZE_LABEL if name == "n" else name, varying[name])


def _compute_association(column: Sequence[Any], values: list[float]) -> float:
    """Return the absolute rank correlation, or 0 if it is not significant at 5%."""
    _, positions = axis_for("", column)
    try:
        strength = abs(correlation(positions, values, method="ranked"))
    except StatisticsError:  # The values are constant.
        return 0
    return strength if strength * sqrt(len(values) - 1) > Z95 else 0


def _build_y_axis(name: str) -> Axis:
    label = measures.label(name)
    return Axis(f"{label} (%)" if get_scale(name) == 100 else label)


def _build_reference_layers(ideal: float | None, label: str) -> list[Layer]:
    return [] if ideal is None else [Layer("rule", "ink", [(-inf, ideal, inf, ideal)], label)]


def _scale_measure(measure: Measure) -> tuple[float, float, float]:
    """Return the value and the ends of its interval, in display units."""
    scale = get_scale(measure.name)
    low, high = compute_interval(measure)
    return scale * (measure.value or 0), scale * low, scale * high


def _generate_measure_charts(finding: Finding, axis_name: str) -> Iterator[Chart]:
    result = finding.result
    if not finding.measure or not finding.reading:
        return
    values = next(values for values in finding.candidates if finding.measure in values)
    name = finding.measure.name
    if len(values) < max(map(len, finding.candidates)) or (name == "bias" and _has_wide_scale(finding)):
        return
    x_axis = _build_x_axis([coordinates(x.where) for x in values], [x.value or 0 for x in values], axis_name)
    if not x_axis:
        return
    # A confirmation follows its search, and so supersedes it here.
    readings = evidence.readings(result)[evidence.title(finding.reading.effect)][::-1]
    outcomes = [next((x.outcome for x in readings if is_at(value, x.probe.point)), "undecided") for value in values]
    axis, positions = x_axis
    layers = _build_reference_layers(get_scale(name) * finding.ideal, "Claimed" if result.gated else "Ideal")
    for outcome, (mark, colour, label) in OUTCOMES.items():
        rows = [(positions[i], *_scale_measure(x)) for i, x in enumerate(values) if outcomes[i] == outcome]
        layers.append(Layer("segment", colour, [(x, low, x, high) for x, _, low, high in rows]))
        layers.append(Layer(mark, colour, [(x, y) for x, y, _, _ in rows], label))
    title = " of ".join(filter(None, [measures.label(name), finding.component]))
    caption = "Each mark is a point tried, with its 95% Monte Carlo interval."
    yield Chart(f"{result.id}:finding", title, caption, [Panel(axis, _build_y_axis(name), layers)])


def _has_wide_scale(finding: Finding) -> bool:
    own = [x for x in finding.result.measures if (x.component or "") == finding.component]
    sds = [x.value for x in own if x.name == "empirical-se" and x.value]
    return bool(sds) and max(sds) > _MAX_SCALE_RATIO * min(sds)


def _generate_failure_charts(result: Result) -> Iterator[Chart]:
    probes = [probe for probe in result.probes if probe.failed_share is not None]
    shares = [100 * (probe.failed_share or 0) for probe in probes]
    if not any(shares):
        return
    points = [coordinates(dict(probe.point)) for probe in probes]
    axis, positions = _build_x_axis(points, shares, "") or axis_for("", [place(probe.point) for probe in probes])
    shapes = list(zip(positions, shares, strict=True))
    layers = [
        Layer("dot", "s0", [(x, y) for x, y in shapes if not y], "No fit failed"),
        Layer("square", "bad", [(x, y) for x, y in shapes if y], "Some fits failed"),
    ]
    panel = Panel(axis, Axis("Failed fits (%)", include=[0]), layers)
    yield Chart(f"{result.id}:finding", "Failed fits", "Each mark is a point tried.", [panel])


def _build_effect_chart(reading: evidence.Reading, result_id: str) -> Chart:
    effect = reading.effect
    mark, colour, label = OUTCOMES[reading.outcome]
    low, high = evidence.ends(effect)
    start, end = evidence.allowed(effect, effect.margin or 0)
    layers = [
        Layer("box", "band", [(-inf, start, inf, end)], "Margin"),
        Layer("segment", f"{colour} bold", [(0, low, 0, high)]),
        Layer(mark, colour, [(0, effect.value)], label),
    ]
    name = evidence.get_name(effect)
    panel = Panel(Axis(categories=[place(reading.probe.point)]), Axis(effect.unit or name, include=[0]), layers)
    return Chart(f"{result_id}:finding", f"The {name}", "A pass needs the interval inside the band.", [panel])


def build_study_lead(study: Study, worst: Cell | None) -> Chart | None:
    """Return the measure of the `worst` cell's defect for each method, against the factor that affects it most."""
    name = worst.assessments[0].measure.name if worst else next(iter(study.summary_names), "")
    cells = [cell for cell in study.own_cells if get_measures([cell], name)]
    if not cells:
        return None
    focus = worst or cells[0]
    cells = [cell for cell in cells if cell.estimand == focus.estimand]
    prioritized = dict.fromkeys([focus.method, *(cell.method for cell in study.defective_cells), *study.methods])
    shown = list(prioritized)[:MAX_SERIES]
    series = grouped((cell for cell in cells if cell.method in shown), lambda cell: cell.method)
    factor = _select_factor(series[focus.method], name)
    categories = study.levels[factor] if factor else list(series)
    ideal = measures.ideal(study.document, name)
    layers = _build_reference_layers(None if ideal is None else get_scale(name) * ideal, "Ideal")
    for index, (method, own) in enumerate(series.items()):
        offset = 0.6 * ((index + 0.5) / len(series) - 0.5) if factor else 0
        positions = [categories.index(dict(cell.scenario).get(factor, method)) + offset for cell in own]
        rows = [(x, *_scale_measure(cell.measures[name])) for x, cell in zip(positions, own, strict=True)]
        colour = series_colour(index)
        if len(cells) <= MAX_INTERVALS:
            layers.append(Layer("segment", colour, [(x, low, x, high) for x, _, low, high in rows]))
        layers.append(Layer(series_mark(index), colour, [(x, y) for x, y, _, _ in rows], method))
    caption = "Each mark is a scenario"
    caption += ", with its 95% Monte Carlo interval." if len(cells) <= MAX_INTERVALS else "."
    if len(study.methods) > MAX_SERIES:
        caption += f" It shows {MAX_SERIES} of {len(study.methods):,} methods, those with a defect first."
    title = " of ".join(filter(None, [measures.label(name), focus.estimand]))
    panel = Panel(Axis(factor or "Method", categories=categories), _build_y_axis(name), layers)
    return resize_chart(Chart("finding", title, caption, [panel]))


def _select_factor(cells: list[Cell], name: str) -> str:
    """Return the factor whose levels differ most in their mean of the measure `name`, or "" if none varies."""
    spreads = {}
    for factor, _ in cells[0].factors:
        groups = grouped(cells, lambda cell: dict(cell.scenario).get(factor))  # noqa: B023
        means = [fmean(cell.measures[name].value or 0 for cell in group) for group in groups.values()]
        if len(means) > 1:
            spreads[factor] = max(means) - min(means)
    return max(spreads, key=spreads.__getitem__, default="")
