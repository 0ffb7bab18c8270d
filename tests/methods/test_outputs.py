"""Numbers, labelled tables, Estimates, draws and unknown objects."""

from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import theory_checks as tc
from theory_checks.methods.columns import AmbiguousOutputError, UnreadableOutputError
from theory_checks.methods.outputs import read_output


def row(table):
    [values] = table.to_dict("records")
    return values


@pytest.mark.parametrize(
    ("estimate", "expected"),
    [
        (tc.Estimate(1), {"estimate": 1}),
        (tc.Estimate(pvalue=0.2), {"pvalue": 0.2}),
        (tc.Estimate(interval=[0, np.float32(3)]), {"low": 0, "high": 3}),
        (tc.Estimate(1.0, 2, (0, 3), 0.2), {"estimate": 1, "se": 2, "low": 0, "high": 3, "pvalue": 0.2}),
        (tc.Estimate(1, interval={"upper": 3, "lower": 0}), {"estimate": 1, "low": 0, "high": 3}),
    ],
)
def test_an_estimate_gives_the_parts_that_it_has(read, estimate, expected):
    assert row(read(estimate)) == expected


def test_only_requested_columns_are_read(read):
    assert list(read(tc.Estimate(1, np.nan, (0, 3), np.nan), ["low", "high"])) == ["estimate", "low", "high"]
    assert list(read(tc.Estimate(1, 2, pvalue=np.nan), ["low", "high"])) == ["estimate", "se"]


def test_a_dict_of_estimates(read):
    table = read({"a": tc.Estimate(1, se=2), "method": "ML", "b": tc.Estimate([3, 4], se=[5, 6]), "c": 7})
    assert table["estimate"].to_dict() == {"a": 1, "b[0]": 3, "b[1]": 4, "c": 7}
    np.testing.assert_equal(table["se"].to_numpy(), [2, 5, 6, np.nan])


def test_parts_are_aligned_by_label(read):
    limits = pd.DataFrame({"upper": [9, 8], "lower": [-9, -8]}, index=["b", "a"])
    table = read(tc.Estimate(pd.Series({"a": 1, "b": 2}), se={"b": 4, "a": 3}, interval=limits))
    assert table.loc["a"].to_dict() == {"estimate": 1, "se": 3, "low": -8, "high": 8}


@pytest.mark.parametrize(
    "raw",
    [
        pd.DataFrame({"se": [2], "estimate": [1]}),
        pd.DataFrame({"Std. Error": [2], "t value": [0.5], "Estimate": [1]}),
        pd.Series({"stderr": 2, "mean": 1}),
        namedtuple("Fit", "se mean")(2, 1),
        namedtuple("Fit", "centre spread")(1, 2),
        {"se": 2, "iterations": 9, "estimate": 1},
        {"mu": {"se": 2, "estimate": 1}},
    ],
)
def test_labelled_parts_are_read_by_label(read, raw):
    assert row(read(raw, returns="estimate-se")) == {"estimate": 1, "se": 2}


def test_a_tidy_table_needs_no_returns(read):
    tidy = pd.DataFrame({"term": ["a"], "p.value": 0.2, "estimate": 1, "conf.high": 3, "conf.low": 0})
    assert read(tidy).to_dict("index") == {"a": {"estimate": 1, "low": 0, "high": 3, "pvalue": 0.2}}
    assert row(read({"estimate": 1, "se": 2, "ci": (0, 3)})) == {"estimate": 1, "se": 2, "low": 0, "high": 3}


def test_parameters_may_be_called_low_and_high(read):
    assert read({"low": 0, "high": 3})["estimate"].to_dict() == {"low": 0, "high": 3}


def test_duplicate_labels_are_dropped():
    assert read_output(pd.Series([1, 2], ["x", "x"]), "estimate", 0.95, ["estimate"]).names == {}


@pytest.mark.parametrize(
    ("raw", "returns"),
    [
        (pd.DataFrame({"mean": [1], "se": [2]}), "interval"),
        (pd.DataFrame({"a": [1], "b": [2], "c": [3]}), "estimate-se"),
        (pd.DataFrame([[1, 2], [3, 5]]).quantile([0.025, 0.975]), "interval"),
        ({"estimate": 1, "se": 2, "stderr": 3}, "estimate-se"),
        (tc.Estimate({"a": 1, "b": 2}, se={"a": 1, "c": 2}), "estimate"),
        (tc.Estimate([1, 2], interval=np.array([[0, 3], [1, 4]])), "estimate"),
        (tc.Estimate(se=1), "estimate"),
        ((0.7, 0.04), "p-value"),
    ],
)
def test_ambiguous_output_is_refused(read, raw, returns):
    with pytest.raises(AmbiguousOutputError):
        read(raw, returns=returns)


