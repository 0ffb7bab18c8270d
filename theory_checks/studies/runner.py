"""Run a study: simulate its cells unless they were imported, then measure and judge each method."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import nan
from typing import Any

import numpy as np

from theory_checks.arrays import Array
from theory_checks.checks import build_empty_result
from theory_checks.claims.claim import EstimatorClaim
from theory_checks.claims.figures import build_uniform_figures, build_zip_plots
from theory_checks.claims.simultaneous_coverage import SimultaneousCoverage
from theory_checks.errors import StopReason
from theory_checks.inference.effects import Outcome, ScenarioResult
from theory_checks.inference.look import Evidence, Look
from theory_checks.inference.measures import Value, build_measure, compute_measures
from theory_checks.inference.tables import judge_table
from theory_checks.inference.verdict import FixedTable, SearchState, assign_verdict, describe_rarest_outcome
from theory_checks.replications import COLUMNS, Replications, Scenario
from theory_checks.settings import Settings
from theory_checks.simulation.context import SimulationContext, summarize_incidents
from theory_checks.simulation.simulator import Deadline, Simulator, Store
from theory_checks.simulation.workers.executor import Executor
from theory_checks.studies.assessment import assess_study, collect_assessments, select_zip_cells
from theory_checks.studies.cells import Cell, Cells
from theory_checks.studies.confirmation import confirm_suspect
from theory_checks.studies.estimands import join_estimands
from theory_checks.studies.plan import Comparison, StudyCheck, StudyPlan
from theory_reports.document import Measure, Result, Verdict, Where, ZipPlot, grouped

_MAX_ZIP_PLOTS = 24
_MAX_PANELS = 6
_MIN_PRECISION_REPLICATIONS = 3
"""With fewer, the correlation of two methods' estimates is always ±1."""
_TRUTH_VARIES = (
    "The true value varies within a scenario, so errors are pooled over it. To keep its values apart, add --by."
)
_MEASURES = {
    ("estimate",): ("mean-estimate", "median-estimate", "bias", "relative-bias", "empirical-se", "mse", "rmse"),
    ("estimate", "se"): ("mean-model-variance", "median-model-variance", "model-se", "model-se-error"),
    ("low", "high"): ("interval-width", "coverage", "power"),
    ("estimate", "low", "high"): ("bias-eliminated-coverage",),
    ("pvalue",): ("rejection-rate",),
    ("truth_rank",): ("rank-below-half", "rank-in-middle-half"),
}
"""The measures, by the columns that they need. Each uses the replications that have those columns."""


def run_study(
    plan: StudyPlan, executor: Executor, deadline: Deadline, store: Store | None
) -> tuple[list[Result], Cells]:
    """Return a result for each check of `plan`, and the cells behind them."""
    simulator = None
    if isinstance(plan.source, Cells):
        cells = plan.source
    else:
        simulator = Simulator(executor, plan.settings.call_timeout, store, exhaustive=True)
        simulator.dispatcher.clock = deadline
        cells = plan.source.simulate(simulator, plan.settings)
        if cells.stop_reason == StopReason.INTERRUPTED:
            simulator.dispatcher.clock = Deadline(start_until=0, wait_until=0)
    with np.errstate(all="ignore"):
        return list(_build_results(plan, cells, simulator)), cells


