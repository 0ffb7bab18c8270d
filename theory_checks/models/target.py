"""The estimand: what is true in a scenario."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from textwrap import shorten
from typing import Any

import numpy as np

from theory_checks.arrays import Array
from theory_checks.errors import ModelError, NotApplicableError, UsageError, build_unknown_name_error
from theory_checks.introspection import describe_exception, get_function_name, get_signature
from theory_checks.models.generated import Generated, Sample
from theory_checks.models.iid import MOMENT_ORDERS, Iid, validate_scipy_moment
from theory_checks.models.model import Model, draw_from_priors
from theory_checks.models.own_data import FittedModel
from theory_checks.replications import Scenario

MOMENTS = (*MOMENT_ORDERS, "median")


class TargetSource(Enum):
    """Where the true value comes from."""

    NONE = auto()
    CLOSED_FORM = auto()
    """A formula of this package or of scipy."""
    PARAMETERS = auto()
    USER_CONSTANT = auto()
    USER_FUNCTION = auto()
    SAMPLE = auto()
    SIMULATION = auto()


@dataclass(frozen=True, eq=False)
class Target:
    label: str
    names: tuple[str, ...]
    """One for each component."""
    function: Callable[[Scenario], Any] | None
    """The closed form, if there is one."""
    source: str = "closed form"
    """The description for reports. Code branches on `source_kind`."""
    source_kind: TargetSource = TargetSource.CLOSED_FORM
    by_name: bool = False
    """Whether the components must be found by name in the estimator's output."""
    layouts: tuple[tuple[str, ...], ...] = ()
    """For parameters, the orders in which an unnamed sequence may hold them."""
    simulation: Generated | None = None
    """For `tc.simulated`: a model whose samples each carry an estimate of the target."""
    validate_moment: Callable[[Scenario], None] | None = None
    """For a moment from scipy: raises NotApplicable unless quadrature confirms it."""
    varies: bool = False
    """Whether the closed form depends on a parameter that is drawn from a prior."""

    def __bool__(self) -> bool:
        """False for NO_TARGET, in any process."""
        return self.source_kind is not TargetSource.NONE

    @property
    def is_user_defined(self) -> bool:
        """Whether the user gave the value, as a constant or a function of the parameters."""
        return self.source_kind in (TargetSource.USER_CONSTANT, TargetSource.USER_FUNCTION)

    @property
    def is_exact(self) -> bool:
        return self.function is not None and not self.varies

    @property
    def of_sample(self) -> bool:
        """Whether each sample has a truth of its own."""
        return bool(self) and not self.is_exact and self.simulation is None

    def of(self, sample: Any, scenario: Scenario) -> Any:
        """One sample's truth, in the form that it was given."""
        if self.function is None:
            return getattr(sample, "truth", None)
        return self.function(Scenario.of(scenario.n, scenario.theta | sample.drawn) if self.varies else scenario)

    @property
    def estimands(self) -> tuple[str | None, ...]:
        """The components' names, where there are several."""
        return self.names if len(self.names) > 1 else (None,)

    def at(self, scenario: Scenario) -> Array:
        if self.function is None or self.varies:
            raise NotApplicableError("the target has no closed form")
        try:
            values = self.numbers(self.function(scenario))
        except Exception as error:
            raise ModelError(f"the target raised {describe_exception(error)}") from error
        if not np.isfinite(values).all():
            raise NotApplicableError(f"the target ({self.label}) does not exist")
        return values

    def numbers(self, value: Any) -> Array:
        """The components of a true value, in order."""
        if self.by_name and (named := flatten_values(value)):
            value = [named[name] for name in self.names]
        values = np.asarray(value, dtype=float).ravel()
        if len(values) != len(self.names):
            raise ValueError(f"its length must be constant, and is both {len(self.names)} and {len(values)}")
        return values


NO_TARGET = Target("", ("p-value",), None, "", TargetSource.NONE)
"""For claims that need no truth, such as a test's size."""
GIVE_TARGET = "Give target, the true value; or have the generator return tc.Sample(data, truth=value)."


@dataclass(frozen=True)
class Simulated:
    estimate: Callable[..., Any]


