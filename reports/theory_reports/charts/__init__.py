"""The charts of a document, by name. A result's id is the prefix of its charts' names."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from theory_reports.charts.comparison import comparison_charts
from theory_reports.charts.effects import effect_charts
from theory_reports.charts.export import SUFFIXES, encode_chart
from theory_reports.charts.figures import figure_chart, zip_chart
from theory_reports.charts.lead import build_result_lead, build_study_lead, resize_chart
from theory_reports.charts.performance import bound_charts, mean_charts, mse_charts
from theory_reports.charts.plot import Chart
from theory_reports.charts.power import power_charts
from theory_reports.document import Document, Result, Where, coordinates
from theory_reports.formatting import level, listed
from theory_reports.measures import COMPARISONS, probability
from theory_reports.overview import Overview
from theory_reports.study import Study
lazy from theory_reports.charts.journal import draw_chart


def result_charts(result: Result, each: int | None = None, power: float | None = None) -> Iterator[Chart]:
    """A result's charts, the most telling first: at most `each` of each kind. `power` is the power claimed."""
    yield from power_charts(result, power)
    yield from islice(mean_charts(result), each)
    yield from islice(effect_charts(result), each)
    yield from islice(bound_charts(result), each)
    yield from islice(mse_charts(result), each)
    yield from islice((figure_chart(f"{result.id}:{f.id}", f) for f in result.figures if f.series), each)
    if result.zip_plots:
        yield zip_chart(f"{result.id}:zip", result.zip_plots)


def document_charts(document: Document, study: Study | None = None) -> Iterator[Chart]:
    """The charts that belong to no single result. Pass `study` if the document is already indexed."""
    if document.kind in COMPARISONS:
        yield from comparison_charts(study or Study(document))
    figures = (figure_chart(figure.id, figure) for figure in document.figures if figure.series)
    # The narrow ones first, so that they share a row.
    yield from sorted(figures, key=lambda chart: len(chart.panels))


def build_lead_chart(overview: Overview) -> Chart | None:
    """Return the chart of the first screen, or None if nothing was measured."""
    document = overview.document
    if document.conclusion:
        return next(map(resize_chart, document_charts(document)), None)
    if overview.lead_entry and not overview.lead_cell and (lead := build_result_lead(overview.lead_entry.result)):
        return lead
    if overview.study and overview.study.own_cells:
        return build_study_lead(overview.study, overview.lead_cell)
    if overview.lead_entry:
        return None  # Another result's chart would not show the headline.
    results = [entry.result for entry in [*overview.problems, *overview.entries]]
    if document.kind == "verify" and not overview.problems:
        for result in results:
            for chart in mean_charts(result):
                return resize_chart(replace(chart, title=f"{result.id}: {chart.title.lower()}"))
    for result in results:
        if lead := build_result_lead(result):
            return replace(lead, title=f"{result.id}. {lead.title}") if len(results) > 1 else lead
    return None


def _index_charts(document: Document) -> dict[str, Chart]:
    overview = Overview(document)
    power = probability(document, "power")
    charts = [chart for result in document.results for chart in result_charts(result, power=power)]
    charts += document_charts(document, overview.study)
    if lead := build_lead_chart(overview):
        charts.append(replace(lead, name="finding"))
    return {chart.name: chart for chart in charts}


def chart_names(document: Document) -> list[str]:
    return list(_index_charts(document))


def _get_chart(document: Document, name: str) -> Chart:
    charts = _index_charts(document)
    if name not in charts:
        similar = [known for known in charts if known.startswith(name)] or get_close_matches(name, charts)
        advice = f" Did you mean {' or '.join(map(repr, similar[:5]))}?" if similar else ""
        raise ValueError(f"There is no chart named {name!r}.{advice}")
    return charts[name]


def export_chart(document: Document, name: str, path: str | PathLike[str]) -> None:
    """Save one chart as SVG, PDF or PNG, by the suffix of `path`. An unknown name or suffix is a ValueError."""
    file = Path(path)
    suffix = file.suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"A chart is saved as .svg, .pdf or .png, and {file.name!r} is none of them.")
    content = encode_chart(_get_chart(document, name), suffix)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def build_figure(document: Document, name: str, /, **factors: Any) -> Figure:
    """Return the chart `name` as a matplotlib Figure, for the scenarios that match `factors`.

    Each factor is one level or a list of levels. An unknown chart, factor or level is a ValueError.
    """
    for factor, levels in factors.items():
        document = _select_levels(document, factor, levels if isinstance(levels, list) else [levels])
    return draw_chart(_get_chart(document, name))


def _select_levels(document: Document, factor: str, levels: list[Any]) -> Document:
    points = [coordinates(measure.where) for result in document.results for measure in result.measures]
    known = dict.fromkeys(level(point[factor], 10) for point in points if factor in point)
    if not known:
        names = list(dict.fromkeys(name for point in points for name in point))
        raise ValueError(f"There is no factor named {factor!r}. The factors are {listed(names or ['none'], 20)}.")
    labels = [level(value, 10) for value in levels]
    if not labels or not known.keys() >= set(labels):
        raise ValueError(f"{factor}={levels!r} must list one or more of the levels {listed(list(known), 20)}.")

    def is_selected(where: Where) -> bool:
        point = coordinates(where)
        return factor not in point or level(point[factor], 10) in labels

    results = []
    for result in document.results:
        if result.measures and not any(is_selected(measure.where) for measure in result.measures):
            continue
        selection = {
            "measures": [x for x in result.measures if is_selected(x.where)],
            "assessments": result.assessments and [x for x in result.assessments if is_selected(x.measure.where)],
            "probes": [x for x in result.probes if is_selected(dict(x.point))],
            "zip_plots": [x for x in result.zip_plots if is_selected(x.where)],
            "figures": [],  # A stored figure does not record its scenarios, so it cannot be restricted to some.
        }
        results.append(result.model_copy(update=selection))
    return document.model_copy(update={"results": results})
