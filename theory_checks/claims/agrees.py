"""Every part that both the estimator and the reference return is equal on every sample."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from theory_checks.arrays import Array
from theory_checks.claims.claim import (
    EstimatorClaim,
    EverySampleRule,
    Rule,
)
from theory_checks.claims.shared.gaps import (
    ACCURACY,
    ESTIMATE_GAP,
    Gaps,
    build_gap_effect,
    compute_data_rounding,
    compute_shape_rounding,
    measure_gaps_in_sd,
)
from theory_checks.errors import NotApplicableError, UsageError
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult, round_up
from theory_checks.inference.intervals import compute_robust_sd
from theory_checks.inference.look import Look
from theory_checks.methods.components import PARTS, Component, decode_components
from theory_checks.methods.method import Method
from theory_checks.methods.statistics import Magnitude
from theory_checks.replications import ESTIMATOR, REFERENCE, Fits, Replications
from theory_checks.settings import ROUNDING

_MAX_SUGGESTED_RTOL = 0.01
PART_NAMES = {
    "se": "standard error",
    "low": "interval's lower limit",
    "high": "interval's upper limit",
    "pvalue": "p-value",
}
_INTERCEPT = re.compile(r"\(?intercept\)?|const|_cons", re.IGNORECASE)
_GENERATED_NAME = re.compile(r"(coef_)?\[\d+\]|x?\d+|const")
_CANCELLATION_STEP = 2.0**-53
"""The spacing of floats just below 1. A p-value computed as 1 - cdf is a multiple of it."""
_CANCELLATION_ERROR = 8 * _CANCELLATION_STEP
"""The error of such a p-value: two steps in the cdf, doubled for two tails and again for the two estimators."""


@dataclass(frozen=True)
class Pair:
    """One estimand, as the estimator and the reference returned it."""

    name: str | None
    actual: Component
    expected: Component

    @property
    def parts(self) -> list[str]:
        return [part for part in PARTS if part in self.actual.values and part in self.expected.values]


@dataclass(frozen=True, eq=False)
class Agrees(EstimatorClaim):
    tolerance: float = 0.005
    rtol: float = 0.0
    rule: Rule = EverySampleRule()

    name = "agrees"
    statement = (
        "Each of the estimate, SE, interval and p-value that both the estimator and the reference return is equal "
        "on every sample, to numerical accuracy."
    )
    formula = r"T(x) = T_\mathrm{ref}(x)"
    compares = True
    compares_parts = True
    requires_target = False

    def get_methods(self) -> dict[str, Method]:
        return super().get_methods() | {"magnitude": Magnitude()}

    def validate_outputs(self, first_fits: Sequence[Fits], is_claimed: bool) -> None:
        if len(first_fits) < 2 or not all(fits.columns for fits in first_fits):
            return
        try:
            self.pair_components(first_fits[0], first_fits[1], self.target.estimands)
        except NotApplicableError as error:
            if is_claimed:
                raise UsageError(f"The claim agrees cannot be judged: {error}.") from None
            raise

    def get_required_columns(self, table: Replications) -> Sequence[str]:
        """A fit has failed if it lacks the first of the estimate, interval and p-value that both sides return."""
        offered = [table.fits[role].columns.keys() for role in (ESTIMATOR, REFERENCE) if table.fits[role].columns]
        options = [("estimate",), ("low", "high"), ("pvalue",)]
        return next((columns for columns in options if all(columns[0] in keys for keys in offered)), ())

    def may_have_wrong_estimand(self, result: ScenarioResult) -> bool:
        differs_in_estimate = any(effect.name == ESTIMATE_GAP and effect.size.value for effect in result.effects)
        return bool(self.target) and differs_in_estimate and super().may_have_wrong_estimand(result)

    def compute_effects(self, look: Look) -> list[Effect]:
        tolerance = look.settings.get_tolerance(self.tolerance)
        effects = []
        for pair, part, gaps in self.iterate_gaps(look):
            actual = pair.actual.values[part]
            expected = pair.expected.values[part]
            effect = build_gap_effect(gaps, actual, expected, tolerance, pair.name, PART_NAMES.get(part))
            if effect.outcome == Outcome.SUSPECT:
                effect = replace(effect, detail=effect.detail + _suggest_rtol(actual, expected))
            effects.append(effect)
        return effects

    def iterate_gaps(self, look: Look) -> Iterator[tuple[Pair, str, Gaps]]:
        """Yield the gaps in each part of each estimand."""
        table = look.table
        pairs = self.pair_components(table.fits[ESTIMATOR], table.fits[REFERENCE], table.estimands)
        rounding = compute_data_rounding(look)
        sds = [compute_robust_sd(x.actual.get_part("estimate")) for x in pairs if "estimate" in x.parts]
        for pair in pairs:
            yield from self._compare_parts(look, pair, rounding, sds)

    def _compare_parts(
        self, look: Look, pair: Pair, rounding: Array, sds: list[float]
    ) -> Iterator[tuple[Pair, str, Gaps]]:
        for part in pair.parts:
            actual = pair.actual.values[part]
            expected = pair.expected.values[part]
            is_finite = np.isfinite(actual) & np.isfinite(expected)
            is_equal = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
            is_mismatch = ~is_finite & ~is_equal
            if part == "pvalue":
                is_mismatch |= ~is_equal & (
                    (np.minimum(actual, expected) < 0) | (np.maximum(actual, expected) > 1 + ROUNDING)
                )
            if is_mismatch.any() or not is_finite.any():
                # NaN and infinity have no distance from a number, so they count as a gap of the whole value.
                gaps = Gaps(is_mismatch.astype(float), "of the value", is_exact=True)
            else:
                finite_gaps = self._measure_gaps(look, pair, part, is_finite, rounding, sds)
                sizes = np.zeros(len(actual))
                sizes[is_finite] = finite_gaps.sizes
                gaps = replace(finite_gaps, sizes=sizes)
            yield pair, part, gaps

    def _measure_gaps(self, look: Look, pair: Pair, part: str, rows: Array, rounding: Array, sds: list[float]) -> Gaps:
        """Return the gaps in one part, on the `rows` where both values are finite."""

        def get_expected(name: str) -> Array:
            return np.broadcast_to(pair.expected.get_part(name), rows.shape)[rows]

        def get_allowance(values: Array) -> Array:
            return look.settings.atol + (look.settings.rtol + self.rtol + ROUNDING) * np.abs(values)

        actual = pair.actual.values[part][rows]
        expected = pair.expected.values[part][rows]
        rounding = rounding[rows]
        allowance = get_allowance(expected)
        if part == "estimate":
            allowance += compute_shape_rounding(self.target, rounding)
            return measure_gaps_in_sd(actual, expected, allowance, rounding, sds)
        if part == "se":
            # An SE that is 0 in exact arithmetic is the rounding error of the estimate, or of a typical SE.
            allowance += ROUNDING * np.abs(get_expected("estimate")) + ACCURACY * np.median(np.abs(expected))
            return _measure_relative_gaps(actual, expected, allowance + rounding * np.abs(expected))
        if part == "pvalue":
            return _measure_pvalue_gaps(actual, expected, allowance, rounding)
        # A limit near 0 has the error of the estimate and the half-width from which it was computed.
        half_width = np.abs(get_expected("high") - get_expected("low")) / 2
        is_bounded = np.isfinite(pair.expected.values["high"] - pair.expected.values["low"])[rows]
        allowance = np.maximum(allowance, get_allowance(get_expected("estimate"))) + ACCURACY * half_width * is_bounded
        return measure_gaps_in_sd(actual, expected, allowance, rounding, [])

    def pair_components(self, fits: Fits, reference_fits: Fits, estimands: tuple[str | None, ...]) -> list[Pair]:
        """Match the two sides' estimands. Raise NotApplicable if they cannot be matched, or share no part."""
        actual = decode_components(fits, estimands)
        expected = decode_components(reference_fits, estimands)
        if self.target:
            pairs = list(map(Pair, estimands, actual.values(), expected.values(), strict=True))
        else:
            names = _match_names(list(actual), list(expected))
            is_single = len(actual) == len(expected) == 1
            pairs = [Pair(None if is_single else x, actual[x], expected[y]) for x, y in names.items()]
        if not any(pair.parts for pair in pairs):
            first = pairs[0]
            raise NotApplicableError(
                f"the estimator returns {', '.join(first.actual.values)} and the reference returns "
                f"{', '.join(first.expected.values)}, so they have no part in common"
            )
        return pairs


