"""The data against the fitted distribution."""

import numpy as np

from theory_checks.claims.figures import build_histogram, round_values
from theory_checks.estimation.fitted import Fitted
from theory_checks.estimation.intervals import compute_interval
from theory_reports.document import Figure, Series

_MAX_BARS, _MAX_QUANTILES = 40, 200
_PLOTTED_LEVEL = 0.998


def against_the_fit(fitted: Fitted, column: str) -> list[Figure]:
    """A histogram under the fitted density, and a quantile plot."""
    if fitted.degenerate:
        return [_build_boundary_figure(fitted)]
    return [_histogram(fitted, column), _quantiles(fitted, column)]


def _build_boundary_figure(fitted: Fitted) -> Figure:
    """Plot the probability of a constant sample against the parameter, which shows what the data rule out."""
    [name] = fitted.theta
    limits = compute_interval(fitted.kind.family, name, fitted.sample, _PLOTTED_LEVEL)
    grid = np.linspace(*limits, 2 * _MAX_BARS)
    probabilities = fitted.kind.scipy.pmf(fitted.sample[0], **fitted.kind.keywords(grid)) ** len(fitted.sample)
    return Figure(
        id="likelihood",
        title="The likelihood",
        caption=f"The probability that all {len(fitted.sample):,} values are {fitted.sample[0]:g}.",
        x_label=name,
        y_label="probability of the data",
        series=[Series(label="Likelihood", mark="line", x=grid.tolist(), y=round_values(probabilities))],
    )


def _histogram(fitted: Fitted, column: str) -> Figure:
    sample, distribution = fitted.sample, fitted.kind.scipy(**fitted.keywords)
    low, high = min(sample.min(), distribution.ppf(0.001)), max(sample.max(), distribution.ppf(0.999))
    if fitted.kind.family.support.whole:
        width = np.ceil((high - low + 1) / _MAX_BARS)
        edges = steps = np.arange(low - 0.5, high + width, width)
    else:
        edges = np.linspace(low, high, min(int(2 * np.sqrt(len(sample))) + 2, _MAX_BARS))
        steps = np.linspace(low, high, 2 * _MAX_BARS)
    # Differences of the cdf work for counts too, and stay finite where the density does not.
    density = round_values(np.diff(distribution.cdf(steps)) / np.diff(steps))
    bars = build_histogram(sample, edges, "Data").model_copy(update={"x": _centres(edges)})
    return Figure(
        id="data-and-fit",
        title="The data against the fit",
        x_label=column,
        y_label="density",
        series=[bars, Series(label=f"Fitted {fitted.kind.name}", mark="exact", x=_centres(steps), y=density)],
    )


def _centres(edges: np.ndarray) -> list[float | None]:
    """Not rounded, since data may lie far from zero."""
    return ((edges[1:] + edges[:-1]) / 2).tolist()


def _quantiles(fitted: Fitted, column: str) -> Figure:
    size = len(fitted.sample)
    ranks = np.linspace(0, size - 1, min(size, _MAX_QUANTILES)).round().astype(int)
    expected = fitted.kind.scipy.ppf((ranks + 0.5) / size, **fitted.keywords).tolist()
    ends = [expected[0], expected[-1]]
    return Figure(
        id="quantiles",
        title="Quantile plot",
        caption="If the family is right, the points lie near the line.",
        x_label="quantile of the fit",
        y_label=column,
        series=[
            Series(label="Data", mark="points", x=expected, y=np.sort(fitted.sample)[ranks].tolist()),
            Series(label="Perfect fit", mark="exact", x=ends, y=ends),
        ],
    )
