"""Shifting or rescaling the data moves the estimate as it moves the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from theory_checks.arrays import Array
from theory_checks.claims.claim import (
    EstimatorClaim,
    EverySampleRule,
    Rule,
    ScenarioContext,
    Stage,
)
from theory_checks.claims.shared.gaps import compute_data_rounding, compute_largest_gap, compute_shape_rounding
from theory_checks.errors import NotApplicableError
from theory_checks.inference.effects import Effect
from theory_checks.inference.look import Look
from theory_checks.methods.method import Draws, Method
from theory_checks.methods.statistics import Magnitude
from theory_checks.models.iid import Iid
from theory_checks.models.model import Model
from theory_checks.replications import Fits, Scenario
from theory_checks.settings import ROUNDING


def _moving(model: Iid) -> list[str]:
    """The names of the location and the scale, as far as they are unknown."""
    return [name for name in model.unknown if name in (model.distribution.location, model.distribution.scale)]


@dataclass(frozen=True)
class Move:
    """x ↦ factor·(x − origin) + destination."""

    model: Iid
    origin: float
    factor: float
    destination: float

    @classmethod
    def to_standard(cls, model: Model, scenario: Scenario) -> Move:
        """The move to location 0 and scale 1, or away if the data are there. Only an unknown parameter moves."""
        if not isinstance(model, Iid) or not _moving(model):
            raise NotApplicableError("the model has no unknown loc or scale")
        location, scale, theta = model.distribution.location, model.distribution.scale, model.complete(scenario.theta)
        shifts, rescales, origin = location in model.unknown, scale in model.unknown, theta[str(location)]
        move = cls(model, origin, 1 / theta[str(scale)] if rescales else 1.0, 0.0 if shifts else origin)
        if (move.factor, move.destination) != (1, origin):
            return move
        return cls(model, origin, 2.5 if rescales else 1.0, origin + 3 * theta[str(scale)] * shifts)

    def data(self, x: Array) -> Array:
        return self.factor * (x - self.origin) + self.destination

    def scenario(self, scenario: Scenario) -> Scenario:
        location, scale = str(self.model.distribution.location), str(self.model.distribution.scale)
        theta = self.model.complete(scenario.theta)
        moved = {location: self.data(theta[location]), scale: self.factor * theta[scale]}
        return Scenario.of(scenario.n, theta | moved)

    def __str__(self) -> str:
        centred = f"(x - {self.origin:.10g})".replace("- -", "+ ") if self.origin else "x"
        scaled = centred if self.factor == 1 else f"{self.factor:.10g}·{centred}"
        return f"{scaled} + {self.destination:.10g}".replace("+ -", "- ") if self.destination else scaled


@dataclass(frozen=True)
class Moved(Method):
    """A method, run on samples that have been moved to the standard location and scale."""

    method: Method

    @property
    def batched(self) -> bool:  # type: ignore[override]
        return self.method.batched

    @property
    def is_estimator(self) -> bool:  # type: ignore[override]
        return self.method.is_estimator

    @property
    def function(self) -> object:
        return getattr(self.method, "function", self.method)

    def __call__(self, draws: Draws) -> Fits:
        move = Move.to_standard(draws.model, draws.scenario)
        return self.method(replace(draws, samples=move.data(draws.samples), scenario=move.scenario(draws.scenario)))


@dataclass(frozen=True, eq=False)
class Equivariant(EstimatorClaim):
    tolerance: float = 0.005
    rule: Rule = EverySampleRule()
    move: Move | None = None
    slopes: Array | None = None

    name = "equivariant"
    statement = "Shifting or rescaling the sample moves the estimate as it moves the target, to rounding."
    formula = r"T(a x + b) = g_{a,b}(T(x))"

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        move = Move.to_standard(context.model, context.scenario)
        return replace(self, move=move, slopes=self._slopes(move, context.scenario))

    def count_calls_per_sample(self, stage: Stage) -> int:
        return 2

    def get_methods(self) -> dict[str, Method]:
        magnitudes = {"magnitude": Magnitude(), "moved magnitude": Moved(Magnitude())}
        return super().get_methods() | {"moved": Moved(self.estimator), **magnitudes}

    def compute_effects(self, look: Look) -> list[Effect]:
        assert self.move and self.slopes is not None
        move, settings, effects = self.move, look.settings, []
        moved_truths = self.target.at(move.scenario(look.table.scenario))
        rounding = compute_data_rounding(look) + compute_data_rounding(look, "moved magnitude")
        for x, moved, slope in zip(look.estimands(), look.table.values("moved"), self.slopes, strict=True):
            expected = x.truth + (moved - moved_truths[x.position]) / slope
            if period := move.model.distribution.period:
                expected -= period * np.round((expected - x.estimates) / period)
            forgiven = settings.get_allowance(np.abs(expected)) + settings.get_allowance(np.abs(moved)) / slope
            forgiven += ROUNDING * abs(x.truth) + compute_shape_rounding(self.target, rounding)
            effect = compute_largest_gap(look, x, expected, forgiven, rounding, self.tolerance)
            effects.append(replace(effect, detail=f"{effect.detail} from the estimate for {move}"))
        return effects

    def _slopes(self, move: Move, scenario: Scenario) -> Array:
        """How the move stretches each component of the target. Three distributions show whether it is affine."""
        scale = move.model.complete(scenario.theta)[str(move.model.distribution.scale)]
        others = [
            Move(move.model, move.origin, a, move.origin + b * scale).scenario(scenario)
            for a, b in ((2, 1.3), (0.6, 0.7))
        ]
        before = np.array([self.target.at(x) - self.target.at(scenario) for x in others])
        after = np.array([self.target.at(move.scenario(x)) - self.target.at(move.scenario(scenario)) for x in others])
        invariant = np.all(np.abs(before) <= 1e-15 * np.abs(self.target.at(scenario)), axis=0)
        slopes = np.where(invariant, 1, np.sum(before * after, axis=0) / np.sum(before**2, axis=0))
        if not np.all(invariant | (np.abs(after - slopes * before) <= 1e-4 * np.abs(after).max(axis=0))):
            raise NotApplicableError("the target does not move affinely with loc and scale")
        # A number that the user wrote down may have a fixed loc or scale worked into it.
        is_fixed = any(len(move.model.axes[name].values) == 1 for name in _moving(move.model))
        is_uninformative = invariant & (is_fixed | (self.target.at(scenario) == 0))
        if is_uninformative.any() and self.target.is_user_defined:
            raise NotApplicableError(
                "the target stays the same, which does not show how it should move with loc and scale"
            )
        return slopes
