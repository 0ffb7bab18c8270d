"""A study's scenarios: the rows of `scenarios=`, crossed with the listed values of `n` and of the model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import Parameter
from itertools import product
from math import isnan, prod
from typing import Any

import numpy as np
lazy import narwhals

from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.introspection import get_signature
from theory_checks.models.axis import Axis, build_size_axis
from theory_checks.models.generated import Generated
from theory_checks.models.iid import Iid, iid
from theory_checks.models.model import Model
from theory_checks.replications import Scenario
from theory_checks.studies.cells import MAX_CELLS, RESERVED
from theory_checks.studies.selection import Labels, format_labels, get_label
from theory_checks.values import CopyingPartial, copy_value
from theory_reports.document import coordinates

NAME_COLUMNS = ("scenario", "label", "name")
"""A column with one of these names only labels its scenario, unless the model has such a parameter."""

type Row = dict[str, Any]


@dataclass(frozen=True)
class Design:
    model: Model
    """The user's model, with an axis for each parameter that the scenarios add."""
    sizes: Axis
    labels: dict[Scenario, Labels]
    """Each scenario, in order, with its factors as tables show them."""


@dataclass(frozen=True)
class _ListedAxis(Axis):
    """The values of one column of `scenarios`, which may have any type."""

    @property
    def is_numeric(self) -> bool:
        return all(map(_is_numeric, self.values))

    def __str__(self) -> str:
        return ", ".join(str(get_label("value", value)) for value in self.values)


def build_sizes(n: Any) -> Axis:
    return build_size_axis(list(n) if isinstance(n, range) else n)


def build_design(model: Model, n: Any, rows: list[Row] | None) -> Design:
    rows = rows or [{}]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    sizes = None if n is None else build_sizes(n)
    if sizes is None and "n" not in columns:
        raise UsageError("A study needs a sample size. Give n, or a value of n in each of the scenarios.")
    _validate_factors([("n", sizes), *model.axes.items()], columns)
    name_columns = [name for name in columns if name in NAME_COLUMNS and name not in _get_defaults(model)]
    parameter_columns = [name for name in columns if name not in ("n", *name_columns)]
    _require_parameters(model, parameter_columns)
    rows = _fill_defaults(rows, columns, model, sizes)
    listed_sizes = sizes.values if sizes else ()
    if "n" in columns:
        listed_sizes = tuple(dict.fromkeys(map(_validate_size, (row["n"] for row in rows))))
    crossed = {name: axis.values for name, axis in model.axes.items() if name not in parameter_columns}
    count = len(rows) * prod(map(len, crossed.values())) * (1 if "n" in columns else len(listed_sizes))
    if count > MAX_CELLS:
        raise UsageError(f"The study has {count:,} scenarios, and the limit is {MAX_CELLS:,}.")
    model = _add_axes(model, rows, parameter_columns)
    labels: dict[Scenario, Labels] = {}
    seen = set()
    for row in rows:
        for size, *values in product([row["n"]] if "n" in row else listed_sizes, *crossed.values()):
            theta = {name: row[name] for name in parameter_columns} | dict(zip(crossed, values, strict=True))
            scenario = Scenario.of(size, {name: theta[name] for name in model.axes})
            shown = {name: get_label(name, value) for name, value in theta.items()}
            factors = coordinates({"n": scenario.n, "parameters": shown})
            if scenario in labels or tuple(factors.values()) in seen:
                raise UsageError(f"The scenario {format_labels(factors)} is listed twice. Remove one.")
            seen.add(tuple(factors.values()))
            labels[scenario] = {name: get_label(name, row[name]) for name in name_columns} | factors
    return Design(model, Axis(tuple(sorted(listed_sizes)), min(listed_sizes)), labels)


def read_rows(scenarios: Any) -> list[Row]:
    """Return a copy of `scenarios` as a list of dicts. An empty cell of a DataFrame becomes None."""
    if narwhals.dependencies.is_pandas_dataframe(scenarios):
        if any(scenarios.index.names):
            scenarios = scenarios.reset_index()
        records = scenarios.to_dict("records")
        scenarios = [{name: None if _is_nan(x) else x for name, x in row.items()} for row in records]
    elif isinstance(frame := narwhals.from_native(scenarios, pass_through=True), narwhals.DataFrame):
        scenarios = frame.rows(named=True)
    rows = list(scenarios) if isinstance(scenarios, Iterable) else []
    if not rows or not all(isinstance(row, Mapping) and all(isinstance(name, str) for name in row) for row in rows):
        raise UsageError(
            "scenarios must be a DataFrame or a list of dicts, with at least one row, such as "
            "[{'n': 50, 'effect': 0}, {'n': 200, 'effect': 0.5}]."
        )
    return [{name: x.item() if isinstance(x, np.generic) else copy_value(x) for name, x in row.items()} for row in rows]


