"""Mappings, dataframes, xarray objects and ArviZ data are read by label."""

from types import MappingProxyType

import arviz as az
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import theory_checks as tc
from theory_checks.methods.columns import AmbiguousOutputError
from theory_checks.methods.outputs import read_output

ESTIMATES = {"scale": 100.0, "loc": 1.0}
WIDE = {"scale": [100.0], "loc": [1.0]}
LONG = {"term": ["scale", "loc"], "estimate": [100.0, 1.0]}
TABLE_TYPES = [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch]
VECTOR = xr.DataArray([100.0, 1.0], coords={"term": ["scale", "loc"]})
MATRIX = xr.DataArray([[100.0, 3], [1, 2]], coords={"term": ["scale", "loc"], "part": ["estimate", "se"]})
CHAINS = np.arange(24.0).reshape(2, 4, 3)


@pytest.mark.parametrize(
    "output",
    [
        frozendict(ESTIMATES),
        MappingProxyType(ESTIMATES),
        frozendict({name: tc.Estimate(value) for name, value in ESTIMATES.items()}),
        *(create_table(columns) for create_table in TABLE_TYPES for columns in (WIDE, LONG)),
        pl.Series([ESTIMATES]),
        np.array([(100.0, 1.0)], dtype=[("scale", float), ("loc", float)]),
        VECTOR,
        tc.Estimate(VECTOR),
        VECTOR.to_dataset(name="value"),
        xr.DataArray([100.0, 1.0], dims="row", coords={"term": ("row", ["scale", "loc"])}),
        xr.Dataset(ESTIMATES),
        MATRIX,
        MATRIX.T,
        MATRIX.to_dataset("part"),
        MATRIX.to_dataset("term"),
    ],
    ids=lambda output: type(output).__name__,
)
def test_estimates_are_matched_by_name(read, output):
    assert read(output).estimate.to_dict() == ESTIMATES


def read_draws_by_name(raw):
    output = read_output(raw, "draws", 0.95, ["draws"])
    return {name: output.columns["draws"][index].tolist() for name, index in output.names.items()}


@pytest.mark.parametrize("create_table", [*TABLE_TYPES, frozendict])
def test_draws_in_a_table_are_matched_by_name(create_table):
    draws = read_draws_by_name(create_table({"b": [1.0, 2, 3], "a": [[4.0, 7], [5, 8], [6, 9]]}))
    assert draws == {"b": [1, 2, 3], "a[0]": [4, 5, 6], "a[1]": [7, 8, 9]}


@pytest.mark.parametrize(
    "convert",
    [
        lambda data: data,
        lambda data: data.posterior,
        lambda data: data.posterior.to_dataset().transpose("mu_dim_0", "draw", "chain"),
        lambda data: data.posterior["mu"].T,
        lambda data: dict(data.posterior.data_vars),
        lambda data: az.extract(data),
        lambda data: az.extract(data, keep_dataset=True),
        lambda data: az.from_dict({"posterior": {"mu": CHAINS.reshape(8, 3)}}, sample_dims=["sample"]),
    ],
)
def test_arviz_layouts_give_the_same_draws(convert):
    draws = read_draws_by_name(convert(az.from_dict({"posterior": {"mu": CHAINS}})))
    assert draws == {f"mu[{index}]": CHAINS[..., index].ravel().tolist() for index in range(3)}


def test_draws_are_named_by_a_text_coordinate():
    array = xr.DataArray([[1.0, 2, 3], [4, 5, 6]], dims=["parameter", "row"], coords={"parameter": ["b", "a"]})
    assert read_draws_by_name(array) == read_draws_by_name(array.T) == {"b": [1, 2, 3], "a": [4, 5, 6]}
    with pytest.raises(AmbiguousOutputError, match="dimensions"):
        read_draws_by_name(xr.DataArray(CHAINS))


def test_arviz_summary_is_read_at_its_own_level(read):
    data = az.from_dict({"posterior": {"mu": np.random.default_rng(0).normal(size=(2, 50, 2))}})
    summary = az.summary(data, kind="stats", ci_prob=0.9, round_to="none")
    assert_allclose(read(summary), summary[["mean", "sd", "eti90_lb", "eti90_ub"]])
    with pytest.raises(AmbiguousOutputError, match="level"):
        read(summary, level=0.95)