def _suggest_rtol(actual: Array, expected: Array) -> str:
    """Return a clause with the `rtol` that covers every gap, if that is small enough to be an optimiser's error."""
    with np.errstate(all="ignore"):
        relative_gap = np.where(actual == expected, 0, np.abs(actual / expected - 1)).max()
    if not 0 < relative_gap < _MAX_SUGGESTED_RTOL:
        return ""
    return f" (rtol={round_up(relative_gap):g} would allow every gap seen here)"


def _match_names(actual: list[str], expected: list[str]) -> dict[str, str]:
    """Map the estimator's names to the reference's: by name, or by index where one side has no names of its own."""

    def normalize_names(names: list[str]) -> dict[str, str]:
        normalized = {"const" if _INTERCEPT.fullmatch(name) else name: name for name in names}
        return normalized if len(normalized) == len(names) else {name: name for name in names}

    actual_names = normalize_names(actual)
    expected_names = normalize_names(expected)
    is_unnamed = any(all(map(_GENERATED_NAME.fullmatch, names)) for names in (actual, expected))
    shared = [name for name in actual_names if name in expected_names]
    is_subset = len(shared) == min(len(actual), len(expected))
    if is_subset and (len(actual) == len(expected) or not is_unnamed):
        return {actual_names[name]: expected_names[name] for name in shared}
    is_consistent = all(list(actual_names).index(name) == list(expected_names).index(name) for name in shared)
    if len(actual) == len(expected) and is_consistent and (is_unnamed or len(actual) == 1):
        return dict(zip(actual, expected, strict=True))
    raise NotApplicableError(
        f"the estimator's estimands ({', '.join(actual)}) do not match the reference's ({', '.join(expected)}). "
        "Return the same names from both, or select estimands with target"
    )


def _measure_relative_gaps(actual: Array, expected: Array, allowance: Array) -> Gaps:
    excess = np.maximum(np.abs(actual - expected) - allowance, 0)
    scale = np.abs(np.where(expected, expected, actual))
    return Gaps(excess / np.where(scale, scale, 1), "of the reference's SE")


def _measure_pvalue_gaps(actual: Array, expected: Array, allowance: Array, rounding: Array) -> Gaps:
    """Compare the z statistics that have these two-sided p-values, so that 1e-10 differs from 1e-20."""

    def convert_to_z(pvalues: Array) -> Array:
        return -special.ndtri(np.clip(pvalues, np.finfo(float).tiny, 1) / 2)

    is_cancelled = (actual % _CANCELLATION_STEP == 0) | (expected % _CANCELLATION_STEP == 0)
    allowance = allowance + _CANCELLATION_ERROR * is_cancelled
    nearest = np.clip(expected, actual - allowance, actual + allowance)
    expected_z = convert_to_z(expected)
    return Gaps(np.abs(convert_to_z(nearest) - expected_z) - rounding * (1 + expected_z), "in z")
