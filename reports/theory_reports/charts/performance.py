"""An estimator's performance over the points tried: against the Cramér–Rao bound, and by source of error."""

from collections.abc import Iterator
from math import hypot, inf, sqrt

from theory_reports.charts.plot import WIDE, Axis, Chart, Layer, Panel, axis_for
from theory_reports.document import Measure, Result, grouped
from theory_reports.formatting import Z95
from theory_reports.measures import sample_size

AtPoint = dict[str, Measure]


def mean_charts(result: Result) -> Iterator[Chart]:
    """The estimator's mean as a multiple of the true value, with the exact curve if a theorem gives one."""
    caption = "With 95% Monte Carlo intervals. An unbiased estimator would lie on the dashed line."
    parts = list(_with_spread(result, "mean-ratio", "exact-mean-ratio"))
    for suffix, points in [part for part in parts if "exact-mean-ratio" in part[1][0]] or parts:
        x, sizes = axis_for("Sample size n", [sample_size(point["mean-ratio"]) for point in points])
        placed = list(zip(sizes, points, strict=True))
        means = [(n, _value(p, "mean-ratio"), Z95 * (p["mean-ratio"].mcse or 0)) for n, p in placed]
        exact = [(n, p["exact-mean-ratio"].value) for n, p in placed if "exact-mean-ratio" in p]
        layers = [
            Layer("rule", "ink", [(-inf, 1, inf, 1)], "True value"),
            Layer("curve", "s1", exact, "Exact mean"),
            Layer("segment", "s0", [(n, mean - error, n, mean + error) for n, mean, error in means]),
            Layer("dot", "s0", [(n, mean) for n, mean, _ in means], "Mean found"),
        ]
        panel = Panel(x, Axis("Mean ÷ true value"), layers, width=WIDE)
        yield Chart(f"{result.id}:mean-ratio{suffix}", f"The mean against the true value{suffix}", caption, [panel])


def bound_charts(result: Result) -> Iterator[Chart]:
    caption = "With 95% Monte Carlo intervals. Only a biased estimator can lie below 1."
    for suffix, points in _with_spread(result, "cramer-rao-bound"):
        if bounded := [point for point in points if _value(point, "cramer-rao-bound") > 0]:
            title = f"Variance against the Cramér–Rao bound{suffix}"
            yield Chart(f"{result.id}:variance-to-bound{suffix}", title, caption, [_against_bound(bounded)])


def mse_charts(result: Result) -> Iterator[Chart]:
    caption = "Each bar is a point that was tried, in order of sample size."
    parts = list(_with_spread(result, "bias"))
    # The parts of a theorem about bias all speak of one estimator.
    for suffix, points in parts[:1] if any(x.name == "exact-mean-ratio" for x in result.measures) else parts:
        yield Chart(f"{result.id}:mse-split{suffix}", f"Parts of the MSE{suffix}", caption, [_mse_split(points)])


def _with_spread(result: Result, name: str, *others: str) -> Iterator[tuple[str, list[AtPoint]]]:
    """For each estimand, the simulated points that have both this measure and an empirical SE."""
    wanted = (m for m in result.measures if m.name in (name, *others, "empirical-se") and "parameters" in m.where)
    usable = sorted((m for m in wanted if m.value is not None and sample_size(m)), key=sample_size)
    for component, measures in grouped(usable, lambda measure: measure.component).items():
        by_where = grouped(measures, lambda measure: repr(measure.where))
        points = [{measure.name: measure for measure in there} for there in by_where.values()]
        if points := [point for point in points if name in point and _value(point, "empirical-se") > 0]:
            yield f" ({component})" if component else "", points


def _value(point: AtPoint, name: str) -> float:
    return (point[name].value or 0) if name in point else 0


def _against_bound(points: list[AtPoint]) -> Panel:
    x, sizes = axis_for("Sample size n", [sample_size(point["empirical-se"]) for point in points])
    ratios, intervals = [], []
    for n, point in zip(sizes, points, strict=True):
        bound = sqrt(_value(point, "cramer-rao-bound"))
        sd, error = _value(point, "empirical-se") / bound, Z95 * (point["empirical-se"].mcse or 0) / bound
        low, high = max(sd - error, 0), sd + error
        ratios.append(sd * sd)
        intervals.append((n, low * low, n, high * high))
    layers = [
        Layer("rule", "ink", [(-inf, 1, inf, 1)], "Bound"),
        Layer("segment", "s0", intervals),
        Layer("dot", "s0", list(zip(sizes, ratios, strict=True)), "Variance"),
    ]
    return Panel(x, Axis("Variance ÷ bound", "log" if max(ratios) > 20 else "linear", include=[0.9, 1.1]), layers)


def _mse_split(points: list[AtPoint]) -> Panel:
    errors = [(_value(point, "bias"), _value(point, "empirical-se")) for point in points]
    shares = list(enumerate(100 * (bias / hypot(bias, sd)) ** 2 for bias, sd in errors))
    layers = [
        Layer("box", "pale", [(i - 0.42, share, i + 0.42, 100) for i, share in shares], "Variance (above)"),
        Layer("box", "s1", [(i - 0.42, 0, i + 0.42, share) for i, share in shares], "Bias² (below)"),
    ]
    sizes = [f"{sample_size(point['bias']):.0f}" for point in points]
    return Panel(Axis("Sample size n", categories=sizes), Axis("Share of the MSE (%)"), layers)