@pytest.mark.parametrize("raw", [None, "1", tc.Estimate(), tc.Estimate([1, 2], se=1), tc.Estimate(1, interval=2)])
def test_unreadable_output_is_a_failed_fit(read, raw):
    with pytest.raises(UnreadableOutputError) as caught:
        read(raw)
    assert caught.value.incident == "failed"


@pytest.mark.parametrize(
    ("raw", "returns"),
    [
        (0.2, "p-value"),
        ({"statistic": 3, "p.value": 0.2}, "p-value"),
        (SimpleNamespace(pvalue=0.2), "estimate"),
        (namedtuple("Test", "statistic pvalue")(3, 0.2), "estimate"),
    ],
)
def test_a_p_value(read, raw, returns):
    assert row(read(raw, returns=returns)) == {"pvalue": 0.2}


class Fit:
    params, bse = (1.0,), (2.0,)


class FitWithInterval(Fit):
    def conf_int(self, level):
        raise AssertionError("It could be 0.05 or 0.95.")


def test_an_unknown_objects_attributes_are_read(read):
    assert row(read(Fit())) == row(read(FitWithInterval(), ["estimate", "se"])) == {"estimate": 1, "se": 2}
    limits = SimpleNamespace(low=0, high=3)
    assert row(read(limits)) == row(read(SimpleNamespace(confidence_interval=limits))) == {"low": 0, "high": 3}


@pytest.mark.parametrize(
    ("raw", "line"),
    [
        (FitWithInterval(), "tc.Estimate(fit.params, se=fit.bse, interval=fit.conf_int(...))"),
        (SimpleNamespace(effect=1, stderr=2), "tc.Estimate(fit.effect, se=fit.stderr)"),
    ],
)
def test_an_unknown_object_is_refused_with_the_line_to_write(raw, line):
    with pytest.raises(tc.UsageError) as caught:
        tc.audit(lambda x: raw, model=tc.iid("norm"), target="mean", n=5, claims=["coverage"], workers=0)
    assert line in str(caught.value)


CHAIN = np.arange(12.0).reshape(6, 2)


@pytest.mark.parametrize(
    ("raw", "names"),
    [
        (CHAIN, []),
        ({"a": CHAIN[:, 0], "b": CHAIN[:, 1]}, ["a", "b"]),
        ({"beta": CHAIN}, ["beta[0]", "beta[1]"]),
        (pd.DataFrame(CHAIN, columns=["a", "b"]), ["a", "b"]),
    ],
)
def test_draws_are_components_by_draws(raw, names):
    output = read_output(raw, "draws", 0.95, ["draws"])
    assert list(output.names) == names and np.array_equal(output.columns["draws"], CHAIN.T)


def test_chains_of_inference_data_are_concatenated():
    import xarray

    posterior = xarray.Dataset({"beta": (("chain", "draw", "k"), CHAIN.reshape(2, 3, 2))}).transpose("draw", ...)
    output = read_output(xarray.DataTree.from_dict({"posterior": posterior}), "draws", 0.95, ["draws"])
    assert list(output.names) == ["beta[0]", "beta[1]"] and np.array_equal(output.columns["draws"], CHAIN.T)


@pytest.mark.parametrize("raw", [1.0, {"a": [1, 2], "b": [1, 2, 3]}, CHAIN.reshape(1, -1)])
def test_invalid_draws_are_unreadable(raw):
    with pytest.raises(UnreadableOutputError, match="draws"):
        read_output(raw, "draws", 0.95, ["draws"])


def test_an_estimate_is_audited_by_its_own_interval():
    def estimator(x):
        return {"mean": tc.Estimate(x.mean(), se=stats.sem(x), interval=(x.mean(), np.inf))}

    design = {"model": tc.iid("norm", loc=5), "target": "mean", "n": 20, "points": 1, "workers": 0}
    report = tc.audit(estimator, **design, claims=["unbiased", "coverage"], tolerance=0.2, max_calls=4000)
    assert [result.verdict for result in report.results] == ["pass", "fail"]
