"""A user's own theorem: the mean of a number that each replication gives."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import Any, Literal, Self

import numpy as np

from theory_checks.arrays import copy_sample
from theory_checks.claims.claim import (
    EstimatorClaim,
    SequentialRule,
)
from theory_checks.claims.registry import CLAIMS
from theory_checks.errors import UsageError
from theory_checks.inference.effects import Effect, ScenarioResult
from theory_checks.inference.intervals import compute_mean_interval
from theory_checks.inference.look import Look
from theory_checks.inference.measures import Performance, build_measure
from theory_checks.inference.scan import Score, standardise_errors
from theory_checks.introspection import describe_exception
from theory_checks.methods.columns import UnreadableOutputError, to_vector
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.method import Draws
from theory_checks.methods.reducing import Reducing, get_arguments
from theory_checks.models.model import Model
from theory_checks.models.target import NO_TARGET, Target, get_all_parameters, get_requested_arguments, resolve_target
from theory_checks.settings import MEAN_THRESHOLDS, Settings, Thresholds, get_probability_thresholds
from theory_reports.document import PROBABILITY_UNIT, Measure

_RELATIONS = {"both": ("", "="), "above": ("at most ", r"\le"), "below": ("at least ", r"\ge")}


@dataclass(frozen=True, eq=False, kw_only=True)
class Expectation(EstimatorClaim):
    """After `about`, its estimator gives the user's number, and its target is the mean that is claimed."""

    name: str  # type: ignore[misc]
    statement: str  # type: ignore[misc]
    formula: str  # type: ignore[misc]
    rule: SequentialRule
    number: Callable[..., Any]
    claimed: Any
    side: Literal["both", "above", "below"]
    within: tuple[float, float]
    own: Settings
    """Its own tolerance and margin."""
    requires_target = False
    supports_tables = True
    has_scores = True

    def about(self, estimator: Estimator, reference: Estimator | None, model: Model) -> Self:
        wanted = get_requested_arguments(
            self.number, model, ["output", "data", "truth", "n"], f"the function of {self.name}"
        )
        claimed = resolve_target(self.claimed, model)
        if len(claimed.names) > 1:
            raise UsageError(f"The mean that {self.name} claims must be one number.")
        truth = estimator.target if "truth" in wanted else NO_TARGET
        if truth.simulation:
            raise UsageError(f"A simulated target is no sample's truth. Give it as the mean that {self.name} claims.")
        method = _Number(estimator.function, claimed, failed=estimator.failed, claim=self, takes=wanted, truth=truth)
        return replace(self, estimator=method, target=replace(claimed, label=self.name))

    def as_data(self) -> dict[str, Any]:
        """The arguments of `expectation`, without its functions. A table already holds their values."""
        relation = {"both": "equals", "above": "at_most", "below": "at_least"}[self.side]
        claimed = self.claimed if isinstance(self.claimed, int | float) else ""
        thresholds = self.own.model_dump(include={"tolerance", "margin"})
        return {"name": self.name, relation: claimed, "within": list(map(float, self.within)), **thresholds}

    def compute_effects(self, look: Look) -> list[Effect]:
        [x], evidence, (low, high) = look.estimands(), look.evidence, self.within
        claimed, errors, is_bounded = float(np.mean(x.truth)), x.errors, isfinite(high - low)
        # With bounds, outcomes not yet seen may lie anywhere between them.
        gap = compute_mean_interval(errors, look.alpha, (high - low) / 2) if is_bounded else evidence.bound_mean(errors)
        if self.within == (0, 1):
            default = get_probability_thresholds(claimed) if 0 < claimed < 1 else Thresholds(0, 0.001)
        else:
            unit = (
                evidence.compute_unit(errors) if np.ptp(errors) else abs(gap.value) or (high - low if is_bounded else 1)
            )
            default = Thresholds(MEAN_THRESHOLDS.tolerance * unit, MEAN_THRESHOLDS.margin * unit)
        thresholds = look.settings.resolve_thresholds(self.own.resolve_thresholds(default)).widened(
            look.settings.get_allowance(claimed)
        )
        relation = _RELATIONS[self.side][0]
        detail = f"the mean is {claimed + gap.value:.5g}, where {relation}{claimed:.5g} was claimed"
        warning = None if is_bounded else evidence.check_tail(errors, "the number")
        unit_name = PROBABILITY_UNIT if self.within == (0, 1) else ""
        return [Effect("difference", gap, unit_name, thresholds, detail, self.side, warning=warning)]

    def compute_scores(self, look: Look) -> list[Score]:
        [estimand] = look.estimands()
        [effect] = self.compute_effects(look)
        if self.within == (0, 1):
            variance = abs(effect.thresholds.margin) or 1e-3  # So that a window with no event has an error.
            return [Score(effect.name, estimand.errors, effect.unit, effect.thresholds, self.side, variance=variance)]
        values, scale = standardise_errors(estimand.errors)
        thresholds = Thresholds(effect.thresholds.tolerance / scale, effect.thresholds.margin / scale)
        return [Score(effect.name, values, "sd", thresholds, self.side)]

    def compute_measures(self, look: Look) -> list[Measure]:
        return [build_measure(look, self.name, Performance(look, x).mean(x.estimates)) for x in look.estimands()]

    def may_have_wrong_estimand(self, result: ScenarioResult) -> bool:
        return False


