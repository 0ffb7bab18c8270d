"""Reordering the rows of all the data together changes no part of the output."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.agrees import PART_NAMES, Agrees, Pair
from theory_checks.claims.claim import Diagnostics, ScenarioContext, Stage
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult
from theory_checks.inference.intervals import Interval, compute_proportion_interval
from theory_checks.inference.look import Look
from theory_checks.introspection import describe_exception
from theory_checks.methods.method import Draws, Method
from theory_checks.methods.statistics import Magnitude
from theory_checks.models.generated import Generated
from theory_checks.models.rows import Dimension, measure_dimensions, permute_rows
from theory_checks.replications import ESTIMATOR, REFERENCE, Fits, Scenario
from theory_checks.settings import Thresholds
from theory_reports.document import PROBABILITY_UNIT

_RERUN = "rerun"
_PERMUTED_KEY_OFFSET = 2**128
_RERUN_KEY_OFFSET = 2**129
"""Added to a stream's key, which is below 2¹²⁸, so that each call on a sample gets its own random numbers."""
_PROBE_SIZE_RATIOS = (2, 4)
"""Multiples of n, so that a generator that needs an even n still gets one."""
_SIGN_TEST_THRESHOLDS = Thresholds(0.0, 0.15)
"""For a share that is 1/2 under the claim. With normal noise, a shift of about 1.5 Monte Carlo sd adds 0.15."""
_SIGN_TEST_COUNT = 1000
"""The sign tests of one check, over its scenarios, parts and looks, that share the false-alarm rate. A convention."""
_ZERO_ROUNDING = 1e-14
"""An estimate that stays below this, such as the intercept of centred data, is the rounding error of an exact 0."""
_FAILURE_HINT = (
    "A result also depends on the row order if the estimator breaks ties by index, or resamples rows with a fixed "
    "seed. Break ties by value, and draw random numbers from an argument rng."
)


def create_row_order(replication: int, row_count: int) -> Array:
    """Return a random permutation. It is reversed if it is the identity, which would test nothing."""
    order = np.random.default_rng(replication).permutation(row_count)
    return order[::-1] if np.array_equal(order, np.arange(row_count)) else order


def find_fixed_dimensions(model: Generated, scenario: Scenario) -> frozenset[Dimension]:
    """Return the axes that hold no rows: those whose length does not depend on n, such as a vector of contrasts."""

    def measure_sample(n: int) -> dict[Dimension, int]:
        return measure_dimensions(model.sample(np.random.default_rng(0), n, scenario.theta))

    try:
        lengths = measure_sample(scenario.n)
    except Exception as error:
        raise ModelError(f"drawing a sample raised {describe_exception(error)}") from error
    fixed = set(lengths)
    for ratio in _PROBE_SIZE_RATIOS:
        with suppress(Exception):  # The generator need not work outside the audit's sizes.
            fixed &= {dimension for dimension, _ in lengths.items() & measure_sample(ratio * scenario.n).items()}
    if len(fixed) == len(lengths):  # The generator ignores n, so the rows are the longest first axis.
        row_count = max((length for (_, axis), length in lengths.items() if not axis), default=0)
        fixed = {dimension for dimension, length in lengths.items() if length != row_count}
    if len(fixed) == len(lengths):
        raise NotApplicableError("the data hold no array, table or list of rows")
    return frozenset(fixed)


@dataclass(frozen=True)
class _Refit(Method):
    """A further call of the estimator on each sample."""

    method: Method
    is_estimator = True

    @property
    def batched(self) -> bool:  # type: ignore[override]
        return self.method.batched

    @property
    def function(self) -> object:
        return getattr(self.method, "function", self.method)


@dataclass(frozen=True)
class Permuted(_Refit):
    fixed: frozenset[Dimension] = frozenset()

    def __call__(self, draws: Draws) -> Fits:
        samples = []
        for replication, sample in enumerate(draws.samples, draws.start):
            samples.append(permute_rows(sample, self.fixed, partial(create_row_order, replication)))
        permuted = np.array(samples) if isinstance(draws.samples, np.ndarray) else samples
        return self.method(replace(draws, samples=permuted, key=draws.key + _PERMUTED_KEY_OFFSET))


@dataclass(frozen=True)
class Rerun(_Refit):
    """The same rows in the same order, with other random numbers."""

    def __call__(self, draws: Draws) -> Fits:
        fits = self.method(replace(draws, key=draws.key + _RERUN_KEY_OFFSET))
        if not fits.columns:
            return fits
        # Outside the roles of estimator and reference, a fit without an estimate would count as failed.
        return replace(fits, columns={"estimate": np.zeros((fits.size, 1))} | fits.columns)