def _build_results(plan: StudyPlan, study: Cells, simulator: Simulator | None) -> Iterator[Result]:
    comparison = plan.comparison
    references = {cell.table.scenario: cell for cell in study.cells if cell.method == comparison.reference}

    def get_claims(cell: Cell) -> list[EstimatorClaim]:
        return [claim for claim in comparison.get_claims(cell.method) if comparison.applies_to_cell(claim, cell)]

    def judge_check(check: StudyCheck, cells: list[Cell]) -> dict[Cell, ScenarioResult]:
        assert check.claim
        settings = plan.settings.for_claim(check.claim.name)
        cells = [cell for cell in cells if comparison.applies_to_cell(check.claim, cell)]
        if isinstance(check.claim, SimultaneousCoverage):
            cells = join_estimands(cells)
        results = [
            _examine_cell(check.claim, cell, references.get(cell.table.scenario), settings, comparison_count)
            for cell in cells
        ]
        if simulator and check.claim.is_about_unbounded_mean:
            _confirm_worst_suspect(check, cells, results, references, simulator, settings)
        return dict(zip(cells, results, strict=True))

    comparison_count = sum(len(get_claims(cell)) for cell in study.cells)
    method_cells = grouped(study.cells, lambda cell: str(cell.method))
    judged = {
        check.id: judge_check(check, method_cells.get(check.estimator, [])) for check in plan.checks if check.claim
    }
    outcomes = {(cell, x.name): result.outcome for x in plan.checks for cell, result in judged.get(x.id, {}).items()}
    assessments = assess_study(study, get_claims, outcomes, plan.settings, comparison_count)
    zip_cells = select_zip_cells(study, assessments, _MAX_ZIP_PLOTS)
    performance: dict[str, dict[str, Any]] = {}
    for check in plan.checks:
        result = build_empty_result(check, Verdict.INCONCLUSIVE, str(study.stop_reason or ""))
        if not (cells := method_cells.get(check.estimator)):
            yield result
            continue
        if check.estimator not in performance:
            measured = _measure_method(cells, references, comparison, study, plan.settings, zip_cells)
            performance[check.estimator] = measured | {"assessments": collect_assessments(assessments, cells)}
        result = result.model_copy(update=performance[check.estimator])
        if check.claim is None:
            yield _finalize_unjudged_result(result, cells, study.stop_reason)
            continue
        if check.claim is not comparison.get_claims(cells[0].method)[0]:
            result = _keep_claim_measures(result, check.claim)
        yield _finalize_judged_result(result, list(judged[check.id]), list(judged[check.id].values()))


def _confirm_worst_suspect(
    check: StudyCheck,
    cells: list[Cell],
    results: list[ScenarioResult],
    references: dict[Scenario, Cell],
    simulator: Simulator,
    settings: Settings,
) -> None:
    """Try the suspects in `results`, worst first, until one stands. Those that do not become undecided."""
    indices = [index for index, result in enumerate(results) if result.outcome == Outcome.SUSPECT]
    indices.sort(key=lambda index: results[index].margin_ratio)
    for index in reversed(indices):
        cell = cells[index]
        assert check.claim and cell.source
        context = SimulationContext(
            simulator, check.get_factorial().get_stream(settings.seed, cell.source.scenario), settings
        )
        results[index] = confirm_suspect(
            check.claim, results[index], cell, references.get(cell.table.scenario), context
        )
        if results[index].outcome == Outcome.SUSPECT:
            return


def _finalize_unjudged_result(result: Result, cells: list[Cell], stop_reason: StopReason | None) -> Result:
    sizes = [len(cell.table) for cell in cells]
    size = f"{max(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"
    scope = f" in each of {len(cells):,} {_get_cell_noun(cells)}" if len(cells) > 1 else ""
    reason = f"Measured on {size} replications{scope}. No claim was made, so there is no verdict."
    if stop_reason:  # Nothing is claimed, but a study that lacks some of its replications is not ok.
        return result.model_copy(update={"reason": reason, "verdict": Verdict.INCONCLUSIVE, "gated": True})
    return result.model_copy(update={"reason": reason, "verdict": Verdict.NOT_APPLICABLE})


def _keep_claim_measures(result: Result, claim: EstimatorClaim) -> Result:
    """A method's first result carries all its measures and charts. The others keep only their claim's measures."""
    claim_measures = [measure for measure in result.measures if measure.name in claim.measure_names]
    return result.model_copy(
        update={"measures": claim_measures, "assessments": None, "zip_plots": [], "figures": [], "hints": []}
    )


