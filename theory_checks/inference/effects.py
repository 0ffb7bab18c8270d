"""Departures from a claim, and what they show in one scenario."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from math import ceil, floor, inf, isfinite, log10, sqrt
from typing import Literal

from scipy import special

from theory_checks.inference.intervals import Interval
from theory_checks.inference.look import FailedFits, Look, ReliabilityWarning
from theory_checks.replications import TRUTH_REPEATS, Scenario
from theory_checks.settings import Thresholds
from theory_reports import document
from theory_reports.document import Measure, Probe, Rung, SampleAddress

MIN_INTERVAL_REPLICATIONS = 10
"""No interval is made from fewer, by convention."""
_HINT_STANDARD_ERRORS = 4
"""A normal estimate is this far above its mean once in 30,000 looks."""
_ADVICE_MISS_RATE = 0.1
_Z_95 = 1.96
_ADVICE_FACTOR = 1.25
"""More replications meet more extreme outcomes, which widen the interval, so advice adds a quarter."""


class Outcome(StrEnum):
    """In rising order of severity."""

    HOLDS = "holds"
    NOT_APPLICABLE = "not-applicable"
    UNDECIDED = "undecided"
    ERROR = "error"
    SUSPECT = "suspect"

    @property
    def severity(self) -> int:
        return list(Outcome).index(self)


@dataclass(frozen=True)
class Effect:
    name: str
    size: Interval
    unit: str
    thresholds: Thresholds
    detail: str = ""
    """What was measured and what was claimed, in the target's own units."""
    side: Literal["both", "above", "below"] = "both"
    component: str | None = None
    warning: ReliabilityWarning | None = None
    row: int | None = None
    """The row of the table that shows it, where one does."""
    caveat: str = ""
    """A warning to put at the start of the reason for a pass."""

    @property
    def excess(self) -> Interval:
        """The size, with its sign chosen so that larger is worse."""
        size = self.size
        if self.side == "below":
            return Interval(-size.value, -size.high, -size.low, size.mcse)
        return abs(size) if self.side == "both" else size

    @property
    def outcome(self) -> Outcome:
        if self.warning and self.warning.blocks_failure:
            return Outcome.UNDECIDED
        # The tolerance comes first, or a small defect that is measured precisely would pass.
        if self.excess.low > self.thresholds.tolerance:
            return Outcome.SUSPECT
        if self.warning:
            return Outcome.UNDECIDED
        return Outcome.HOLDS if self.excess.high <= self.thresholds.margin else Outcome.UNDECIDED

    @property
    def hints_at_defect(self) -> bool:
        """The estimate is several Monte Carlo errors beyond the tolerance, whatever its interval says."""
        return self.excess.value - _HINT_STANDARD_ERRORS * self.size.mcse > self.thresholds.tolerance

    @property
    def near_threshold(self) -> bool:
        if self.outcome == Outcome.SUSPECT:
            return self.excess.value < self.thresholds.margin and self.thresholds.tolerance > 0
        return self.hints_at_defect

    @property
    def margin_ratio(self) -> float:
        """The excess as a multiple of the margin."""
        return self.excess.value / (self.thresholds.margin or 1)

    def estimate_growth(self, alpha: float, chance_z: float = 0.0) -> float:
        """The factor on the replications that would decide it at level `alpha`, if it stays as measured.

        With `chance_z`, a fresh estimate may be so many standard errors nearer the threshold. A measured effect within
        that many of 0 is then taken to be 0.
        """
        size = self.size
        excess = self.excess.value
        if 0 < excess < chance_z * size.mcse:
            excess = 0
        room = max(self.thresholds.margin - excess, excess - self.thresholds.tolerance)
        normal = -special.ndtri(alpha / 2) * size.mcse
        # Use the shorter side: a skewed interval becomes symmetric as the replications grow.
        half_width = max(min(size.value - size.low, size.high - size.value), normal) or size.width / 2
        if not (room > 0 and isfinite(half_width)):
            return inf
        # The normal part of the half-width falls as 1/√R, and the rest as 1/R. Without an MCSE, all of it is normal.
        slow = (normal + chance_z * size.mcse or half_width) / room
        fast = (half_width - normal) / room if normal else 0
        return ((slow + sqrt(slow**2 + 4 * fast)) / 2) ** 2

    def describe(self) -> str:
        size = self.size
        of = f" of {self.component}" if self.component else ""
        value = format_estimate(size.value, size.mcse or size.width / 4, digits=3)
        # A decided effect gets an ordinary interval. An undecided one gets the wide one that left it so.
        if size.mcse and self.outcome != Outcome.UNDECIDED:
            low = max(size.value - _Z_95 * size.mcse, size.low)
            high = min(size.value + _Z_95 * size.mcse, size.high)
            interval = f" (95% interval {format_estimate(low, size.mcse)} to {format_estimate(high, size.mcse)})"
        else:
            interval = f" (between {size.low:.2g} and {size.high:.2g} at the test's level)" if size.width else ""
        measured = f"the {self.name}{of} is {value} {self.unit}".rstrip() + f"{interval}, {self._describe_outcome()}"
        whose = f"for {self.component}, " if self.component and self.component not in self.detail else ""
        return f"{whose}{self.detail}; {measured}" if self.detail else measured

    def _describe_outcome(self) -> str:
        tolerance, margin = (
            f"the tolerance of {self.thresholds.tolerance:.3g}",
            f"the margin of {self.thresholds.margin:.3g}",
        )
        if self.warning and self.outcome == Outcome.UNDECIDED:
            return f"but {self.warning.reason}"
        if self.thresholds.margin == 0:
            return f"which {'is' if self.outcome == Outcome.HOLDS else 'was not shown to be'} on the claimed side of 0"
        if self.outcome == Outcome.SUSPECT:
            return f"beyond {tolerance}"
        if self.outcome == Outcome.UNDECIDED:
            return f"neither inside {margin} nor beyond {tolerance}"
        return (
            "on the side that the claim allows" if self.excess.value < -self.thresholds.margin else f"inside {margin}"
        )

    @property
    def passing_margin(self) -> float | None:
        """The margin at which it would pass, if any would."""
        is_clear = not self.warning and self.thresholds.margin and self.excess.low <= self.thresholds.tolerance
        return round_up(self.excess.high) if is_clear and 0 < self.excess.high < inf else None

    def describe_bound(self) -> str:
        """In words, the bound that an undecided effect is shown to be within."""
        if not (limit := self.passing_margin):
            return ""
        within = {"both": f"within ±{limit:g}", "above": f"at most {limit:g}", "below": f"at least -{limit:g}"}
        return f"the {self.name} is shown to be {within[self.side]} {self.unit}".rstrip()

    def record(self) -> document.Effect:
        return document.Effect(
            name=self.name,
            component=self.component,
            unit=self.unit,
            value=self.size.value,
            low=self.size.low,
            high=self.size.high,
            tolerance=self.thresholds.tolerance,
            margin=self.thresholds.margin,
            side=self.side,
            trusted=not self.warning or self.outcome == Outcome.SUSPECT,
        )


