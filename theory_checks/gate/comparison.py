"""Test whether a known failure has grown. Only the same effect at the same point is ever compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import asinh, exp, hypot, log, sinh, sqrt
from statistics import fmean, stdev

from scipy import stats

from theory_reports.document import PROBABILITY_UNIT, Effect, Measure, Probe, Result, Verdict
from theory_reports.formatting import place

_ALPHA = 1e-9
"""The level of a test for growth on independent samples. It is a confirmation's, with normal quantile 6.1."""
_SAME_SAMPLES_ALPHA = 0.01
"""The level on identical samples, where unchanged code gives identical numbers and so no false alarm. A convention."""
_MIN_RELATIVE_GROWTH = 0.25
"""The proportion by which an effect or a failure rate must grow. A convention."""
_MIN_RELATIVE_GROWTH_OF_MAXIMUM = 0.75
"""The same for a quantity that is compared without an interval. A convention, under 1 so that a doubling counts."""
_MIN_GROWTH_IN_TOLERANCES = 0.5
"""The growth that an effect near 0 also needs, as a proportion of its tolerance. A convention."""
_MIN_SAME_SAMPLES_GROWTH_IN_HALF_WIDTHS = 0.5
"""The growth needed on identical samples, in half-widths of the baseline's interval: 6.1 / 2, about 3 standard errors.
A convention."""
_SEARCH_WIDENING = 3
"""The factor that widens an interval from the search's confidence level to the confirmation's. A convention, which
reaches the confirmation's quantile of 6.1 from any quantile above 2.03."""
_TABLE_WIDENING = 2
"""The same for a study or a table, which has one analysis at level 0.001: the normal quantiles are 6.1 and 3.3."""
_UNRELIABLE_INTERVAL_WIDENING = 3
"""The further factor for an interval whose level is in doubt, as under a heavy tail. A convention."""
_MIN_BIAS_GROWTH_IN_MCSE = 10
"""The search's widening of a table's quantile, 3 × 3.3, for a bias that has only a Monte Carlo standard error."""
_MIN_LARGE_BIAS_IN_SD = 1
"""The bias above which the error of the estimated sd is comparable with that of the mean. A convention."""
_SD_ERROR_FACTOR = 25
"""With R replications, this over √R is six relative standard errors of an estimated sd up to a kurtosis of 70:
6 × √(70 − 1) / 2 = 24.9."""
_PILOT_UNIT_ERROR = 2
"""The relative error of an asymptotic claim's unit, which comes from the quartiles of as few as 100 fits. A
convention."""
_MIN_MAXIMUM_COUNT = 5
"""The number of points from which maxima are compared by Student's test. A convention."""
_MAX_SINH_ARGUMENT = 700
"""sinh overflows beyond 710."""
_BIAS = "bias"
"""The id that the measure and its effect share in results.json."""


@dataclass(frozen=True)
class EffectSize:
    """One effect at one point, signed so that larger is worse."""

    probe: Probe
    effect: Effect
    size: float
    lower_error: float
    """The distance from `size` to the lower limit of its interval, at the level of a confirmation."""
    upper_error: float
    tolerance: float
    is_in_target_units: bool
    """The numbers were converted from `effect.unit`."""

    @property
    def unit(self) -> str:
        return "in the target's units" if self.is_in_target_units else self.effect.unit

    @property
    def is_maximum(self) -> bool:
        """Whether this is a maximum over samples, which has no interval and changes with the seed."""
        return self.effect.low == self.effect.high and not self.probe.exact

    @property
    def is_refuting(self) -> bool:
        """Whether the effect is beyond the tolerance at the confidence level of a confirmation."""
        if self.probe.outcome == "refuted":
            return _is_beyond_tolerance(self.effect)
        if self.effect.trusted is False or self.probe.ladder:
            return False
        return self.size - self.lower_error > self.tolerance

    @property
    def unit_error(self) -> float:
        """The relative error of the unit. Most units, such as the estimator's sd, are estimates themselves."""
        if self.probe.exact or self.is_in_target_units or self.effect.unit == PROBABILITY_UNIT:
            return 0
        if self.probe.ladder:
            return _PILOT_UNIT_ERROR
        return _SD_ERROR_FACTOR / sqrt(self.probe.replications)


def find_growth(old: Result, new: Result, same_streams: bool) -> str | None:
    """Describe what has grown at any point that both runs evaluated."""
    old_probes = old.get_last_probes()
    pairs: list[tuple[EffectSize, EffectSize]] = []
    for point, new_probe in new.get_last_probes().items():
        old_probe = old_probes.get(point)
        if old_probe is None:
            continue
        same_samples = same_streams and _has_same_stage_and_size(old_probe, new_probe)
        if growth := find_growth_at_point(old_probe, old.measures, new_probe, new.measures, same_samples):
            return growth
        pairs += _pair_effects(old_probe, old.measures, new_probe, new.measures)
    return _find_growth_of_maxima(pairs)


