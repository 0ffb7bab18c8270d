"""The method that calls a user's estimator, and matches its output with the target's estimands."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
from scipy import special
lazy from sklearn.base import clone

from theory_checks.arrays import Array
from theory_checks.introspection import get_function_name, get_signature
from theory_checks.methods.calls import FAILED, Calls, call_each, get_random_state_manager
from theory_checks.methods.columns import AmbiguousOutputError, Output, UnreadableOutputError, to_vector
from theory_checks.methods.components import PARTS, encode_components
from theory_checks.methods.method import Draws, Method
from theory_checks.methods.outputs import read_output
from theory_checks.methods.readers.scipy_calls import start_recording
from theory_checks.models.iid import Iid
from theory_checks.models.target import Target
from theory_checks.replications import Fits, compute_wald_interval
from theory_reports.document import grouped

_MIN_BATCH_SIZE = 10
"""A smaller batch saves too little to pay for its verification, which takes five calls."""


@dataclass(frozen=True, eq=False)
class Estimator(Method):
    function: Callable[..., Any]
    target: Target
    returns: str = "estimate"
    level: float = 0.95
    requested: frozenset[str] = frozenset({"estimate"})
    """The columns that will be read. Others may be slow to compute."""
    failed: Callable[[Any], Any] | None = None
    """The user's test of whether an output is a failed fit."""
    keeps_parts: bool = False
    """Whether to store every part that the output returns, for comparison with another estimator."""
    is_estimator = True

    @property
    def name(self) -> str:
        return get_function_name(self.function)

    @property
    def batched(self) -> bool:  # type: ignore[override]
        return "axis" in self._parameters and not self.takes_rng and not self.failed

    @property
    def takes_rng(self) -> bool:
        return "rng" in self._parameters

    @property
    def fit_function(self) -> Callable[..., Any]:
        """The function that fits one sample, with scikit-learn's protocol and `failed` applied."""
        fit = self.function
        if hasattr(fit, "get_params") and hasattr(fit, "fit"):
            fit = partial(_fit_clone, fit)
        if self.failed:
            fit = partial(_fit_or_reject, fit, self.failed)
        return fit

    @cached_property
    def _parameters(self) -> list[str]:
        """The function's parameters that `partial` has not bound. Some compiled functions have no signature."""
        with suppress(TypeError, ValueError):
            bound = getattr(self.function, "keywords", {})
            return [name for name in get_signature(self.function).parameters if name not in bound]
        return []

    def __call__(self, draws: Draws) -> Fits:
        """Fit all samples in one call if that has no incident and agrees with single calls on three of them."""
        if self._can_batch(draws):
            probe_rows = _select_probe_rows(draws.samples)
            probe = replace(draws, samples=draws.samples[probe_rows])
            expected = self._fit_each(probe)
            if not expected.incidents and self._fit_batch(probe).matches(expected):
                fits = self._fit_batch(draws)
                if fits[probe_rows].matches(expected):
                    return fits
        return self._fit_each(draws)

    def _can_batch(self, draws: Draws) -> bool:
        if not self.batched or draws.is_unbatched:
            return False
        return isinstance(draws.samples, np.ndarray) and len(draws.samples) >= _MIN_BATCH_SIZE

    def _fit_each(self, draws: Draws) -> Fits:
        """Make one call for each sample."""
        if vars(np).get(self.name) is not self.function:  # numpy's own functions never call scipy.
            start_recording()
        calls = call_each(self.fit_function, draws, self._read_output, get_random_state_manager(self), self.takes_rng)
        columns = self._build_columns(calls, draws)
        first_output = next((output for output in calls.outputs if output is not FAILED), None)
        names: tuple[str, ...] = ()
        if isinstance(first_output, Output) and self.target:
            names = get_estimand_names(first_output, self.target, self.returns)
        return Fits(len(draws.samples), columns, calls.incidents, names)

    def _fit_batch(self, draws: Draws) -> Fits:
        """Make one call with `axis=-1`. The fits have no columns if it has an incident or the wrong shape."""
        row_count = len(draws.samples)
        batch = replace(draws, samples=[(draws.samples,)])
        calls = call_each(partial(self.function, axis=-1), batch, lambda raw: raw, get_random_state_manager(self))
        with suppress(UnreadableOutputError, ValueError, TypeError):
            [raw] = calls.outputs
            parts = raw if isinstance(raw, tuple) else [raw]
            table = np.column_stack([to_vector(part) for part in parts])
            if not calls.incidents and len(table) == row_count:
                return Fits(row_count, self._read_numbers(table, tuple(table[0]), draws))
        return Fits(row_count, {})

    def _read_output(self, raw: Any) -> Output:
        returns = self.returns
        if returns == "estimate-se" and self.requested <= {"estimate"} and not np.iterable(raw):
            returns = "estimate"  # A reference need not give an SE.
        requested = PARTS if self.keeps_parts else self.requested
        return read_output(raw, returns, self.level, requested)

    def _build_columns(self, calls: Calls, draws: Draws) -> dict[str, Array]:
        """Stack the outputs into columns. Outputs of the same form are matched with the target together."""
        columns: dict[str, Array] = {}
        forms: list[Any] = [len(x) if type(x) is tuple else getattr(x, "form", type(x)) for x in calls.outputs]
        for rows in grouped(range(len(forms)), forms.__getitem__).values():
            outputs = [calls.outputs[row] for row in rows]
            if outputs[0] is FAILED:
                continue
            try:
                tables = self._stack_outputs(outputs, draws)
            except UnreadableOutputError as error:
                for row in rows:
                    calls.record_exception(error, row)
                continue
            for name, table in tables.items():
                if name not in columns:
                    columns[name] = np.full((calls.size, table.shape[1]), np.nan)
                columns[name][rows] = table
        return columns

    def _stack_outputs(self, outputs: list[Any], draws: Draws) -> dict[str, Array]:
        """Return the columns of `outputs`, which all have the same form."""
        example = outputs[0]
        if isinstance(example, Output):
            tables = {name: np.array([output.columns[name] for output in outputs]) for name in example.columns}
            return self._select_estimands(example, tables, draws)
        numbers = chain.from_iterable(outputs) if type(example) is tuple else outputs
        table = np.fromiter(numbers, float).reshape(len(outputs), -1)
        return self._read_numbers(table, example, draws)

    def _read_numbers(self, table: Array, raw_example: Any, draws: Draws) -> dict[str, Array]:
        """Return the columns of unlabelled outputs, one to a row of `table`. All are read as `raw_example` is."""
        example = self._read_output(raw_example)
        tables = dict(zip(example.columns, np.hsplit(table, len(example.columns)), strict=True))
        return self._select_estimands(example, tables, draws)

    def _select_estimands(self, example: Output, tables: dict[str, Array], draws: Draws) -> dict[str, Array]:
        """Select the target's estimands from `tables`, which stack outputs of the same form as `example`.

        Two further columns help to diagnose a wrong call: "known" is the relative error in each known parameter, and
        "unused" is the other element of an unlabelled pair.
        """
        if self.keeps_parts and not self.target and not self.requested:
            components = encode_components(example, tables, _get_indices_by_name(example))
            return _summarize_components(example, tables) | components
        indices = list(match_estimands(example, self.target, self.returns))
        columns = {name: table[:, indices] for name, table in tables.items()}
        if self.keeps_parts:
            columns |= encode_components(example, tables, {f"[{i}]": index for i, index in enumerate(indices)})
        if "se" in columns and "estimate" in columns and "low" not in columns:
            columns |= self._compute_default_interval(example, columns)
        if self.returns == "estimate" and not example.names and example.size == 2 and len(indices) == 1:
            columns["unused"] = np.delete(next(iter(tables.values())), indices, axis=1)
        layout = _get_parameter_layout(example, self.target)
        if layout and "estimate" in tables and (errors := _compute_known_errors(tables["estimate"], layout, draws)):
            columns["known"] = np.column_stack(errors)
        return columns

    def _compute_default_interval(self, example: Output, columns: dict[str, Array]) -> dict[str, Array]:
        """Return the Wald interval, unless the output has unread entries that may be its own interval."""
        if not example.unexplained:
            critical_value = special.ndtri((1 + self.level) / 2)
            return compute_wald_interval(columns["estimate"], columns["se"], critical_value)
        if "low" in self.requested:
            raise AmbiguousOutputError(
                f"returned {', '.join(example.unexplained)} beside its estimate and SE, which may describe an "
                "interval. Label the limits low and high, or return tc.Estimate(value, se=...) for the normal one"
            )
        return {}