def simulated(estimate: Callable[..., Any]) -> Simulated:
    """A target with no closed form. Its Monte Carlo error is carried into the verdict.

    Parameters
    ----------
    estimate
        `estimate(rng, n, **parameters)` estimates the truth from `n` simulated rows, and returns a number, a sequence
        or a dict. It is called many times, with a very large `n`, and only with the parameters that it names.
    """
    if not callable(estimate):
        raise UsageError(f"tc.simulated needs a function estimate(rng, n, **parameters), not {estimate!r}.")
    return Simulated(estimate)


def resolve_target(given: Any, model: Model) -> Target:
    if isinstance(given, Simulated):
        if model.priors:
            raise UsageError("A target cannot be simulated for each draw from a prior. Give it as a function.")
        return _build_simulated_target(given.estimate, model)
    if callable(given):
        return _build_function_target(given, model)
    if not isinstance(given, str):
        source = f"given as {shorten(str(given), 60)}"
        return _build_target_like(
            given, lambda scenario: given, source, TargetSource.USER_CONSTANT, f"target={given!r}"
        )
    if isinstance(model, FittedModel):
        return _build_fitted_target(model, given)
    parameters = _list_numeric_parameters(model)
    moments = MOMENTS if isinstance(model, Iid) else ()
    if given == "parameters":
        if model.priors:
            return build_parameter_target(model, tuple(model.priors))
        if not model.unknown:
            raise UsageError("target='parameters' needs an unknown parameter. Name one in the model, as in scale=1.")
        return build_parameter_target(model, model.unknown)
    if given in parameters:
        return build_parameter_target(model, (given,))
    if given in MOMENTS and isinstance(model, Iid):
        source = f"scipy.stats, {given} of {model.name}"
        validate_moment = partial(validate_scipy_moment, model, given) if given in MOMENT_ORDERS else None
        return Target(
            given, (given,), lambda x: model.distribution.call(given, x.theta), source, validate_moment=validate_moment
        )
    if given in MOMENTS:
        raise UsageError(f"The {given} of generated data is not known. Give target a function of the parameters.")
    raise build_unknown_name_error("target", given, [*parameters, "parameters", *moments])


def resolve_sample_target(model: Model, n: int) -> Target | None:
    """The truth that the generator gives with each sample. Failing that, the parameters that have priors."""
    if not isinstance(model, Generated):
        return None
    if isinstance(model, FittedModel):
        return _build_fitted_target(model, "parameters")
    example = _build_example_scenario(model, n)
    try:
        truth = model.sample(np.random.default_rng(0), n, model.coordinates(example.theta)).truth
    except Exception as error:
        raise UsageError(f"{model.name} gives no sample at {example}: {describe_exception(error)}.") from error
    if truth is None:
        return resolve_target("parameters", model) if model.priors else None
    return _build_target_like(truth, None, "each sample's own, from the generator", TargetSource.SAMPLE, "The truth")


def build_parameter_target(model: Model, names: tuple[str, ...]) -> Target:
    all_names = _list_numeric_parameters(model)
    example = get_all_parameters(model, _build_example_scenario(model, 1))

    def values(scenario: Scenario) -> Any:
        theta = get_all_parameters(model, scenario)
        return np.hstack([np.ravel(theta[name]) for name in names]) if len(names) > 1 else theta[names[0]]

    orders = [x for x in (all_names, tuple(model.priors) or model.unknown, names) if set(names) <= set(x)]
    # A prior may draw a vector.
    layouts = tuple(tuple(flatten_values({name: example[name] for name in order})) for order in orders)
    source = "the parameters that generated the data"
    varies = not model.priors.keys().isdisjoint(names)
    return Target(
        ", ".join(names), layouts[-1], values, source, TargetSource.PARAMETERS, layouts=layouts, varies=varies
    )


def _build_fitted_target(model: FittedModel, name: str) -> Target:
    """Return all the fitted parameters, or the one called `name`."""
    names = tuple(model.parameters)
    layouts: tuple[tuple[str, ...], ...] = ()
    if name in names:
        layouts = (names, (name,))
        names = (name,)
    elif name != "parameters":
        raise build_unknown_name_error("target", name, [*names, "parameters"])
    values = [model.parameters[each] for each in names]
    source = "the fitted parameters"
    return Target(", ".join(names), names, lambda scenario: values, source, TargetSource.PARAMETERS, layouts=layouts)