def get_worst_effect(effects: Sequence[Effect]) -> Effect:
    """The effect with the worst outcome, and among those the one that is largest beside its margin."""
    return max(effects, key=lambda x: (x.outcome.severity, x.margin_ratio))


def format_estimate(value: float, mcse: float, target: float = 0.0, digits: int = 6) -> str:
    """Round to the first digit of the Monte Carlo error, or further if that would hide a difference from `target`."""
    error = min(mcse, abs(value - target) or mcse) if target else mcse
    if not (error > 0 and isfinite(error) and isfinite(value)):
        return f"{value:.{digits}g}"
    rounded = round(value, -floor(log10(error))) + 0.0
    return f"{rounded:.15g}"


def format_target(value: float, scale: float) -> str:
    """Give six digits, or more if the value is so far from zero that they would not show a change of `scale`."""
    digits = min(max(int(log10(abs(value) / scale + 1)) + 4, 6), 15)
    return f"{value:.{digits}g}"


def round_up(x: float) -> float:
    """Rounded up to two significant digits."""
    step = 10.0 ** (floor(log10(x)) - 1)
    return float(f"{step * ceil(x / step):.2g}")


@dataclass(frozen=True)
class ScenarioResult:
    scenario: Scenario
    outcome: Outcome
    note: str
    """A clause that can follow "At n=2, scale=1, "."""
    replications: int = 0
    effects: Sequence[Effect] = ()
    measures: Sequence[Measure] = ()
    ladder: Sequence[Rung] = ()
    exact: bool = False
    proof: bool = False
    """No chance is involved, so a suspect needs no fresh data."""
    sample: SampleAddress | None = None
    failure: FailedFits | None = None
    fatal: bool = False
    """Trying further scenarios would only give the same again."""
    level: float | None = None
    """The chance that an effect's interval misses."""

    @property
    def margin_ratio(self) -> float:
        return get_worst_effect(self.effects).margin_ratio if self.effects else -inf

    @property
    def running_estimate(self) -> str:
        x = get_worst_effect(self.effects) if self.effects else None
        return f"{x.name} {x.size.value:.2g} ± {x.size.mcse:.1g} {x.unit}, on {self.replications:,} fits" if x else ""

    def mark_undecided(self, reason: str) -> ScenarioResult:
        return replace(self, outcome=Outcome.UNDECIDED, note=f"{self.note}, but {reason}")

    def to_probe(self, stage: Literal["search", "confirm"], refuted: bool = False) -> Probe:
        return Probe(
            point=self.scenario.record(),
            stage=stage,
            outcome="refuted" if refuted else self.outcome.value,
            replications=self.replications,
            exact=self.exact,
            level=self.level,
            effects=[effect.record() for effect in self.effects],
            ladder=list(self.ladder),
            failed_share=self.failure.share if self.failure else 0 if self.effects else None,
            failure_kind=self.failure.cause.kind if self.failure else None,
            failure_cause=str(self.failure.cause) if self.failure else "",
            note="" if self.outcome == Outcome.HOLDS and self.effects else self.note,
        )