@dataclass(frozen=True, eq=False)
class PermutationInvariant(Agrees):
    """The estimator on the permuted rows must agree with itself on the original rows, which is the reference."""

    fixed: frozenset[Dimension] = frozenset()

    name = "permutation-invariant"
    statement = "Reordering the rows of all the data together changes no part of the output."
    formula = r"T(x_{\pi(1)}, \ldots, x_{\pi(n)}) = T(x_1, \ldots, x_n)"
    compares = False
    in_survey = False

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        if not isinstance(context.model, Generated):
            return self
        return replace(self, fixed=context.derive(find_fixed_dimensions, context.model, context.scenario))

    def count_calls_per_sample(self, stage: Stage) -> int:
        return 3

    def get_methods(self) -> dict[str, Method]:
        return {
            ESTIMATOR: Permuted(self.estimator, self.fixed),
            REFERENCE: self.estimator,
            _RERUN: Rerun(self.estimator),
            "magnitude": Magnitude(),
        }

    def may_have_wrong_estimand(self, result: ScenarioResult) -> bool:
        return False

    def compute_effects(self, look: Look) -> list[Effect]:
        repeated = super().compute_effects(_select_role(look, _RERUN))
        if self._uses_randomness(look) or any(effect.outcome == Outcome.SUSPECT for effect in repeated):
            return list(self._compare_in_distribution(look))
        return [_add_row_order(effect, look) for effect in super().compute_effects(look)]

    def count_diagnostic_replications(self, result: ScenarioResult) -> int:
        return int(result.outcome == Outcome.SUSPECT)

    def diagnose(self, look: Look, result: ScenarioResult) -> Diagnostics:
        return Diagnostics([_FAILURE_HINT])

    def pair_components(self, fits: Fits, reference_fits: Fits, estimands: tuple[str | None, ...]) -> list[Pair]:
        return list(map(_round_exact_zero, super().pair_components(fits, reference_fits, estimands)))

    def _uses_randomness(self, look: Look) -> bool:
        incidents = look.table.fits[REFERENCE].incidents
        return getattr(self.estimator, "takes_rng", False) or any(incidents.get("used-global-random", ()))

    def _compare_in_distribution(self, look: Look) -> Iterator[Effect]:
        """Apply a sign test: under the claim, a permuted fit and a rerun are exchangeable given the original fit."""
        tolerance = look.settings.get_tolerance(self.tolerance)
        rerun_gaps = {(pair.name, part): gaps for pair, part, gaps in self.iterate_gaps(_select_role(look, _RERUN))}
        pairs = self.pair_components(look.table.fits[_RERUN], look.table.fits[REFERENCE], look.table.estimands)
        reruns = {pair.name: pair.actual.values for pair in pairs}
        for pair, part, gaps in self.iterate_gaps(look):
            if (pair.name, part) not in rerun_gaps:
                continue
            differs = gaps.exceeds(tolerance) | rerun_gaps[pair.name, part].exceeds(tolerance)
            expected = pair.expected.values[part][differs]
            permuted_distances = _measure_distances(pair.actual.values[part][differs], expected)
            rerun_distances = _measure_distances(reruns[pair.name][part][differs], expected)
            yield _build_sign_effect(look, permuted_distances, rerun_distances, pair.name, part)


def _select_role(look: Look, role: str) -> Look:
    """Return the look with the fits of `role` as the estimator's."""
    fits = look.table.fits
    return replace(look, table=replace(look.table, fits=fits | {ESTIMATOR: fits[role]}))


def _round_exact_zero(pair: Pair) -> Pair:
    if "estimate" not in pair.parts:
        return pair
    expected = pair.expected.values["estimate"]
    if not np.all(np.abs([pair.actual.values["estimate"], expected]) < _ZERO_ROUNDING):
        return pair
    others = [np.abs(values).max() for part, values in pair.expected.values.items() if part == "se"]
    if others and others[0] < _ZERO_ROUNDING:  # The estimand itself is on this scale.
        return pair
    return replace(pair, actual=replace(pair.actual, values=pair.actual.values | {"estimate": expected}))


def _add_row_order(effect: Effect, look: Look) -> Effect:
    if effect.outcome != Outcome.SUSPECT:
        return effect
    order = f"np.random.default_rng({look.table.numbers[effect.row]}).permutation(row_count)"
    return replace(effect, detail=f"with its rows in the order {order}, {effect.detail}")


def _measure_distances(actual: Array, expected: Array) -> Array:
    is_equal = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.where(is_equal, 0, np.nan_to_num(np.abs(actual - expected), nan=np.inf))


def _build_sign_effect(look: Look, permuted: Array, rerun: Array, estimand: str | None, part: str) -> Effect:
    noun = PART_NAMES.get(part, part)
    name = f"excess share of larger changes in the {noun}"
    count = int(np.sum(permuted != rerun))
    if not count:
        return Effect(name, Interval.exactly(0), PROBABILITY_UNIT, _SIGN_TEST_THRESHOLDS, "", "above", estimand)
    larger_count = int(np.sum(permuted > rerun))
    share = compute_proportion_interval(larger_count, count, look.alpha)
    # A failure is not confirmed on fresh data, so its bound is at the level of a confirmation.
    strict = compute_proportion_interval(larger_count, count, look.settings.confirmation_level / _SIGN_TEST_COUNT)
    size = Interval(share.value, strict.low, share.high, share.mcse) - 0.5
    detail = f"reordering the rows changes the {noun} more than a new seed does on {larger_count} of {count} samples"
    caveat = "The estimator is random, so the effect of the row order was compared with that of a new seed."
    return Effect(name, size, PROBABILITY_UNIT, _SIGN_TEST_THRESHOLDS, detail, "above", estimand, caveat=caveat)
