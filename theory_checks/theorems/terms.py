"""The estimators and targets that a theorem is written with, for one family."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import theory_estimators as library
from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.introspection import get_function_name
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.method import Method
from theory_checks.models.target import Target
from theory_checks.theorems.bundled import Bundled
from theory_checks.theorems.formulas import Formula
from theory_checks.theorems.truth import Truth, get_truth

DISTRIBUTION_FREE = ("sample_mean", "sample_variance", "sample_sd", "ml_variance", "mean_standard_error")


def _from_library(name: str) -> Formula:
    return Formula(lambda x, truth: getattr(library, name)(x))


# One object each, so that the theorems share their estimates.
_BUNDLED = {name: _from_library(name) for name in DISTRIBUTION_FREE}
_MLE = Formula(lambda x, truth: truth.family.mle(x).value)
_MOMENTS = Formula(lambda x, truth: truth.family.method_of_moments(x).value)

ClosedForm = Callable[[Truth], Any]


def replaceable(families: list[Bundled]) -> dict[str, tuple[str, ...]]:
    """The names that `use` accepts, each with what it returns. Families with a known parameter are left out."""
    names: dict[str, tuple[str, ...]] = dict.fromkeys(DISTRIBUTION_FREE, ("one number",))
    for model in families:
        if model.unknown == tuple(model.axes):
            names |= {f"{model.name}_{method}": model.example.parameters for method in ("mle", "moments")}
    return names


def replacements(use: Mapping[str, Callable[..., Any]], families: list[Bundled]) -> dict[str, Estimator]:
    names, estimators = replaceable(families), {}
    for name, function in use.items():
        if name not in names:
            raise build_unknown_name_error("estimator", name, names)
        if not callable(function):
            raise UsageError(f"use[{name!r}] must be a function of one sample, not {function!r}.")
        components = (name,) if name in DISTRIBUTION_FREE else names[name]
        estimators[name] = Estimator(function, Target(", ".join(components), components, None))
    return estimators


@dataclass
class Terms:
    model: Bundled
    replaced: Mapping[str, Estimator]
    used: list[str] = field(default_factory=list)
    """The estimators that the theorem has asked for."""

    @property
    def family(self) -> str:
        return self.model.name

    @property
    def is_replaced(self) -> bool:
        return any(name in self.replaced for name in self.used)

    @property
    def accuracy(self) -> float:
        """The tolerance in sd. It is larger for a user's estimator, which may come from an optimiser."""
        return 0.005 if self.is_replaced else 1e-6

    def describe_used(self) -> str:
        names = dict.fromkeys(self.used)
        return ", ".join(
            f"{x} = {get_function_name(self.replaced[x].function)}" if x in self.replaced else x for x in names
        )

    def estimator(self, name: str) -> Method:
        return self._choose(name, _BUNDLED[name])

    @property
    def mle(self) -> Method:
        return self._choose(f"{self.family}_mle", _MLE)

    @property
    def moments(self) -> Method:
        return self._choose(f"{self.family}_moments", _MOMENTS)

    @property
    def sample_mean(self) -> Method:
        return self.estimator("sample_mean")

    @property
    def sample_variance(self) -> Method:
        return self.estimator("sample_variance")

    @property
    def sample_sd(self) -> Method:
        return self.estimator("sample_sd")

    @property
    def ml_variance(self) -> Method:
        return self.estimator("ml_variance")

    def target(self, closed_form: ClosedForm, *names: str) -> Target:
        model, names = self.model, names or ("value",)
        return Target(", ".join(names), names, lambda scenario: closed_form(get_truth(model, scenario)))

    @property
    def mean(self) -> Target:
        return self.target(lambda truth: truth.mean, "mean")

    @property
    def variance(self) -> Target:
        return self.target(lambda truth: truth.variance, "variance")

    @property
    def sd(self) -> Target:
        return self.target(lambda truth: truth.sd, "sd")

    @property
    def sd_of_mean(self) -> Target:
        return self.target(lambda truth: truth.sd / truth.n**0.5, "σ/√n")

    @property
    def parameters(self) -> Target:
        return self.target(lambda truth: truth.theta, *self.model.example.parameters)

    def _choose(self, name: str, bundled: Method) -> Method:
        self.used.append(name)
        return self.replaced.get(name, bundled)
