"""The score identities: by simulation against the model's sampler and, for a bundled family, by quadrature."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar, Self, cast

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.claim import Claim, CompoundClaim, Part, Rule, ScenarioContext, SequentialRule
from theory_checks.errors import ModelError
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult, get_worst_effect
from theory_checks.inference.intervals import Interval
from theory_checks.inference.look import Look
from theory_checks.introspection import describe_exception
from theory_checks.methods.method import Draws, Method
from theory_checks.models.scores import Differentiator
from theory_checks.replications import Fits, Scenario
from theory_checks.settings import MEAN_THRESHOLDS, VARIANCE_THRESHOLDS, Thresholds
from theory_checks.theorems.bundled import IDENTITY_TOLERANCE, Bundled

_MIN_OBSERVATIONS = 100
_MIN_MODEL_REPLICATIONS = 300
"""At the default n of 20 or more, these hold twice the 3,000 observations that a pass of a mean needs."""
_OBSERVATION_THRESHOLDS = Thresholds(VARIANCE_THRESHOLDS.tolerance, 0.1)
_SAMPLE_THRESHOLDS = Thresholds(VARIANCE_THRESHOLDS.tolerance, 0.2)
"""A whole sample gives one value of UUᵀ, of relative sd √2. This margin takes 2,000 samples, and 0.05 takes 25,000."""
_NEGATED_RATIO = -0.5
"""Two sides whose ratio is below this on the diagonal are described as opposite in sign. It bears on no verdict."""
_FAMILY_RULE = SequentialRule(tests_sampler=True)

VARIANCE = "Var U"
OBSERVED = "E I"
EXPECTED = "J"


class ModelScoreRule(SequentialRule):
    """For a user's model, where every observation of a sample is evidence: few scenarios and few replications."""

    is_asymptotic = True

    @property
    def min_replications(self) -> int:
        return _MIN_MODEL_REPLICATIONS

    def estimate_calls(self, scenario_count: int) -> int:
        return _MIN_MODEL_REPLICATIONS


@dataclass(frozen=True)
class _Derivatives(Method):
    differentiator: Differentiator

    def __call__(self, draws: Draws) -> Fits:
        try:
            with np.errstate(all="ignore"):
                values = self.compute_values(draws)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"its log-likelihood raised {describe_exception(error)}") from error
        if not np.isfinite(values).all():
            raise ModelError("the derivatives of its log-likelihood are not finite on a sample that it drew")
        return Fits.of(values)

    def compute_values(self, draws: Draws) -> Array:
        return self.differentiator.compute_scores(draws.model, draws.samples)


class _ObservedInformation(_Derivatives):
    def compute_values(self, draws: Draws) -> Array:
        return self.differentiator.compute_observed_information(draws.model, draws.samples)


class _Moments(_Derivatives):
    def compute_values(self, draws: Draws) -> Array:
        return np.stack(self.differentiator.compute_moments(draws.model, draws.samples, draws.start), axis=1)


@dataclass(frozen=True, eq=False)
class _ScoreIdentity(Claim):
    build_differentiator: Callable[[Any, Scenario], Differentiator]
    rule: Rule = _FAMILY_RULE
    differentiator: Differentiator = None  # type: ignore[assignment]
    identities: ClassVar[tuple[str, ...]]

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        return replace(self, differentiator=context.derive(self.build_differentiator, context.model, context.scenario))


class ScoreMeanZero(_ScoreIdentity):
    identities = ("E U = 0",)

    def get_methods(self) -> dict[str, Method]:
        return {"score": _Derivatives(self.differentiator)}

    def compute_effects(self, look: Look) -> list[Effect]:
        differentiator = self.differentiator
        thresholds = look.settings.resolve_thresholds(MEAN_THRESHOLDS)
        effects = []
        rows = zip(differentiator.names, look.table.values("score"), differentiator.min_score_sds, strict=True)
        for name, scores, min_sd in rows:
            unit = max(look.evidence.compute_unit(scores), min_sd) * look.table.scenario.n**0.5
            size = look.evidence.bound_mean(scores) / unit
            effect = Effect("mean score", size, "sd of one observation's", thresholds, component=name)
            if effect.outcome == Outcome.SUSPECT:
                effect = replace(effect, detail=f"the sampler and the log-likelihood disagree in {name}")
            effects.append(effect)
        return effects


