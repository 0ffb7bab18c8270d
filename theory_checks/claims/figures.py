"""Data for the report's pictures."""

from collections.abc import Sequence

import numpy as np

from theory_checks.arrays import Array
from theory_checks.inference.intervals import compute_kolmogorov_interval, compute_robust_sd
from theory_checks.inference.look import Look
from theory_checks.replications import COLUMNS, ESTIMATOR, Replications
from theory_reports.document import Figure, Series, Where, ZipPlot

ZIP_INTERVAL_COUNT = 200
"""The intervals that a zip plot shows."""
_READING = {
    "pvalue": "Under the null hypothesis, a curve above the band means that the test rejects too often at that level.",
    "truth_rank": "It should stay in the band. It is above 0 and then below 0 if the posterior is too narrow, "
    "below and then above if it is too wide, and wholly on one side if it is shifted.",
}


def round_values(values: Array) -> list[float | None]:
    return [float(f"{x:.5g}") for x in values]


def build_histogram(values: Array, edges: Array, label: str, panel: str = "") -> Series:
    density = np.histogram(values, edges)[0] / (len(values) * np.diff(edges))
    return Series(
        label=label, mark="bars", x=round_values((edges[1:] + edges[:-1]) / 2), y=round_values(density), panel=panel
    )


def build_normal_curve(mean: float, sd: float, label: str, panel: str = "") -> Series:
    z = np.linspace(-4, 4, 65)
    density = np.exp(-(z**2) / 2) / (sd * np.sqrt(2 * np.pi))
    return Series(label=label, mark="exact", x=round_values(mean + sd * z), y=round_values(density), panel=panel)


def build_zip_plots(look: Look, where: Where | None = None) -> list[ZipPlot]:
    table, level = look.table[:ZIP_INTERVAL_COUNT], look.settings.level
    where = table.scenario.where() if where is None else where
    ends = zip(table.estimands, table.errors(column="low"), table.errors(column="high"), strict=True)
    return [
        ZipPlot(where=where, component=name, level=level, low=round_values(low), high=round_values(high))
        for name, low, high in ends
        if len(table)
    ]


def build_uniform_figures(column: str, tables: Sequence[Replications]) -> list[Figure]:
    """The distribution function of p-values or ranks less the uniform's, in a panel for each table and estimand."""
    grid, series, noun = np.linspace(0, 1, 101), [], COLUMNS[column]
    for table in tables:
        parts = list(zip(table.estimands, table.values(column=column), strict=True))
        if f"likelihood_{column}" in table.fits[ESTIMATOR].columns:
            parts.append(("log-likelihood", table.values(column=f"likelihood_{column}")[0]))
        for name, values in parts:
            if len(values := np.sort(values[(values >= 0) & (values <= 1)])):
                panel = ": ".join(filter(None, [name, str(table.scenario)]))
                reach = compute_kolmogorov_interval(0, len(values), 0.05).high
                excess = np.searchsorted(values, grid, "right") / len(values) - grid
                series += [
                    Series(label="95% band", mark="band", x=[0, 1], y=[-reach] * 2, upper=[reach] * 2, panel=panel),
                    Series(label=noun, mark="line", x=round_values(grid), y=round_values(excess), panel=panel),
                ]
    caption = f"The empirical distribution function, less the uniform's. {_READING[column]}"
    if any(x.panel.startswith("log-likelihood") for x in series):
        caption += " For the log-likelihood, an arch means that the draws fit too well, and a dip too poorly."
    name, title = column.replace("_", "-"), f"The {noun} against the uniform"
    figure = Figure(id=name, title=title, caption=caption, x_label=noun, y_label="ECDF − uniform", series=series)
    return [figure] if series else []


def build_sampling_figures(look: Look, sds: Array | None = None, centred: bool = False) -> list[Figure]:
    """Each estimand's standardised error, beside the standard normal. Without `sds`, it has its own scale."""
    series = []
    for x in look.estimands() if len(look.table) else ():
        if scale := (compute_robust_sd(x.errors) if sds is None else sds[x.position]):
            z, panel = (x.errors - centred * np.median(x.errors)) / scale, x.name or ""
            edges = np.median(z) + np.linspace(-4, 4, 33) * max(compute_robust_sd(z), 0.1)
            series += [
                build_histogram(z, edges, "standardised error", panel),
                build_normal_curve(0, 1, "standardised error", panel),
            ]
    unit = "its own spread" if sds is None else "the Cramér–Rao sd"
    caption = (
        f"The error at {look.table.scenario}{', less its median' if centred else ''}, in units of {unit}, "
        f"over {len(look.table):,} replications. The curve is N(0, 1)."
    )
    name, title, x_label = "sampling-distribution", "Sampling distribution", "standardised error"
    figure = Figure(id=name, title=title, caption=caption, x_label=x_label, y_label="density", series=series)
    return [figure] if series else []