@dataclass(frozen=True, eq=False, kw_only=True)
class _Number(Reducing):
    claim: Expectation
    takes: list[str]
    truth: Target

    def reduce(self, output: Any, draws: Draws, row: int, again: Callable[..., Any]) -> dict[str, Any]:
        sample, scenario, (low, high) = draws.samples[row], draws.scenario, self.claim.within
        given = get_all_parameters(draws.model, scenario) | getattr(sample, "drawn", {})
        given |= {"output": output, "n": scenario.n}
        if "data" in self.takes:
            data = copy_sample(get_arguments(sample))
            given["data"] = data[0] if len(data) == 1 else tuple(data)
        if "truth" in self.takes:
            given["truth"] = self.truth.of(sample, scenario)
        whose = f"returned an output for which the function of {self.claim.name}"
        if given.get("truth", 0) is None:
            raise UnreadableOutputError(f"{whose} has no truth. Give target, or have the generator return a tc.Sample")
        try:
            number = self.claim.number(**{name: given[name] for name in self.takes})
        except Exception as error:
            raise UnreadableOutputError(f"{whose} raised {describe_exception(error)}") from error
        values = to_vector([] if number is None else number)
        if len(values) != 1 or not low <= values[0] <= high:
            gave = f"{values[0]:g}" if len(values) == 1 else f"{len(values)} values"
            raise UnreadableOutputError(f"{whose} gave {gave}, where one number between {low:g} and {high:g} is needed")
        return {"estimate": values}


def expectation(
    name: str,
    function: Callable[..., Any],
    *,
    equals: Any = None,
    at_most: Any = None,
    at_least: Any = None,
    within: tuple[float, float] = (-inf, inf),
    tolerance: float | None = None,
    margin: float | None = None,
) -> Expectation:
    """Your own claim about a mean, to list among the `claims` of an audit or a study.

    Parameters
    ----------
    name
        What reports, baselines and waivers call it, such as "false-discovery-rate".
    function
        It gives one number for each replication. It takes by name any of `output` (what the estimator returned,
        unread), `data`, `truth`, `n` and the model's parameters.
    equals, at_most, at_least
        What is claimed of that number's mean: a number, or a function of `n` and the parameters. Give one of the three.
    within
        Bounds that the number never passes, such as `(0, 1)` for a rate or an event.
    tolerance, margin
        What the claim forgives and what a pass guarantees, in the number's own units. The defaults are those of a
        probability if `within=(0, 1)`, and otherwise 0.005 and 0.05 of the number's sd.

    Examples
    --------
    >>> expectation("below-the-mean", lambda output, loc: output < loc, equals=0.5, within=(0, 1)).statement
    'The mean of below-the-mean is 0.5.'
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .-]*", name) or name in CLAIMS:
        raise UsageError(f"{name!r} cannot name an expectation. Use words and hyphens that name no built-in claim.")
    if not callable(function):
        raise UsageError(f"{name} needs a function that gives a number for each replication, not {function!r}.")
    given: list[Any] = [x for x in zip(_RELATIONS, (equals, at_most, at_least), strict=True) if x[1] is not None]
    if len(given) != 1:
        raise UsageError(f"Give {name} one of equals, at_most and at_least.")
    if np.shape(within) != (2,) or np.asarray(within).dtype.kind not in "fi" or not within[0] < within[1]:
        raise UsageError(f"within={within!r} must be (low, high), as in (0, 1).")
    [(side, claimed)] = given
    words, sign = _RELATIONS[side]
    value = f"{claimed:g}" if isinstance(claimed, int | float) else ""
    return Expectation(
        Estimator(function, NO_TARGET),
        NO_TARGET,
        name=name,
        statement=f"The mean of {name} is {words}{value or 'the value given'}.",
        formula=rf"\operatorname{{E}} g {sign} {value or 'c'}",
        # The sampler may be what is tested, so nothing is taken from the model's density.
        rule=SequentialRule(bounded=isfinite(within[1] - within[0]), tests_sampler=True),
        number=function,
        claimed=claimed,
        side=side,
        within=(within[0], within[1]),
        own=Settings().updated(tolerance=tolerance, margin=margin),
    )
