"""Read posterior draws into an array with a row for each component and a column for each draw."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from theory_checks.arrays import Array
from theory_checks.methods.columns import (
    AmbiguousOutputError,
    Output,
    UnreadableOutputError,
    convert_container,
    get_text_coordinate,
    is_pandas,
    is_xarray,
    to_vector,
)

_SAMPLE_DIMENSIONS = ("chain", "walker", "draw", "sample", "iteration", "iter", "step")
"""In the order in which they are flattened, so that the draws of each chain stay consecutive."""


def read_draws(raw: Any) -> Output:
    """The first axis of an array indexes the draws. The sample dimensions of an xarray object are found by name."""
    if hasattr(raw, "posterior"):
        raw = raw.posterior
    if not is_xarray(raw) and not isinstance(raw, Mapping):
        raw = convert_container(raw)
    if hasattr(raw, "data_vars"):
        variables = _select_sampled_variables(raw)
    elif is_xarray(raw) or is_pandas(raw, 1):
        variables = {raw.name: raw}
    elif hasattr(raw, "items"):
        variables = {name: x for name, x in raw.items() if not _is_text(x)}
    else:
        variables = {None: raw}

    tables: list[Array] = []
    names: dict[str, int] = {}
    aliases: dict[str, int] = {}
    offset = 0
    for name, variable in variables.items():
        table, labels = _read_data_array(variable) if is_xarray(variable) else (_read_array(variable), [])
        for index, label in enumerate(labels, start=offset):
            if name is not None:
                aliases[f"{name}[{label}]"] = index
            if len(variables) == 1:
                names[label] = index
        if name is not None:
            for index in range(len(table)):
                names[f"{name}[{index}]" if len(table) > 1 else str(name)] = offset + index
        tables.append(table)
        offset += len(table)
    if len({table.shape[1] for table in tables}) != 1:
        raise UnreadableOutputError("did not return the same number of draws for each parameter")
    if names:
        names |= {alias: index for alias, index in aliases.items() if alias not in names}
    return Output({"draws": np.vstack(tables)}, names)


def _is_text(variable: Any) -> bool:
    return isinstance(variable, str) or (is_pandas(variable, 1) and all(isinstance(x, str) for x in variable))


def _select_sampled_variables(dataset: Any) -> dict[Any, Any]:
    """Return the variables of a Dataset, each with the attribute `sample_dims`."""
    variables = dict(dataset.data_vars)
    shared = [name for name in dataset.dims if all(name in x.dims for x in variables.values() if x.ndim)]
    dimensions = _find_sample_dimensions(dataset, shared)
    return {name: x.assign_attrs(sample_dims=dimensions) for name, x in variables.items() if x.ndim}


def _find_sample_dimensions(container: Any, candidates: list[Any]) -> list[Any]:
    declared = np.atleast_1d(container.attrs.get("sample_dims", [])).tolist()
    if declared and set(declared) <= set(candidates):
        return declared
    known = [x for name in _SAMPLE_DIMENSIONS for x in candidates if str(x).lower().strip("_.s") == name.strip("s")]
    if known:
        return known
    unlabelled = [name for name in candidates if not get_text_coordinate(container, name)]
    if len(unlabelled) != 1:
        raise AmbiguousOutputError(
            f"returned draws with dimensions {list(container.dims)}, and it is not known which index the draws. "
            "Name those dimensions 'chain' and 'draw', or 'sample'"
        )
    return unlabelled


def _read_data_array(array: Any) -> tuple[Array, list[str]]:
    """Return the draws by component, and the components' labels if every other dimension has text coordinates."""
    sample_dimensions = _find_sample_dimensions(array, list(array.dims))
    others = [name for name in array.dims if name not in sample_dimensions]
    numbered = [name for name in others if name in array.coords and array[name].dtype.kind in "iu"]
    if numbered:
        array = array.sortby(numbered)
    values = array.transpose(*sample_dimensions, *others).to_numpy()
    table = _read_array(values.reshape(-1, *values.shape[len(sample_dimensions) :]))
    coordinates = [get_text_coordinate(array, name) or [] for name in others]
    return table, [", ".join(labels) for labels in product(*coordinates) if labels]


def _read_array(draws: Any) -> Array:
    if is_pandas(draws, 1) and draws.dtype == object:
        draws = draws.tolist()  # Each cell may hold a vector.
    values = to_vector(draws)
    if not np.ndim(draws) or len(draws) < 2:
        raise UnreadableOutputError("returned fewer than two draws. The first axis must count the draws")
    return values.reshape(len(draws), -1).T
