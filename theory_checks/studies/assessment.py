"""Classify the defects of a study's cells, whether or not anything was claimed.

An assessment never contradicts a verdict. Where a claim concerns the defect, it is confirmed exactly if
`judge_table` refutes that claim in the cell, and it is omitted if the claim holds there.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, log, sqrt

import numpy as np
from scipy import special

from theory_checks.claims.calibrated import Calibrated
from theory_checks.claims.claim import EstimatorClaim
from theory_checks.claims.coverage import Coverage
from theory_checks.claims.standard_error import StandardError
from theory_checks.claims.unbiased import Unbiased
from theory_checks.inference.effects import MIN_INTERVAL_REPLICATIONS, Effect, Outcome
from theory_checks.inference.look import Look
from theory_checks.inference.measures import Performance, Value, build_measure, compute_measures
from theory_checks.inference.tables import FALSE_ALARM, judge_table
from theory_checks.settings import Settings
from theory_checks.studies.cells import OUTPUTS, Cell, Cells
from theory_reports.document import Assessment, Defect, Measure, Where

SUSPICION_LEVEL = 0.05
"""The probability that a study of correct methods has any unconfirmed assessment: the conventional 5%."""
_SCREENING_FRACTION = 0.5
"""A measure within this fraction of the critical z-score of its ideal is not judged, which saves most of the time.

The intervals for a mean and a ratio are at least the normal ones. The lighter tail of a binomial is at least
exp(-z²), which the normal tail reaches at √2·z, so any fraction below 1/√2 omits no defect.
"""


class _NotConservative(Coverage):
    """The interval covers no more often than its level."""

    def compute_effects(self, look: Look) -> list[Effect]:
        return [replace(effect, side="above") for effect in super().compute_effects(look)]


def _screen_coverage(performance: Performance) -> Value:
    level = performance.look.settings.level
    hits = performance.covers(performance.estimand.truth)
    return Value(np.count_nonzero(hits) / len(hits) - level, sqrt(level * (1 - level) / len(hits)))


def _screen_bias(performance: Performance) -> Value:
    return performance.mean(performance.errors)


def _screen_standard_error(performance: Performance) -> Value:
    ratio = performance.ratio(performance.column("se") ** 2, performance.squares)
    return Value(log(ratio.value), ratio.mcse / ratio.value) if ratio.value > 0 else Value(inf, 0)


@dataclass(frozen=True)
class _Rule:
    claim_names: tuple[str, ...]
    """The claims that decide it, if the study makes one."""
    default_claim: type[EstimatorClaim] | None
    """The claim to use otherwise. A rejection rate has none, since only a claim says whether the null is true."""
    below: Defect | None
    above: Defect | None
    """The defects that a negative and a positive effect indicate."""
    screen: Callable[[Performance], Value] | None = None
    """A quick estimate of the departure from the ideal, with its Monte Carlo error."""


_RULES = (
    _Rule(("coverage", "exact-coverage"), Coverage, Defect.UNDER_COVERS, None, _screen_coverage),
    _Rule(("exact-coverage",), _NotConservative, None, Defect.CONSERVATIVE, _screen_coverage),
    _Rule(("unbiased",), Unbiased, Defect.BIASED, Defect.BIASED, _screen_bias),
    _Rule(("standard-error",), StandardError, Defect.SE_TOO_SMALL, Defect.SE_TOO_LARGE, _screen_standard_error),
    _Rule(("calibrated",), Calibrated, None, Defect.MISCALIBRATED),
    _Rule(("size", "exact-size"), None, Defect.CONSERVATIVE, Defect.OVER_REJECTS),
    _Rule(("power",), None, Defect.UNDERPOWERED, None),
)
_MEASURE_NAMES = {
    Defect.BIASED: ["bias"],
    Defect.SE_TOO_SMALL: ["model-se-error"],
    Defect.SE_TOO_LARGE: ["model-se-error"],
    Defect.MISCALIBRATED: ["rank-below-half", "rank-in-middle-half"],
}
"""The measures that quantify a defect, where the claim's first measure does not."""


@dataclass(frozen=True)
class _Test:
    """A rule, with the claim that decides it in one cell."""

    rule: _Rule
    claim: EstimatorClaim
    is_claimed: bool


def assess_study(
    study: Cells,
    get_claims: Callable[[Cell], Sequence[EstimatorClaim]],
    outcomes: Mapping[tuple[Cell, str], Outcome],
    settings: Settings,
    comparison_count: int,
) -> dict[Cell, list[Assessment]]:
    """Return the assessments of each cell that can be assessed.

    `get_claims` returns the claims judged in a cell, and `comparison_count` is their total over all the cells.
    `outcomes` has each claim's outcome, by the cell and the claim's name.
    """
    cells = [cell for cell in study.cells if not cell.expectation and not cell.distortion]
    tests = {cell: list(_select_tests(cell, get_claims(cell))) for cell in cells}
    test_count = max(sum(map(len, tests.values())), 1)
    assessments = {}
    for cell in cells:
        where = cell.where(study.method_column)
        columns = [name for name in OUTPUTS if name in cell.fits.columns] or ["estimate"]
        look = Look.from_table(cell.table, columns, 0, settings)
        found = list(_assess_failures(look, where, comparison_count or test_count))
        for test in tests[cell]:
            count = comparison_count if test.is_claimed else test_count
            # An interval only widens as its level decreases, so one look at the larger level finds every candidate.
            level = max(SUSPICION_LEVEL / test_count, (settings.false_alarm or FALSE_ALARM) / count)
            if look.failure or not _is_near_ideal(look, test.rule, level):
                is_overturned = outcomes.get((cell, test.claim.name), Outcome.SUSPECT) != Outcome.SUSPECT
                for each in _assess_effects(cell, test, where, settings.for_claim(test.claim.name), level, count):
                    found.append(each.model_copy(update={"confirmed": False}) if is_overturned else each)
        if found or tests[cell]:
            assessments[cell] = sorted(found, key=Assessment.get_sort_key)
    return assessments