def _finalize_judged_result(result: Result, cells: list[Cell], scenario_results: list[ScenarioResult]) -> Result:
    if not cells:
        reason = "It does not apply: the table has no rows for it."
        return result.model_copy(update={"verdict": Verdict.NOT_APPLICABLE, "reason": reason})
    suspects = [x for x in scenario_results if x.outcome == Outcome.SUSPECT]
    suspects.sort(key=lambda suspect: suspect.margin_ratio)
    counterexample = suspects[-1] if suspects else None
    state = SearchState(len(scenario_results), scenario_results, counterexample=counterexample)
    result = assign_verdict(result, state, FixedTable(_get_cell_noun(cells)))
    if result.verdict in (Verdict.FAIL, Verdict.ERROR):
        return result
    rarest = describe_rarest_outcome(min(len(cell.table) for cell in cells))
    return result.model_copy(update={"unseen": f"It could not see other scenarios, or {rarest}."})


def _get_cell_noun(cells: list[Cell]) -> str:
    """A scenario has a cell for each estimand."""
    scenario_count = len({_remove_estimand(cell.table.scenario) for cell in cells})
    if scenario_count == len(cells):
        return "scenarios"
    return "estimands" if scenario_count == 1 else "pairs of scenario and estimand"


def _examine_cell(
    claim: EstimatorClaim, cell: Cell, reference: Cell | None, settings: Settings, comparison_count: int
) -> ScenarioResult:
    scenario = cell.table.scenario
    available_columns = cell.fits.columns
    if missing := [name for name in claim.columns if available_columns and name not in available_columns]:
        return ScenarioResult(scenario, Outcome.NOT_APPLICABLE, f"the method gives no {COLUMNS[missing[0]]}")
    table = (reference and cell.paired_with(reference)) if claim.compares else cell.table
    if not table:
        return ScenarioResult(
            scenario, Outcome.NOT_APPLICABLE, "the reference method has none of the same replications"
        )
    scenario_result = judge_table(claim, table, settings, comparison_count)
    if scenario_result.outcome == Outcome.SUSPECT and cell.distortion:
        note = f"the model is at fault, not the estimator: a suspected defect is not valid, because {cell.distortion}"
        return ScenarioResult(scenario, Outcome.ERROR, note)
    return scenario_result


def _measure_method(
    cells: list[Cell],
    references: dict[Scenario, Cell],
    comparison: Comparison,
    study: Cells,
    settings: Settings,
    zip_cells: set[Cell],
) -> dict[str, Any]:
    """One method's measures, incidents and charts, as fields of a Result. They do not depend on the verdicts."""
    # A simulated fit has a cell for each estimand, and for each value of a parameter that its method does not take.
    distinct_cells = _remove_repeated_cells(cells)
    samples = grouped(distinct_cells, lambda x: _remove_estimand(x.table.scenario) if x.source else x.table.scenario)
    calls = sum(len(first.table) for first, *_ in samples.values())
    incidents = summarize_incidents(
        (x for scenario, sample_cells in samples.items() for x in _count_incidents(scenario, sample_cells)), calls
    )
    hints = [*study.notes, *_describe_missing_measures([first for first, *_ in samples.values()])]
    imported_truths = [x.table.truth for x in cells if not x.table.stream and x.table.truth is not None]
    if any(np.nanmin(truth) < np.nanmax(truth) for truth in imported_truths):
        hints.append(_TRUTH_VARIES)
    measured: list[Measure] = []
    plots: list[ZipPlot] = []
    for cell in cells:
        where = cell.where(study.method_column)
        measured += _measure_cell(cell, references.get(cell.table.scenario), where, comparison.null, settings)
        if cell in zip_cells:
            plots += build_zip_plots(Look.from_table(cell.table, ("low", "high"), 0, settings), where)
    # P-values are not uniform where a power is claimed.
    power_claims = [claim for claim in comparison.claims if claim.name == "power"]
    null_cells = [cell for cell in cells if not any(comparison.applies_to_cell(claim, cell) for claim in power_claims)]
    figures = [
        *build_uniform_figures("pvalue", [cell.table for cell in null_cells[:_MAX_PANELS]]),
        *build_uniform_figures("truth_rank", [cell.table for cell in cells[:_MAX_PANELS]]),
    ]
    return {
        "measures": measured,
        "survivors_only": any(x.kind == "failed" for x in incidents),
        "incidents": incidents,
        "hints": hints,
        "zip_plots": plots,
        "figures": figures,
        "estimator_calls": calls if cells[0].table.stream else 0,
    }