def require_free_name(kind: str, name: str) -> None:
    if name in (*RESERVED, "measure"):
        raise UsageError(f"A study's tables have their own column {name!r}. Give that {kind} another name.")


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and isnan(value)


def _is_numeric(value: Any) -> bool:
    try:
        return np.asarray(value).dtype.kind in "fiu"
    except ValueError:  # A ragged sequence.
        return False


def _validate_factors(axes: Sequence[tuple[str, Axis | None]], columns: Sequence[str]) -> None:
    for name in [*columns, *(name for name, _ in axes)]:
        require_free_name("parameter", name)
    for index, (name, axis) in enumerate(axes):
        if axis is None:
            continue
        if axis.is_range:
            raise UsageError(f"{name} is a range ({axis}), and a study runs only listed values. Write {name}=[...].")
        is_shape_n = name == "n" and index > 0
        if name in columns and len(axis.values) > 1 and not is_shape_n:
            raise UsageError(f"{name} is in scenarios, and is also listed as {axis}. Give it in one place.")


def _validate_size(n: Any) -> int:
    if isinstance(n, bool) or not isinstance(n, int | float):
        raise UsageError(
            f"A scenario has n={n!r}, where one whole number is needed. Give the sizes of groups as another "
            "parameter, as in {'n': 40, 'sizes': (10, 30)}."
        )
    return int(build_size_axis(n).low)


def _get_defaults(model: Model) -> dict[str, Any]:
    """Return the parameters that the model names, each with its default or `inspect.Parameter.empty`."""
    if isinstance(model, Iid):
        return model.complete({})
    if not isinstance(model, Generated):
        return {}
    parameters = list(get_signature(model.generate).parameters.values())[2:]
    return {x.name: x.default for x in parameters if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)}


def _require_parameters(model: Model, names: Sequence[str]) -> None:
    available = _get_defaults(model)
    takes_any = isinstance(model, Generated) and any(
        x.kind == x.VAR_KEYWORD for x in get_signature(model.generate).parameters.values()
    )
    for name in names:
        if name in model.priors:
            raise UsageError(f"{name} is in scenarios, and also has a prior in the model. Give it in one place.")
        if name not in available and not takes_any:
            error = build_unknown_name_error(f"parameter of {model.name}", name, available)
            raise UsageError(f"In scenarios: {error} A method's argument belongs in method_parameters.")


def _fill_defaults(rows: list[Row], columns: Sequence[str], model: Model, sizes: Axis | None) -> list[Row]:
    """A row that omits a column gets the model's single value, or else the generator's default."""
    defaults = _get_defaults(model) | {name: axis.simplest for name, axis in model.axes.items()}
    defaults["n"] = sizes.simplest if sizes else Parameter.empty
    filled = []
    for number, row in enumerate(rows, start=1):
        filled.append({name: row.get(name, defaults.get(name, Parameter.empty)) for name in columns})
        if missing := [name for name, value in filled[-1].items() if value is Parameter.empty]:
            raise UsageError(f"Scenario {number} has no value for {missing[0]}, and there is no default.")
    return filled


def _add_axes(model: Model, rows: list[Row], names: Sequence[str]) -> Model:
    if not names:
        return model
    axes = dict(model.axes)
    for name in names:
        values = {get_label(name, row[name]): row[name] for row in rows}
        axes[name] = _ListedAxis(tuple(values.values()), rows[0][name])
    added = tuple(name for name in names if name not in model.axes and axes[name].is_numeric)
    if isinstance(model, Generated):
        generate = CopyingPartial(model.generate)
        return replace(model, axes=axes, unknown=model.unknown + added, generate=generate)
    assert isinstance(model, Iid)
    fixed = {name: axis.simplest for name, axis in model.axes.items()}
    for row in rows:
        if invalid := [name for name in names if not isinstance(row[name], int | float)]:
            raise UsageError(f"A scenario has {invalid[0]}={row[invalid[0]]!r}, where {model.name} needs a number.")
        iid(model.distribution.scipy, **fixed | {name: row[name] for name in names})  # It checks the domain.
    order = model.distribution.parameters
    unknown = tuple(name for name in order if name in model.unknown + added and not order[name].integer)
    return replace(model, axes={name: axes[name] for name in order if name in axes}, unknown=unknown)
