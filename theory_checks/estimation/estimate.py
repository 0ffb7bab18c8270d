"""Estimate a family's parameters from a column of data, and simulate how far the estimates can be trusted."""

from collections.abc import Iterator
from typing import Any

from theory_checks.estimation.conclusion import MOMENTS, build_conclusion, build_estimates
from theory_checks.estimation.fitted import Fitted, fit, kind_of
from theory_checks.estimation.pictures import against_the_fit
from theory_checks.estimation.trust import Parameter, simulate_estimator
from theory_checks.files.formats import Source, read_table
from theory_checks.gate.config import resolve_settings
from theory_checks.recipe import collect_provenance, format_table_replay
from theory_checks.report import Report
from theory_checks.settings import Settings
from theory_reports.document import Document, Measure, Point, Result, Verdict

MAX_PREFLIGHT_CALLS = 64_000
_ANOTHER_FAMILY = (
    "Report nothing from this fit. The figures show where it misses. If no other family here suits the data, as for "
    "overdispersed counts, fit a wider one with another program, or use a bootstrap."
)


def estimate(
    table: Source,
    *,
    column: str,
    family: str,
    trials: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    **settings: Any,
) -> Report:
    """The ML and moment estimates with their standard errors, and their bias and coverage at the ML fit."""
    kind, chosen = (
        kind_of(family, trials),
        resolve_settings(max_calls=MAX_PREFLIGHT_CALLS, workers=0).updated(**settings),
    )
    file = {"sheet": sheet, "decimal": decimal, "encoding": encoding}
    read = read_table(table, [column], (), **file)
    fitted = fit(read.without_blank_rows([column]), column, kind)
    results = [
        result.model_copy(update={"hints": [*read.notes, *result.hints]})
        for label in _list_methods(fitted)
        for index in range(len(fitted.theta))
        for result in _results(
            fitted, label, Parameter(fitted.kind.family, index, chosen.level, label != MOMENTS), chosen
        )
    ]
    name, missing = read.find(column), fitted.missing_rows
    omitted = f" ({len(missing):,} missing and left out, first in row {missing[0]})" if len(missing) else ""
    misfit = _misfit(fitted)
    if misfit:
        estimates = []
        conclusion = [f"The {kind.name} family does not fit these data", misfit[0].reason, _ANOTHER_FAMILY, *read.notes]
    else:
        estimates = build_estimates(fitted, chosen.level)
        conclusion = build_conclusion(fitted, name, chosen.level, estimates, results)
    options = {"column": name, "family": kind.name, "trials": trials}
    options |= chosen.model_dump(include={"seed", "level", "max_calls"})
    command, keywords = format_table_replay("estimate", table, options | file)
    document = Document(
        kind="estimate",
        title=f"The {kind.name} family, fitted to {len(fitted.sample):,} values of {name} in {read.name}{omitted}",
        seed=chosen.seed,
        settings=options | {"missing": len(missing)},
        provenance=collect_provenance(),
        conclusion=conclusion,
        estimates=estimates,
        results=[x.model_copy(update={"replay": command, "replay_keywords": keywords}) for x in [*misfit, *results]],
        figures=against_the_fit(fitted, name),
    )
    return Report(document)


def _list_methods(fitted: Fitted) -> list[str]:
    if fitted.kind.name in ("gamma", "uniform"):
        return ["maximum likelihood", MOMENTS]
    return ["maximum likelihood = moments"]


def _results(fitted: Fitted, label: str, component: Parameter, settings: Settings) -> Iterator[Result]:
    name, size = list(fitted.theta)[component.index], len(fitted.sample)
    fit = component.fit(fitted.sample)
    value = float(fit.value[component.index])
    error = float(fit.standard_error[component.index])
    observed = [
        Measure(name=measure, value=x, mcse=0, where={"n": size}, component=name)
        for measure, x in (("estimate", value), ("model-se", error))
    ]
    for result in simulate_estimator(fitted, component, settings):
        yield result.model_copy(
            update={
                "id": f"{result.claim}[{name} by {label}]",
                "subject": label,
                "estimator": f"{name} by {label}",
                "target": name,
                "truth": "the maximum likelihood fit to the data",
                "gated": False,
                "measures": observed + result.measures,
            }
        )


def _misfit(fitted: Fitted) -> list[Result]:
    """A failed result if the data plainly do not fit the family, and otherwise none."""
    if not (difference := fitted.misfit()):
        return []
    reason = f"{difference} The standard errors and the simulation assume this family, so do not rely on them."
    name, point = fitted.kind.name, Point(n=len(fitted.sample), parameters=dict(fitted.theta))
    statement = f"The data are a sample from the {name} family."
    fields: dict[str, Any] = {"subject": "the data", "statement": statement, "gated": False, "counterexample": point}
    return [Result(id=f"family-fits[{name}]", claim="family-fits", verdict=Verdict.FAIL, reason=reason, **fields)]