def build_scenario_result(
    look: Look,
    compute_effects: Callable[[Look], list[Effect]],
    failure_level: float,
    min_count: int = MIN_INTERVAL_REPLICATIONS,
) -> ScenarioResult:
    """Judge one look: first its failed fits, and then its worst effect."""
    table = look.table
    exact = table.probabilities is not None
    effects = _add_error_of_truth(look, compute_effects) if len(table) >= (1 if exact else min_count) else []
    few = f"{len(table)} replications are too few to judge"
    result = ScenarioResult(
        table.scenario, Outcome.UNDECIDED, few, look.size, effects, exact=exact, proof=exact, failure=look.failure
    )
    if look.failure and look.has_excess_failures(failure_level):
        note = look.describe_failure() + (". To judge the rest, raise allow_failures" if effects else "")
        return replace(result, outcome=Outcome.ERROR, note=note, sample=look.get_address(look.failure.number))
    if not effects:
        return result
    effect = get_worst_effect(effects)
    is_shown = effect.row is not None and effect.outcome != Outcome.HOLDS
    sample = look.get_address(int(table.numbers[effect.row])) if is_shown else None
    result = replace(result, outcome=effect.outcome, note=effect.describe(), sample=sample, level=look.alpha or None)
    if effect.outcome == Outcome.HOLDS and look.is_failure_rate_undecided:
        return result.mark_undecided(f"{look.describe_failure()}, which is not shown to be within allow_failures")
    return result


def _add_error_of_truth(look: Look, compute_effects: Callable[[Look], list[Effect]]) -> list[Effect]:
    """The effects, with their intervals widened by the error of a simulated truth."""
    effects = compute_effects(look)
    table = look.table
    if table.truth_se is None:
        return effects
    reach = special.stdtrit(TRUTH_REPEATS - 1, look.alpha / 2) * table.truth_se
    for truth in (table.truth - reach, table.truth + reach):
        others = compute_effects(replace(look, table=replace(table, truth=truth)))
        effects = [replace(x, size=x.size | y.size) for x, y in zip(effects, others, strict=True)]
    return effects


def estimate_required_replications(result: ScenarioResult, alpha: float, effect_count: int = 0) -> int | None:
    """Return about how many would decide an undecided result, if its effects stay as measured.

    With the `effect_count` of a whole table, the number decides a fresh table nine times in ten.
    """
    effects = [x for x in result.effects if x.outcome == Outcome.UNDECIDED]
    if result.exact or not effects or any(x.warning for x in effects):
        return None
    growth = max(x.estimate_growth(alpha) for x in effects)
    if effect_count:
        # A rerun's estimates differ from these, and every one of its effects must be decided.
        chance_z = -special.ndtri(_ADVICE_MISS_RATE / (2 * effect_count))
        growth = max(x.estimate_growth(alpha, chance_z) for x in effects)
    return int(round_up(_ADVICE_FACTOR * max(growth, 1) * result.replications)) if growth < inf else None


def add_advice(result: ScenarioResult, needed: int | None, setting: str = "") -> ScenarioResult:
    """Add to an undecided finding's note the bound that it does show, and how many replications would decide."""
    if result.outcome != Outcome.UNDECIDED or result.exact or not result.effects:
        return result
    parts = [
        f"{result.note}, after {result.replications:,} replications",
        get_worst_effect(result.effects).describe_bound(),
    ]
    parts += [f"about {needed:,} would decide, if the effect stays as measured{setting}"] if needed else []
    return replace(result, note="; ".join(filter(None, parts)))
