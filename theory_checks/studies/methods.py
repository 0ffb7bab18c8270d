"""A study's `method_parameters` and `measures`: validate them, and bind them to each method."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
lazy from sklearn.base import clone

from theory_checks.arguments import resolve_object
from theory_checks.errors import UsageError
from theory_checks.inference.measures import MEASURES
from theory_checks.introspection import get_signature
from theory_checks.methods.measuring import MEASURE_ARGUMENTS, UserMeasure
from theory_checks.models.model import Model
from theory_checks.models.target import get_requested_arguments
from theory_checks.studies.scenarios import require_free_name
from theory_checks.studies.selection import Labels, get_label
from theory_checks.values import CopyingPartial, copy_value
from theory_reports.measures import RATE

_BUILTIN_MEASURES = (*MEASURES, "replications", "missing-estimates")


@dataclass(frozen=True, eq=False)
class Variant:
    """One method at one combination of the method parameters."""

    name: str
    labels: Labels
    method: Any
    """The same object in all the variants that differ only in parameters which the method does not take."""


def resolve_method_parameters(
    given: Any, functions: Mapping[str, Any], factor_names: Collection[str]
) -> dict[str, list[Any]]:
    """Return the values of each method parameter. Anything but a list, a range or an array is one value."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise UsageError(f"method_parameters must be a dict of lists, such as {{'penalty': [0.1, 1]}}, not {given!r}.")
    parameters = {}
    for name, values in given.items():
        require_free_name("method parameter", name)
        if name in factor_names or name in (*MEASURE_ARGUMENTS, "rng"):
            raise UsageError(f"The study already uses the name {name}. Give that method parameter another name.")
        if not any(takes_parameter(function, name) for function in functions.values()):
            raise UsageError(f"method_parameters has {name}, which none of the methods takes: {', '.join(functions)}.")
        items = list(values) if isinstance(values, list | range | tuple | np.ndarray) else [values]
        if not items or len({get_label(name, item) for item in items}) < len(items):
            raise UsageError(f"The method parameter {name} needs one or more distinct values, not {values!r}.")
        parameters[name] = [item.item() if isinstance(item, np.generic) else copy_value(item) for item in items]
    return parameters


def takes_parameter(function: Any, name: str) -> bool:
    """Whether `function` accepts the keyword `name`, and no `partial` has bound it."""
    if isinstance(function, partial) and name in function.keywords:
        return False
    if _is_sklearn_instance(function):
        return name in function.get_params()
    with suppress(TypeError, ValueError):  # Some compiled functions have no signature.
        get_signature(function).bind_partial(**{name: None})
        return True
    return False


def _is_sklearn_instance(function: Any) -> bool:
    return hasattr(function, "fit") and hasattr(function, "get_params") and not isinstance(function, type)


def _bind_parameters(function: Any, values: dict[str, Any]) -> Any:
    if not values:
        return function
    if _is_sklearn_instance(function):
        return clone(function).set_params(**values)
    if isinstance(function, type) and hasattr(function, "get_params"):
        return function(**values)
    if all(value is None or isinstance(value, int | float | str) for value in values.values()):
        return partial(function, **values)
    return CopyingPartial(function, **values)


def build_variants(
    functions: Mapping[str, Any],
    parameters: Mapping[str, list[Any]],
    measures: Collection[UserMeasure],
    build_method: Callable[[Any, dict[str, Any]], Any],
) -> list[Variant]:
    """`build_method` takes a function with its parameters bound, and the parameters that the measures take."""
    measured_names = {name for measure in measures for name in measure.arguments}
    methods: dict[tuple[Any, ...], Any] = {}
    variants = []
    for combination in product(*parameters.values()):
        values = dict(zip(parameters, combination, strict=True))
        labels = {name: get_label(name, value) for name, value in values.items()}
        measured = {name: value for name, value in values.items() if name in measured_names}
        for method_name, function in functions.items():
            taken = {name: value for name, value in values.items() if takes_parameter(function, name)}
            key = method_name, *(labels[name] for name in taken | measured)
            if key not in methods:
                methods[key] = build_method(_bind_parameters(function, taken), measured)
            variants.append(Variant(method_name, labels, methods[key]))
    return variants


def resolve_measures(
    given: Any, model: Model, parameter_names: Collection[str], factor_names: Collection[str]
) -> tuple[UserMeasure, ...]:
    if given is None:
        return ()
    if not isinstance(given, Mapping):
        raise UsageError(f"measures must be a dict of functions by name, not {given!r}.")
    measures = []
    for name, function in given.items():
        if not isinstance(name, str) or not re.fullmatch(r"\w([\w .()%/-]*[\w)%])?", name):
            raise UsageError(f"{name!r} cannot name a measure. Use words and hyphens, as in 'selection-rate'.")
        require_free_name("measure", name)
        if name in (*_BUILTIN_MEASURES, *factor_names, *parameter_names) or name.startswith(RATE):
            raise UsageError(f"{name} is the name of a built-in measure or of a factor. Give the measure another name.")
        if not callable(function := resolve_object(function)):
            raise UsageError(f"The measure {name} must be a function that gives one number, not {function!r}.")
        available = [*MEASURE_ARGUMENTS, *parameter_names]
        arguments = get_requested_arguments(function, model, available, f"the measure {name}")
        if "duration" in arguments and "duration" in factor_names:
            raise UsageError(f"The measure {name} takes duration, which is both a factor and the fit's seconds.")
        measures.append(UserMeasure(name, function, arguments))
    return tuple(measures)