def match_estimands(output: Output, target: Target, returns: str) -> Sequence[int]:
    """Return the index in `output` of each of the target's components."""
    if all(name in output.names for name in target.names):
        return [output.names[name] for name in target.names]
    output_names = ", ".join(output.names)
    if target.by_name and (output.names or output.size != 1 or len(target.names) != 1):
        description = f"names its values {output_names}" if output.names else "returns values with no names"
        raise AmbiguousOutputError(
            f"{description}, but the target asks for {target.label}. Use those names, or a sequence, in the target"
        )
    if (indices := _match_by_order(output, target)) is not None:
        return indices
    if output.names:
        example = f'{{"{list(output.names)[-1]}": ...}}'
        raise AmbiguousOutputError(
            f"returned {output_names}. Say which are meant, with a target function that returns {example}"
        )
    if output.size == 2 and len(target.names) == 1 and returns == "estimate":
        raise AmbiguousOutputError(
            "returned a pair for a single target. Say what it is: returns='estimate-se' or returns='interval'"
        )
    raise UnreadableOutputError(
        f"returned the wrong shape: {output.size} value(s), where the target ({target.label}) has {len(target.names)}"
    )


def get_estimand_names(output: Output, target: Target, returns: str) -> tuple[str, ...]:
    """Return the output's names for the components of a target that only numbers them. Empty unless each has one."""
    if target.by_name or target.names[0] != "[0]":
        return ()
    first_names = _get_first_names(output)
    try:
        return tuple(first_names[index] for index in match_estimands(output, target, returns))
    except KeyError, UnreadableOutputError:
        return ()