def find_growth_at_point(
    old: Probe, old_measures: Sequence[Measure], new: Probe, new_measures: Sequence[Measure], same_samples: bool
) -> str | None:
    """Describe an effect or a failure rate that has grown at one point."""
    for before, after in _pair_effects(old, old_measures, new, new_measures):
        if _has_grown(before, after, same_samples):
            component = f" of {after.effect.component}" if after.effect.component else ""
            sizes = f"from {before.size:.3g} to {after.size:.3g} {after.unit}".rstrip()
            return f"At {new.point}, the size of the {after.effect.name}{component} grew {sizes}."
    return _find_failure_rate_growth(old, new, same_samples)


def find_hidden_regression(old: Result, new: Result) -> str | None:
    """Describe a regression that failed fits or an undecided point in `old` would otherwise hide."""
    if old.verdict == Verdict.FAIL and not old.has_error and not any(probe.failed_share for probe in old.probes):
        return None
    old_probes = old.get_last_probes()
    old_sizes = [size for probe in old.probes for size in _compute_sizes(probe, old.measures)]
    suspected = {size.effect.name for size in old_sizes if _is_beyond_tolerance(size.effect)}
    had_unmeasured_errors = any(map(_is_unmeasured_error, old.probes))
    for point, probe in new.get_last_probes().items():
        if _is_unmeasured_error(probe) and not had_unmeasured_errors:
            return f"At {point}, {probe.note}."
        old_probe = old_probes.get(point)
        pairs = _pair_effects(old_probe, old.measures, probe, new.measures) if old_probe else ()
        compatible = [after.effect for before, after in pairs if _intervals_overlap(before.effect, after.effect)]
        for size in _compute_sizes(probe, new.measures):
            if size.is_refuting and size.effect.name not in suspected and size.effect not in compatible:
                location = f" at {point}" if point else ""
                return f"The {size.effect.name}{location} is beyond the tolerance, which the baseline does not show."
    return _find_bias_growth(old, new)


def find_refuting_effect(result: Result) -> EffectSize | None:
    """Return an effect by which the fits that succeeded refute the claim, whatever the verdict is."""
    sizes = (size for probe in result.get_last_probes().values() for size in _compute_sizes(probe, result.measures))
    return next((size for size in sizes if size.is_refuting), None)


def _has_grown(old: EffectSize, new: EffectSize, same_samples: bool) -> bool:
    """On the same samples there is no sampling noise, so a smaller growth counts."""
    if old.is_maximum or new.is_maximum:
        return same_samples and new.size > (1 + _MIN_RELATIVE_GROWTH_OF_MAXIMUM) * max(old.size, new.tolerance)
    growth = new.size - old.size
    min_growth = max(_MIN_RELATIVE_GROWTH * abs(old.size), _MIN_GROWTH_IN_TOLERANCES * abs(new.tolerance))
    if new.size <= new.tolerance or growth <= min_growth:
        return False
    if same_samples:
        return growth > _MIN_SAME_SAMPLES_GROWTH_IN_HALF_WIDTHS * min(old.lower_error, old.upper_error)
    return growth > hypot(old.upper_error, new.lower_error, old.unit_error * old.size, new.unit_error * old.size)


def _find_bias_growth(old: Result, new: Result) -> str | None:
    """Compare a large bias in the target's units, since its interval in sd is wide or undefined."""
    effects = [effect for probe in new.probes for effect in probe.effects if effect.name == _BIAS]
    if not any(x.value is None or abs(x.value) > max(_MIN_LARGE_BIAS_IN_SD, x.tolerance or 0) for x in effects):
        return None
    old_biases = {(str(x.where), x.component): x for x in old.measures if x.name == _BIAS}
    for after in (x for x in new.measures if x.name == _BIAS):
        before = old_biases.get((str(after.where), after.component))
        if before is None or before.value is None or after.value is None:
            continue
        noise = _MIN_BIAS_GROWTH_IN_MCSE * hypot(before.mcse or 0, after.mcse or 0)
        if abs(after.value) - abs(before.value) > max(noise, _MIN_RELATIVE_GROWTH * abs(before.value)):
            return f"The bias grew from {before.value:.3g} to {after.value:.3g} ({place(after.where) or 'all rows'})."
    return None


def _find_growth_of_maxima(pairs: list[tuple[EffectSize, EffectSize]]) -> str | None:
    """On different samples, a log ratio of maxima is symmetric about 0, so Student's test applies across points."""
    by_component: dict[str | None, list[float]] = {}
    for old, new in pairs:
        is_comparable = old.is_maximum and _has_same_stage_and_size(old.probe, new.probe)
        if is_comparable and min(old.size, new.size) > old.tolerance:
            by_component.setdefault(new.effect.component, []).append(log(new.size / old.size))
    for log_ratios in by_component.values():
        point_count = len(log_ratios)
        if point_count < _MIN_MAXIMUM_COUNT:
            continue
        mean = fmean(log_ratios)
        standard_error = stdev(log_ratios) / sqrt(point_count)
        noise = stats.t.isf(_ALPHA, point_count - 1) * standard_error
        if mean > max(log(1 + _MIN_RELATIVE_GROWTH_OF_MAXIMUM), noise):
            return f"Over {point_count} points, the worst sample is {exp(mean):.3g} times as far off."
    return None


