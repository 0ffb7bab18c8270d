"""`tc.FittedModel` and `tc.ResampledModel`: models that are built from the user's own data."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import narwhals
lazy import pandas

from theory_checks.arrays import Array, to_list
from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.models.generated import Generated, model
from theory_checks.models.rows import take_rows
lazy from theory_checks.models.responses import build_response_sampler


@dataclass(frozen=True, eq=False, init=False)
class DataModel(Generated):
    """A model whose data give the default of `n`."""

    size: int = 0
    description: str = ""

    def _initialize(self, generate: Callable[..., Any], name: str, **fields: Any) -> None:
        vars(self).update(vars(model(generate)), name=name, **fields)

    def describe(self) -> str:
        return self.description

    def resolve_sizes(self, n: Any) -> Any:
        return self.size if n is None else n


class FittedModel(DataModel):
    """New responses from a fitted statsmodels model, on its own design matrix.

    The estimator gets `(y, X)`. The fitted parameters are the default `target`, and `n` is the number of rows.

    Parameters
    ----------
    result
        The fit of an OLS, WLS, GLM, Logit, Probit, Poisson, NegativeBinomial or NegativeBinomialP model.
    """

    parameters: dict[str, float]

    def __init__(self, result: Any) -> None:
        draw_response = build_response_sampler(result)
        fitted = result.model
        design = np.array(fitted.exog)
        names = list(map(str, fitted.data.param_names))
        if len(set(names)) != len(result.params):
            raise UsageError(
                f"FittedModel needs a distinct name for each parameter, and result has {', '.join(names)}."
            )
        response_name = None
        if hasattr(fitted.data.orig_exog, "iloc"):
            design = pandas.DataFrame(design, fitted.data.row_labels, names[: design.shape[1]])
            response_name = to_list(fitted.endog_names)[0]
        kind = type(fitted).__name__
        self._initialize(
            _FixedDesign(draw_response, design, response_name).generate,
            f"fitted {kind}",
            size=len(design),
            description=f"responses from a fitted {kind}, on its design matrix",
            parameters=dict(zip(names, map(float, result.params), strict=True)),
        )

    def resolve_sizes(self, n: Any) -> Any:
        if n is not None and any(size != self.size for size in to_list(n)):
            raise UsageError(f"A FittedModel keeps its design of {self.size:,} rows, so n={n!r} is invalid. Omit n.")
        return super().resolve_sizes(n)


@dataclass(frozen=True, eq=False)
class _FixedDesign:
    draw_response: Callable[[np.random.Generator], Array]
    design: Any
    response_name: Any

    def generate(self, rng: np.random.Generator, n: int) -> tuple[Any, Any]:
        response = self.draw_response(rng).astype(float)
        if isinstance(self.design, np.ndarray):
            return response, self.design
        if response.ndim == 2:
            return pandas.DataFrame(response, self.design.index, ["successes", "failures"]), self.design
        return pandas.Series(response, self.design.index, name=self.response_name), self.design


class ResampledModel(DataModel):
    """n rows, or n clusters, drawn from the data with replacement. The default `n` is the number in the data.

    Parameters
    ----------
    data
        An array, a Series or a DataFrame; or a tuple of them with the same rows, which are the estimator's arguments.
    cluster
        The column that identifies the clusters, or a label for each row. The drawn clusters are numbered from 0 to
        n - 1, so that two copies of one are distinct. The numbers replace that column, or else are a last argument.
    """

    def __init__(self, data: Any, cluster: Any = None) -> None:
        tables = tuple(map(_copy_table, data if isinstance(data, tuple) else (data,)))
        row_counts = [table.shape[0] for table in tables]
        if len(set(row_counts)) != 1:
            raise UsageError(f"The parts of data must have the same number of rows, and they have {row_counts}.")
        size = row_counts[0]
        unit = "rows"
        clusters = None
        if cluster is not None:
            clusters = _group_rows(_get_cluster_labels(tables, cluster), size)
            size = len(clusters)
            unit = "clusters"
        if size < 2:
            raise UsageError(f"ResampledModel needs 2 or more {unit}, and data has {size}.")
        column = cluster if np.isscalar(cluster) else None
        description = f"{unit} drawn with replacement from {size:,}"
        generate = _Resampler(tables, clusters, column).generate
        self._initialize(generate, f"resampled {unit}", size=size, description=description)


@dataclass(frozen=True, eq=False)
class _Resampler:
    tables: tuple[Any, ...]
    clusters: list[Array] | None
    """The row indices of each cluster."""
    column: Any

    def generate(self, rng: np.random.Generator, n: int) -> tuple[Any, ...]:
        if self.clusters is None:
            return self._take_rows(rng.integers(self.tables[0].shape[0], size=n))
        drawn = [self.clusters[index] for index in rng.integers(len(self.clusters), size=n)]
        tables = self._take_rows(np.concatenate(drawn))
        numbers = np.repeat(np.arange(n), list(map(len, drawn)))
        if self.column is None:
            return *tables, numbers
        return (_replace_column(tables[0], self.column, numbers),)

    def _take_rows(self, indices: Array) -> tuple[Any, ...]:
        tables = [take_rows(table, indices) for table in self.tables]
        # A repeated label in a pandas index would break the estimator's alignment and joins.
        return tuple(table.reset_index(drop=True) if hasattr(table, "iloc") else table for table in tables)


def _copy_table(table: Any) -> Any:
    if isinstance(table, list):
        table = np.array(table)
    if not getattr(table, "shape", ()):
        raise UsageError(f"data must be an array, a DataFrame or a tuple of them, not a {type(table).__name__}.")
    return copy.deepcopy(table)


def _get_cluster_labels(tables: tuple[Any, ...], cluster: Any) -> Array:
    if not np.isscalar(cluster):
        return np.asarray(cluster)
    table = tables[0]
    if len(tables) > 1 or len(table.shape) != 2:
        raise UsageError(f"cluster={cluster!r} names a column, and data is not one table. Pass a label for each row.")
    is_array = isinstance(table, np.ndarray)
    columns = list(range(table.shape[1]) if is_array else narwhals.from_native(table).columns)
    if cluster not in columns:
        raise build_unknown_name_error("column", str(cluster), list(map(str, columns)))
    return table[:, cluster] if is_array else np.asarray(table[cluster])


def _group_rows(labels: Array, row_count: int) -> list[Array]:
    if labels.shape != (row_count,):
        raise UsageError(f"cluster must be one column or {row_count:,} labels, and its shape is {labels.shape}.")
    codes, _ = pandas.factorize(labels)
    if (codes < 0).any():
        raise UsageError(f"cluster is missing in {np.sum(codes < 0):,} row(s). Drop or label those rows.")
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _replace_column(table: Any, column: Any, values: Array) -> Any:
    """`table` is a new copy, and may be modified."""
    if isinstance(table, np.ndarray):
        table = table.astype(np.result_type(table, np.min_scalar_type(values[-1])))
        table[:, column] = values
        return table
    if hasattr(table, "iloc"):
        table[column] = values
        return table
    frame = narwhals.from_native(table)
    return frame.with_columns(narwhals.new_series(column, values, backend=frame.implementation)).to_native()
