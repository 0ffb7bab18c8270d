"""The labels of limits and other parts, as libraries spell them."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import theory_checks as tc
from theory_checks.methods.columns import AmbiguousOutputError

EXPECTED = {"estimate": 1, "se": 2, "low": -6, "high": 8}
LIMIT_LABELS = [
    ("2.5 %", "97.5 %"),
    ("[0.025", "0.975]"),
    (0.025, 0.975),
    ("X2.5..", "X97.5.."),
    ("Q2.5", "Q97.5"),
    ("q025", "q975"),
    ("0.025quant", "0.975quant"),
    ("lwr", "upr"),
    ("ll", "ul"),
    ("ci.lb", "ci.ub"),
    ("lower.CL", "upper.CL"),
    ("asymp.LCL", "asymp.UCL"),
    ("conf.low", "conf.high"),
    ("Conf. Int. Low", "Conf. Int. Upp."),
    ("Lower CI", "Upper CI"),
    ("[95% conf.", "interval]"),
    ("min95", "max95"),
    ("l-95% CI", "u-95% CI"),
    ("CI[2.5%]", "CI[97.5%]"),
    ("CI2.5", "CI97.5"),
    ("coef lower 95%", "coef upper 95%"),
    ("hdi_2.5%", "hdi_97.5%"),
    ("eti95_lb", "eti95_ub"),
]


def run_study(output):
    design = {"model": tc.iid("norm"), "target": 0.0, "n": 5, "replications": 2, "workers": 0}
    return tc.study({"method": lambda x: output}, **design).replications()


@pytest.mark.parametrize(("low", "high"), LIMIT_LABELS)
def test_limit_labels_are_read(read, low, high):
    entries = {high: 8, "Estimate": 1, "Std. Error": 2, "t value": 0.5, low: -6}
    table = pd.DataFrame(entries, index=["x"])
    for output in entries, pd.Series(entries), table, table.T, {"x": entries}:
        assert read(output, level=0.95).to_dict("records") == [EXPECTED]
    assert read({high: 8, low: -6}, returns="interval", level=0.95).to_dict("records") == [{"low": -6, "high": 8}]


@pytest.mark.parametrize(("low", "high"), [x for x in LIMIT_LABELS if "5" in str(x)])
def test_limits_at_another_level_are_refused(read, low, high):
    for output in {"estimate": 1, "se": 2, low: -6, high: 8}, tc.Estimate(1, interval={low: -6, high: 8}):
        with pytest.raises(AmbiguousOutputError, match=r"level 0\.95 .* level is 0\.9\."):
            read(output, level=0.9)
        assert read(output, ["estimate"]).estimate[0] == 1


@pytest.mark.parametrize(
    "output",
    [
        pd.DataFrame({"mean": 1, "sd": 2, "2.5%": -9, "5%": -6, "50%": 0, "95%": 8, "97.5%": 9}, index=["x"]),
        pd.DataFrame({"names": ["x"], "coef": 1, "se": 2, "CI90%": [np.array([-6, 8])]}),
        pd.DataFrame({"x": [1, 2, -6, 8, 9]}, index=["b", "se", "ll", "ul", "df"]),
        SimpleNamespace(params=1, bse=2, ci_lower=-6, ci_upper=8),
        SimpleNamespace(params=1, bse=2, ci=(-6, 8)),
    ],
)
def test_summary_layouts_are_read(read, output):
    assert read(output).to_dict("records") == [EXPECTED]


@pytest.mark.parametrize("extra", [{"from": -6, "to": 8}, {"margin": 7.0}, {"range": (-6, 8)}])
def test_unexplained_entry_prevents_the_normal_interval(extra):
    with pytest.raises(tc.UsageError, match=next(iter(extra))):
        run_study({"estimate": 1.0, "se": 2.0} | extra)


def test_diagnostics_do_not_prevent_the_normal_interval():
    fits = run_study({"estimate": 1.0, "se": 2.0, "iterations": 9, "solver": "newton", "is_ok": True, "t value": 0.5})
    np.testing.assert_allclose(fits["high"], 1 + 2 * 1.959964)


def test_regressors_named_like_limits_are_estimands(read):
    limits = pd.DataFrame([[0, 1], [2, 3], [4, 5]], index=["Intercept", "low", "high"])
    assert read(limits, returns="interval").low.to_dict() == {"Intercept": 0, "low": 2, "high": 4}