def _find_failure_rate_growth(old: Probe, new: Probe, same_samples: bool) -> str | None:
    old_rate = old.failed_share
    new_rate = new.failed_share
    if old_rate is None or new_rate is None or old.exact != new.exact:
        return None
    if new_rate <= (1 + _MIN_RELATIVE_GROWTH) * old_rate:
        return None
    # Fisher's exact test, one-sided.
    old_count = round(old_rate * old.replications)
    new_count = round(new_rate * new.replications)
    fit_count = old.replications + new.replications
    p_value = stats.hypergeom.sf(new_count - 1, fit_count, old_count + new_count, new.replications)
    is_large = new_rate > (1 + _MIN_RELATIVE_GROWTH_OF_MAXIMUM) * old_rate
    if new.exact or p_value < _ALPHA or (same_samples and (is_large or p_value < _SAME_SAMPLES_ALPHA)):
        return f"At {new.point}, the share of failed fits grew from {old_rate:.1%} to {new_rate:.1%}."
    return None


def _is_unmeasured_error(probe: Probe) -> bool:
    """Whether a crash, a timeout or an error in the model left no fits to count."""
    return probe.outcome == "error" and probe.failed_share is None


def _intervals_overlap(old: Effect, new: Effect) -> bool:
    if old.low is None or old.high is None or new.low is None or new.high is None:
        return True
    return old.low <= new.high and new.low <= old.high


def _is_beyond_tolerance(effect: Effect) -> bool:
    tolerance = effect.tolerance or 0
    is_above = effect.side != "below" and effect.low is not None and effect.low > tolerance
    is_below = effect.side != "above" and effect.high is not None and effect.high < -tolerance
    return is_above or is_below


def _has_same_stage_and_size(old: Probe, new: Probe) -> bool:
    return (old.stage, old.replications) == (new.stage, new.replications)


def _pair_effects(
    old: Probe, old_measures: Sequence[Measure], new: Probe, new_measures: Sequence[Measure]
) -> Iterator[tuple[EffectSize, EffectSize]]:
    old_sizes = {(x.effect.name, x.effect.component, x.unit): x for x in _compute_sizes(old, old_measures)}
    estimands = list(dict.fromkeys(effect.component for effect in new.effects))
    for after in _compute_sizes(new, new_measures):
        # The baseline may identify an estimand only by its index, where the fit now names it.
        for component in (after.effect.component, f"[{estimands.index(after.effect.component)}]"):
            if before := old_sizes.get((after.effect.name, component, after.unit)):
                yield before, after
                break


def _get_widening(probe: Probe, effect: Effect) -> float:
    """Return the factor that brings an interval to the level of a confirmation."""
    if probe.stage == "confirm":
        widening = 1
    elif probe.point.n:
        widening = _SEARCH_WIDENING
    else:
        widening = _TABLE_WIDENING
    if probe.outcome in ("undecided", "error") and not effect.trusted:
        widening *= _UNRELIABLE_INTERVAL_WIDENING
    return widening


def _compute_sizes(probe: Probe, measures: Sequence[Measure]) -> Iterator[EffectSize]:
    """A bias is converted to the target's units. In units of the sd, the bias of c·T has a limit as c grows."""
    location = probe.point.model_dump(exclude={"choices"}) if probe.point.n else probe.point.parameters
    biases = {x.component: x.value for x in measures if x.name == _BIAS and location.items() <= x.where.items()}
    for effect in probe.effects:
        if effect.value is None or effect.low is None or effect.high is None:
            continue
        bias = biases.get(effect.component) if effect.name == _BIAS and effect.value else None
        scale = abs(bias / effect.value) if bias else 1
        size = {"both": abs(effect.value), "above": effect.value, "below": -effect.value}[effect.side]
        low, high = (effect.low, effect.high) if size == effect.value else (-effect.high, -effect.low)
        widening = _get_widening(probe, effect)
        # A large effect is a ratio to an estimated unit, so its error is multiplicative. asinh is linear near 0.
        transformed_limit = asinh(size) - widening * (asinh(size) - asinh(low))
        lower_limit = sinh(max(transformed_limit, -_MAX_SINH_ARGUMENT))
        yield EffectSize(
            probe,
            effect,
            size=scale * size,
            lower_error=scale * min(size - lower_limit, widening * (size - low)),
            upper_error=scale * widening * (high - size),
            tolerance=scale * (effect.tolerance or 0),
            is_in_target_units=bool(bias),
        )