def collect_assessments(assessments: Mapping[Cell, list[Assessment]], cells: Sequence[Cell]) -> list[Assessment] | None:
    """Return the assessments of `cells`, or None if none of them could be assessed."""
    assessed = [assessments[cell] for cell in cells if cell in assessments]
    if not assessed:
        return None
    return [assessment for found in assessed for assessment in found]


def select_zip_cells(study: Cells, assessments: Mapping[Cell, list[Assessment]], count: int) -> set[Cell]:
    """Return up to `count` cells that have intervals: refuted claims first, then other defects, then the rest."""
    cells = [cell for cell in study.cells if "low" in cell.fits.columns]

    def get_priority(cell: Cell) -> tuple[bool, tuple[bool, int, float]]:
        is_refuted = any(x.claimed and x.confirmed for x in assessments[cell])
        return not is_refuted, assessments[cell][0].get_sort_key()

    defective = sorted((cell for cell in cells if assessments.get(cell)), key=get_priority)
    others = [cell for cell in cells if not assessments.get(cell)]
    return set([*defective, *others][:count])


def _select_tests(cell: Cell, claims: Sequence[EstimatorClaim]) -> Iterator[_Test]:
    if len(cell.table) < MIN_INTERVAL_REPLICATIONS:
        return
    columns = set(cell.fits.columns)
    truth = cell.table.truth
    if truth is None:
        columns &= {"pvalue"}
    elif "truth_rank" in columns and not np.ptp(truth):  # Ranks are uniform only if the truth is drawn from the prior.
        columns.remove("truth_rank")
    for rule in _RULES:
        tests = [_Test(rule, claim, True) for claim in claims if claim.name in rule.claim_names]
        if not tests and rule.default_claim:
            # `compute_effects` reads only the table, so the claim needs no estimator or target.
            tests = [_Test(rule, rule.default_claim(None, None), False)]  # type: ignore[arg-type]
        yield from (test for test in tests[:1] if columns.issuperset(test.claim.columns))


def _assess_failures(look: Look, where: Where, comparison_count: int) -> Iterator[Assessment]:
    if look.failure and look.has_excess_failures((look.settings.false_alarm or FALSE_ALARM) / comparison_count):
        share = look.failure.share
        measure = build_measure(look, "failure-rate", Value(share, 0), where=where)
        yield Assessment(defect=Defect.FITS_FAIL, measure=measure, severity=share, confirmed=True, claimed=False)


def _is_near_ideal(look: Look, rule: _Rule, level: float) -> bool:
    if not rule.screen:
        return False
    [estimand] = look.estimands()
    departure = rule.screen(Performance(look, estimand))
    return bool(abs(departure.value) < _SCREENING_FRACTION * -special.ndtri(level / 2) * departure.mcse)


def _assess_effects(
    cell: Cell, test: _Test, where: Where, settings: Settings, level: float, comparison_count: int
) -> Iterator[Assessment]:
    claim = test.claim
    look = Look.from_table(cell.table, claim.columns, level, settings)
    effects = claim.judge(look, level).effects
    if not any(map(_exceeds_tolerance, effects)):
        return
    result = judge_table(claim, cell.table, settings, comparison_count)
    if result.outcome == Outcome.HOLDS:
        return
    for index, effect in enumerate(effects):
        defect = test.rule.above if effect.size.value > 0 else test.rule.below
        if not defect or not _exceeds_tolerance(effect):
            continue
        values = _measure_defect(look, claim, defect, where)
        if index < len(values):  # A claim's further effects, such as the misses on each side, have no measure.
            yield Assessment(
                defect=defect,
                measure=values[index],
                severity=effect.margin_ratio,
                confirmed=result.outcome == result.effects[index].outcome == Outcome.SUSPECT,
                claimed=test.is_claimed,
            )


def _exceeds_tolerance(effect: Effect) -> bool:
    """Unlike `effect.outcome`, this ignores a reliability warning, which prevents only a confirmation."""
    return effect.excess.low > effect.thresholds.tolerance


def _measure_defect(look: Look, claim: EstimatorClaim, defect: Defect, where: Where) -> list[Measure]:
    """Return the measure that corresponds to each of the claim's leading effects."""
    values = compute_measures(look, _MEASURE_NAMES.get(defect, claim.measure_names[:1]), where)
    if defect == Defect.MISCALIBRATED:
        return [max(values, key=lambda measure: abs((measure.value or 0) - 0.5))]
    return values