def _measure_cell(
    cell: Cell, reference: Cell | None, where: Where, null: float, settings: Settings
) -> Iterator[Measure]:
    def select_complete_rows(table: Replications, columns: Sequence[str]) -> Look:
        """The replications that have these columns."""
        return Look.from_table(table, columns, 0, settings)

    truth = cell.table.truth
    available_columns = set(cell.fits.columns)
    if truth is None or not np.ptp(truth):  # Only a truth that is drawn from the prior has uniform ranks.
        available_columns.discard("truth_rank")
    fitted = select_complete_rows(
        cell.table,
        sorted(available_columns) if available_columns and "estimate" not in available_columns else ["estimate"],
    )
    fitted_count = len(fitted.table)
    if cell.has_only_measures:
        fitted_count = fitted.size - int(np.count_nonzero(cell.fits.incidents.get("failed", ())))
    yield build_measure(fitted, "replications", Value(fitted_count, 0), where=where)
    yield build_measure(fitted, "missing-estimates", Value(fitted.size - fitted_count, 0), where=where)
    for name, values in cell.measures.items():
        if len(present := values[~np.isnan(values)]):
            yield build_measure(fitted, name, Value(*Evidence(0).estimate_mean(present)), where=where)
    for columns, names in _MEASURES.items():
        is_possible = available_columns >= set(columns) and (truth is not None or columns == ("pvalue",))
        if is_possible and len((look := select_complete_rows(cell.table, columns)).table):
            yield from compute_measures(look, names, where, null)
    if reference and "estimate" in available_columns:
        paired = select_complete_rows(cell.paired_with(reference), ["estimate"])
        unpaired = select_complete_rows(reference.table, ["estimate"])
        if len(paired.table) >= _MIN_PRECISION_REPLICATIONS:
            yield from compute_measures(paired, ["relative-precision"], where)
        elif min(len(fitted.table), len(unpaired.table)) >= _MIN_PRECISION_REPLICATIONS:
            ratio = unpaired.table.errors().var(ddof=1) / fitted.table.errors().var(ddof=1)
            yield build_measure(fitted, "relative-precision", Value(100 * (ratio - 1), nan), where=where)


def _remove_repeated_cells(cells: list[Cell]) -> list[Cell]:
    groups = grouped(cells, lambda x: (x.source.scenario, x.source.method, x.source.estimand_index) if x.source else x)
    return [first for first, *_ in groups.values()]


def _describe_missing_measures(cells: list[Cell]) -> Iterator[str]:
    for name in dict.fromkeys(name for cell in cells for name in cell.measures):
        columns = [cell.measures[name] for cell in cells if name in cell.measures]
        if missing_count := sum(int(np.isnan(column).sum()) for column in columns):
            causes = (cause for cell in cells for cause in cell.measure_errors.get(name, ()) if cause)
            hint = f"The measure {name} has no value in {missing_count:,} of {sum(map(len, columns)):,} fits"
            hint += ", which its mean leaves out."
            yield f"{hint} It {cause}." if (cause := next(causes, None)) else hint


def _remove_estimand(scenario: Scenario) -> Scenario:
    return Scenario(None, tuple(x for x in scenario.parameters if x[0] != "estimand"))


def _count_incidents(scenario: Scenario, cells: list[Cell]) -> Iterator[tuple[Scenario, str, Counter[str]]]:
    """For each kind of incident, a count of its causes. For an imported table, a cause names its first row."""
    counts_by_kind: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        for kind, causes in (cell.fits.incidents | {"failed": cell.failures()}).items():
            if causes is not None and kind != "refused":
                counts_by_kind[kind] |= (
                    Counter(filter(None, causes)) if cell.table.stream else _count_causes_with_rows(causes, cell)
                )
    return ((scenario, kind, counts) for kind, counts in counts_by_kind.items())


def _count_causes_with_rows(causes: Array, cell: Cell) -> Counter[str]:
    rows = {x: row for x, row in zip(causes[::-1], cell.table.numbers[::-1], strict=True) if row}
    counts = Counter(filter(None, causes))
    return Counter({f"{x} (first in row {rows[x]})" if x in rows else x: count for x, count in counts.items()})