def _match_by_order(output: Output, target: Target) -> Sequence[int] | None:
    """Match components whose names differ from the target's. None if `output` could be read in another way."""
    estimand_count = len(target.names)
    parameter_names = target.layouts[0] if target.layouts else ()
    if not output.names:
        for layout in target.layouts:
            if len(layout) == output.size:
                return [layout.index(name) for name in target.names]
    elif len(output.slopes) == estimand_count:
        if len(parameter_names) > estimand_count or target.names == ("mean",):
            return None
        return output.slopes
    elif any(name in output.names for name in parameter_names) or (
        output.size > 1 and target.layouts and not _has_generated_names(output)
    ):
        return None
    return range(output.size) if output.size == estimand_count else None


def _has_generated_names(output: Output) -> bool:
    """Whether a library numbered the components, as statsmodels does with const, x1 and x2."""
    return bool(output.slopes) or all(re.fullmatch(r"const|x?\d+", name) for name in output.names)


def _get_parameter_layout(output: Output, target: Target) -> dict[str, int]:
    """Return the index of each of the model's parameters in `output`, if it holds them."""
    if not target.layouts:
        return {}
    parameter_names = target.layouts[0]
    if output.names:
        return {name: output.names[name] for name in parameter_names if name in output.names}
    if output.size != len(parameter_names):
        return {}
    return {name: index for index, name in enumerate(parameter_names)}


def _compute_known_errors(estimates: Array, layout: dict[str, int], draws: Draws) -> list[Array]:
    """Return the relative error in each known parameter of an iid model. It is 0 for one that `layout` lacks."""
    model = draws.model
    if not isinstance(model, Iid):
        return []
    errors = []
    for name, value in model.complete(draws.scenario.theta).items():
        if name not in model.unknown:
            relative_error = (estimates[:, layout.get(name, 0)] - value) / (abs(value) or 1)
            errors.append(relative_error * (name in layout))
    return errors


def _select_probe_rows(samples: Array) -> Array:
    """Return the indices of the first sample, the last, and the one that holds the largest value."""
    return np.array([0, len(samples) - 1, samples.argmax() // samples.shape[1]])


def _get_first_names(output: Output) -> dict[int, str]:
    return {index: name for name, index in reversed(output.names.items())}


def _get_indices_by_name(output: Output) -> dict[str, int]:
    """Return the index of each component by its first name, which is "[index]" if it has none."""
    first_names = _get_first_names(output)
    return {first_names.get(index, f"[{index}]"): index for index in range(output.size)}


def _summarize_components(output: Output, tables: dict[str, Array]) -> dict[str, Array]:
    """Reduce each part to its maximum over the components, which is NaN if any is, so that a failed fit is counted."""
    columns = {}
    for part, table in tables.items():
        if indices := [index for index in range(output.size) if (part, index) not in output.not_returned]:
            columns[part] = table[:, indices].max(axis=1, keepdims=True)
    return columns


def _fit_or_reject(fit: Callable[..., Any], failed: Callable[[Any], Any], *data: Any, **options: Any) -> Any:
    if failed(output := fit(*data, **options)):
        raise UnreadableOutputError("gave a fit that `failed` rejects")
    return output


def _fit_clone(model: Any, *data: Any) -> Any:
    """Fit a copy of a scikit-learn estimator. The generator may return X and y in either order."""
    if len(data) > 1 and _is_response_first(np.shape(data[0]), np.shape(data[1])):
        data = (data[1], data[0], *data[2:])
    features = data[0]
    if np.ndim(features) != 2:
        features = np.reshape(features, (-1, 1))
    unfitted = model() if isinstance(model, type) else clone(model)
    return unfitted.fit(features, *data[1:])


def _is_response_first(first_shape: tuple[int, ...], second_shape: tuple[int, ...]) -> bool:
    if len(first_shape) != len(second_shape):
        return len(second_shape) == 2
    if len(first_shape) == 2 and first_shape[1] > 1 and second_shape[1] == 1:
        return False
    raise AmbiguousOutputError(
        f"was given arrays of shapes {first_shape} and {second_shape}, and either could be X. Have the generator "
        "return a two-dimensional X and a one-dimensional y, or pass a function such as lambda X, y: model.fit(X, y)"
    )
