"""The pieces of a user's likelihood: calling them on a sample, and validating what they return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from theory_checks.arrays import Array
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.introspection import describe_exception
from theory_checks.replications import Theta

DERIVATIVE_ORDERS = frozendict(score=1, hessian=2)


class MissingPieceError(NotApplicableError):
    """The model does not supply an optional piece."""


@dataclass(frozen=True, eq=False)
class SampleLikelihood:
    """The pieces on one sample, as functions of the vector of unknown parameters."""

    unknown: tuple[str, ...]
    functions: Mapping[str, Callable[[Array], Any]]
    """By the name of the piece: "loglikelihood", and any of "score" and "hessian"."""

    def compute_height(self, values: Array) -> float:
        """Return the log-likelihood, or NaN if it raises: `values` may be outside the parameter space."""
        try:
            return sum_terms(self.functions["loglikelihood"](values))
        except Exception:
            return np.nan

    def require_height(self, values: Array) -> float:
        """Return the log-likelihood at the parameters that generated the sample, where it must be finite."""
        try:
            output = self.functions["loglikelihood"](values)
        except Exception as error:
            raise ModelError(f"loglikelihood raised {describe_exception(error)}") from error
        height = float(_convert_output("loglikelihood", output).sum())
        if not np.isfinite(height):
            raise ModelError(f"loglikelihood returned {height} on a sample that was drawn at the same parameters")
        return height

    def compute_derivative(self, piece: str, values: Array) -> Array:
        """Return the supplied "score" or "hessian". Raise MissingPieceError if there is none."""
        if piece not in self.functions:
            raise MissingPieceError(f"the model has no {piece}")
        return call_piece(piece, partial(self.functions[piece], values), self.unknown, DERIVATIVE_ORDERS[piece])


@dataclass(frozen=True, eq=False)
class FunctionLikelihood:
    """Pieces that are called as `function(*data, **parameters)`."""

    functions: Mapping[str, Callable[..., Any]]

    @property
    def pieces(self) -> tuple[str, ...]:
        return tuple(piece for piece in DERIVATIVE_ORDERS if piece in self.functions)

    def bind(self, sample: Sequence[Any], theta: Theta, unknown: tuple[str, ...]) -> SampleLikelihood:
        def call(function: Callable[..., Any], values: Array) -> Any:
            return function(*sample, **theta | dict(zip(unknown, values, strict=True)))

        return SampleLikelihood(unknown, {piece: partial(call, x) for piece, x in self.functions.items()})

    def compute_loglikelihood(self, sample: Sequence[Any], theta: Theta, unknown: tuple[str, ...]) -> Any:
        return self.functions["loglikelihood"](*sample, **theta)


@dataclass(frozen=True, eq=False)
class ObjectLikelihood:
    """`build(*data)` returns an object with `loglike(params)`, and any of `score` and `hessian`, as in statsmodels."""

    build: Callable[..., Any]

    pieces = tuple(DERIVATIVE_ORDERS)
    """Only an instance shows which of them are implemented."""

    def bind(self, sample: Sequence[Any], theta: Theta, unknown: tuple[str, ...]) -> SampleLikelihood:
        try:
            instance = self.build(*sample)
            methods = {"loglikelihood": instance.loglike}
        except Exception as error:
            raise ModelError(f"likelihood(*data).loglike raised {describe_exception(error)}") from error
        methods |= {piece: getattr(instance, piece) for piece in DERIVATIVE_ORDERS if hasattr(instance, piece)}
        return SampleLikelihood(unknown, {piece: partial(_call_method, piece, x) for piece, x in methods.items()})

    def compute_loglikelihood(self, sample: Sequence[Any], theta: Theta, unknown: tuple[str, ...]) -> Any:
        return self.build(*sample).loglike(get_values(theta, unknown))


type Likelihood = FunctionLikelihood | ObjectLikelihood


def _call_method(piece: str, method: Callable[[Array], Any], values: Array) -> Any:
    try:
        return method(values.copy())  # Some of statsmodels' methods transform `params` in place.
    except NotImplementedError:
        raise MissingPieceError(f"the likelihood does not implement {piece}") from None


def get_values(theta: Theta, unknown: Sequence[str]) -> Array:
    return np.array([theta[name] for name in unknown], dtype=float)


def sum_terms(output: Any) -> float:
    """Return a log-likelihood that was given as a number or as an array of terms."""
    return output if isinstance(output, float) else float(_convert_output("loglikelihood", output).sum())


def call_piece(piece: str, function: Callable[[], Any], unknown: tuple[str, ...], order: int) -> Array:
    """Return the output of `function` as a vector (order 1) or a matrix (order 2) over the `unknown` parameters."""
    try:
        output = function()
    except MissingPieceError:
        raise
    except Exception as error:
        raise ModelError(f"{piece} raised {describe_exception(error)}") from error
    array = _convert_output(piece, _order_entries(piece, output, unknown))
    shape = (len(unknown),) * order
    if array.shape == shape:
        return array
    if array.squeeze().shape == np.empty(shape).squeeze().shape:
        return array.reshape(shape)
    advice = "List any other parameter in known="
    if array.shape[1:] == shape or array.shape[:-1] == shape:
        advice = "Sum it over the observations"
    raise ModelError(
        f"{piece} returned shape {array.shape}, but the unknown parameters ({', '.join(unknown)}) need shape {shape}. "
        + advice
    )


def _order_entries(piece: str, output: Any, unknown: tuple[str, ...]) -> Any:
    """Convert a dict by name, a dict of dicts or a dict by pairs of names to lists in the order of `unknown`."""
    if hasattr(output, "to_dict") and set(unknown) <= set(output.keys()):  # A labelled Series or DataFrame.
        output = output.to_dict()
    if not isinstance(output, Mapping):
        return output
    if output and all(isinstance(key, tuple) for key in output):
        entries = {key[::-1]: value for key, value in output.items()} | dict(output)
        return [[_get_entry(piece, entries, (row, column)) for column in unknown] for row in unknown]
    return [_order_entries(piece, _get_entry(piece, output, name), unknown) for name in unknown]


def _get_entry(piece: str, entries: Mapping[Any, Any], key: Any) -> Any:
    if key not in entries:
        raise ModelError(f"{piece} returned no entry for {key!r}. Add one, or list the parameter in known=")
    return entries[key]


def _convert_output(piece: str, output: Any) -> Array:
    if output is None:
        raise ModelError(f"{piece} returned None")
    if hasattr(output, "detach"):  # A PyTorch tensor.
        output = output.detach().numpy()
    try:
        return np.asarray(output, dtype=float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{piece} did not return an array of numbers: {describe_exception(error)}") from error