@dataclass(frozen=True, eq=False)
class ScoreVariance(_ScoreIdentity):
    comparisons: tuple[tuple[str, str], ...] = ((VARIANCE, EXPECTED), (OBSERVED, EXPECTED))
    thresholds: Thresholds = VARIANCE_THRESHOLDS
    expected: Array | None = None
    identities = ("Var U = J", "E I = J")

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        bound = super().bind(context, pilots)
        bound.differentiator.require_smoothness()
        if not any(EXPECTED in pair for pair in self.comparisons):
            return bound
        return replace(bound, expected=context.derive(context.model.compute_expected_information, context.scenario))

    def get_methods(self) -> dict[str, Method]:
        if any(VARIANCE in pair for pair in self.comparisons):
            return {"matrices": _Moments(self.differentiator)}
        return {"matrices": _ObservedInformation(self.differentiator)}

    def compute_effects(self, look: Look) -> list[Effect]:
        names = self.differentiator.names
        matrices = look.table.values("matrices").reshape(-1, len(names), len(names), len(look.table))
        sides = {VARIANCE: matrices[0], OBSERVED: matrices[-1]}
        if self.expected is not None:
            sides[EXPECTED] = self.expected[..., None]
        return [effect for pair in self.comparisons for effect in self._compare_sides(look, sides, *pair)]

    def _compare_sides(self, look: Look, sides: dict[str, Array], left: str, right: str) -> list[Effect]:
        names = self.differentiator.names
        thresholds = look.settings.resolve_thresholds(self.thresholds)
        left_means = sides[left].mean(axis=-1)
        right_means = sides[right].mean(axis=-1)
        sds = np.sqrt(np.abs(np.diag(sides[OBSERVED].mean(axis=-1))))
        sds = np.maximum(sds, self.differentiator.min_score_sds)
        cause = "information is wrong, or is not that of the sampler's design"
        if right != EXPECTED:
            cause = "the sampler and the log-likelihood disagree"
        if np.all(np.diag(right_means) < _NEGATED_RATIO * np.abs(np.diag(left_means))):
            cause = f"{'information' if right == EXPECTED else 'loglikelihood'} has the opposite sign"
        effects = []
        for i, j in product(range(len(names)), repeat=2):
            if i > j and np.isclose(right_means[i, j], right_means[j, i], rtol=thresholds.tolerance, atol=0):
                continue
            gap = look.evidence.bound_mean(sides[left][i, j] - sides[right][i, j]) / (sds[i] * sds[j])
            entry = f"({names[i]}, {names[j]})" if len(names) > 1 else names[0]
            detail = f"for {entry}, {left} = {left_means[i, j]:.5g} and {right} = {right_means[i, j]:.5g}"
            effect = Effect(f"gap in {left}", gap, "of J", thresholds, detail, component=entry)
            if effect.outcome == Outcome.SUSPECT:
                effect = replace(effect, detail=f"{cause}: {detail}")
            effects.append(effect)
        return effects


@dataclass(frozen=True, eq=False)
class ModelScoreVariance(CompoundClaim):
    """Var U = E I at `largest_n`, where the score's tails are lightest, and then E I = J at the scenario's n."""

    identity: ScoreVariance
    largest_n: int
    rule = ModelScoreRule(tests_sampler=True)

    def combine_parts(self, context: ScenarioContext) -> Generator[Part, ScenarioResult, ScenarioResult]:
        thresholds = _OBSERVATION_THRESHOLDS if context.model.is_iid else _SAMPLE_THRESHOLDS
        claim = replace(self.identity, comparisons=((VARIANCE, OBSERVED),), thresholds=thresholds)
        results = [(yield Part(claim, self.largest_n))]
        if "information" in context.model.pieces and results[0].outcome not in (Outcome.SUSPECT, Outcome.ERROR):
            # The observed information of a large sample varies little, so the usual margin is affordable there.
            thresholds = VARIANCE_THRESHOLDS if context.scenario.n == self.largest_n else thresholds
            claim = replace(self.identity, comparisons=((OBSERVED, EXPECTED),), thresholds=thresholds)
            results.append((yield Part(claim, context.scenario.n)))
        deciding = max(results, key=lambda result: (result.outcome.severity, result.margin_ratio))
        return replace(deciding, effects=[effect for result in results for effect in result.effects])


@dataclass(frozen=True, eq=False)
class WithQuadrature(CompoundClaim):
    """A bundled family's score identity: by quadrature against scipy's density first, and then by simulation."""

    identity: _ScoreIdentity
    rule = _FAMILY_RULE

    def combine_parts(self, context: ScenarioContext) -> Generator[Part, ScenarioResult, ScenarioResult]:
        scenario = context.scenario
        errors = context.derive(cast(Bundled, context.model).identity_errors, scenario)
        thresholds = Thresholds(IDENTITY_TOLERANCE, IDENTITY_TOLERANCE)
        exact = [
            Effect(f"gap in {x}", Interval.exactly(errors[x]), "of J", thresholds) for x in self.identity.identities
        ]
        if (worst := get_worst_effect(exact)).outcome == Outcome.SUSPECT:
            note = f"the {context.model.name} family is at fault: by quadrature, {worst.describe()}"
            return ScenarioResult(scenario, Outcome.SUSPECT, note, effects=exact, exact=True, proof=True)
        simulated = yield Part(self.identity, max(scenario.n, _MIN_OBSERVATIONS))
        return replace(simulated, scenario=scenario, effects=[*simulated.effects, *exact])