def _build_function_target(function: Callable[..., Any], model: Model) -> Target:
    example = _build_example_scenario(model, 100)
    requested = get_requested_arguments(function, model, ["n"], "the target function")

    def evaluate(scenario: Scenario) -> Any:
        available = {"n": scenario.n} | get_all_parameters(model, scenario)
        return function(**{name: available[name] for name in requested})

    try:
        first = evaluate(example)
        second = evaluate(example)
    except Exception as error:
        raise UsageError(f"The target function gives no numbers at {example}: {describe_exception(error)}.") from error
    target = _build_target_like(
        first, evaluate, "the target function", TargetSource.USER_FUNCTION, "What the target function returned"
    )
    if not np.array_equal(target.numbers(first), target.numbers(second), equal_nan=True):
        raise UsageError(
            f"The target function gave two answers at {example}. If it simulates the truth, use tc.simulated, which "
            "carries its error into the verdict."
        )
    return replace(target, varies=not model.priors.keys().isdisjoint(requested))


def _build_simulated_target(estimate: Callable[..., Any], model: Model) -> Target:
    requested = get_requested_arguments(partial(estimate, None, None), model, [], "the simulated target")

    def generate(rng: np.random.Generator, rows: int, /, **theta: Any) -> Sample:
        available = get_all_parameters(model, Scenario.of(rows, theta))
        return Sample(truth=estimate(rng, rows, **{name: available[name] for name in requested}))

    simulation = Generated(get_function_name(estimate), model.axes, (), generate, None)
    if not (target := resolve_sample_target(simulation, 10_000)):
        raise UsageError("The simulated target returned None. Return a number, a sequence or a dict.")
    source = f"simulated by {simulation.name}"
    return replace(target, source=source, source_kind=TargetSource.SIMULATION, simulation=simulation)


def get_requested_arguments(
    function: Callable[..., Any], model: Model, others: list[str], description: str
) -> list[str]:
    """The model's parameters, and the `others`, that a function takes."""
    available = [*others, *get_all_parameters(model, _build_example_scenario(model, 1))]
    try:
        arguments = get_signature(function).parameters.values()
    except ValueError:
        raise UsageError(
            f"Cannot call {description}. Write it as a Python function that names its arguments."
        ) from None
    for x in arguments:
        if x.name not in available and x.default is x.empty and x.kind not in (x.VAR_KEYWORD, x.VAR_POSITIONAL):
            raise build_unknown_name_error(f"argument of {description}", x.name, available)
    named = [x.name for x in arguments if x.name in available]
    takes_any = any(x.kind == x.VAR_KEYWORD for x in arguments)
    return [*named, *model.axes, *model.priors] if takes_any else named


def _build_target_like(
    value: Any, function: Callable[[Scenario], Any] | None, source: str, source_kind: TargetSource, subject: str
) -> Target:
    """A target whose values are like this one: a number, a sequence or a dict."""
    by_name = hasattr(value, "keys")
    try:
        size = np.asarray(list(flatten_values(value).values()) if by_name else value, dtype=float).size
    except TypeError, ValueError:
        size = 0
    if value is None or not size:
        raise UsageError(f"{subject} is not a number, a sequence of numbers or a dict of them.")
    if by_name:
        return Target(
            ", ".join(flatten_values(value)), tuple(flatten_values(value)), function, source, source_kind, by_name=True
        )
    names = ("target",) if size == 1 else tuple(f"[{i}]" for i in range(size))
    return Target("target", names, function, source, source_kind)


def flatten_values(values: Mapping[Any, Any]) -> dict[str, Any]:
    """One name for each number, as in beta[0] and beta[1]. Text is left out."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if np.size(value) > 1:
            flat |= {f"{name}[{i}]": x for i, x in enumerate(np.ravel(value))}
        elif np.size(value) and not isinstance(value, str):
            flat[str(name)] = np.nan if value is None else np.ravel(value)[0]
    return flat


def _build_example_scenario(model: Model, n: int) -> Scenario:
    drawn = draw_from_priors(model.priors, np.random.default_rng(0))
    return Scenario.of(n, {name: axis.simplest for name, axis in model.axes.items()} | drawn)


def _list_numeric_parameters(model: Model) -> tuple[str, ...]:
    if isinstance(model, Iid):
        return tuple(model.distribution.parameters)
    return *(name for name, axis in model.axes.items() if axis.holds_numbers), *model.priors


def get_all_parameters(model: Model, scenario: Scenario) -> dict[str, Any]:
    return model.complete(scenario.theta) if isinstance(model, Iid) else scenario.theta
