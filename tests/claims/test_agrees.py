"""The claim `agrees` compares every part that both estimators return."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import theory_checks as tc
from theory_checks.cli import main


def audit_agreement(estimator, reference, **options):
    design = {"model": tc.iid("norm"), "n": 10, "claims": ["agrees"], "workers": 0} | options
    return tc.audit(estimator, reference=reference, **design)["agrees"]


def create_estimator(se=0.3, low=1.0, high=np.inf, pvalue=1e-30):
    return lambda x: tc.Estimate(x.mean(), se=se, interval=(x.mean() - low, x.mean() + high), pvalue=pvalue)


@pytest.mark.parametrize("target", [None, "mean"])
@pytest.mark.parametrize(
    ("defect", "part"),
    [
        ({"se": 30}, "standard error"),
        ({"se": 0.303}, "standard error"),
        ({"se": np.nan}, "standard error"),
        ({"low": 1.01}, "lower limit"),
        ({"low": np.inf}, "lower limit"),
        ({"high": 1e9}, "upper limit"),
        ({"pvalue": 2e-30}, "p-value"),
        ({"pvalue": 1e-60}, "p-value"),
    ],
)
def test_differing_part_is_named(defect, part, target):
    result = audit_agreement(create_estimator(**defect), create_estimator(), target=target)
    assert result.verdict == "fail"
    assert part in result.reason


@pytest.mark.parametrize(
    ("estimator", "reference"),
    [
        (np.mean, lambda x: x.sum() / len(x)),
        (create_estimator(se=0.3001, low=1.00001, pvalue=1.0001e-30), create_estimator()),
        (create_estimator(pvalue=1 - stats.norm.cdf(8)), create_estimator(pvalue=stats.norm.sf(8))),
        (lambda x: tc.Estimate(x.mean(), se=0.3), create_estimator()),
        (lambda x: {"low": x.min(), "mean": x.mean()}, lambda x: {"mean": x.mean(), "n": 10, "low": x.min()}),
        (lambda x: [x.min(), x.max()], lambda x: {"min": x.min(), "max": x.max()}),
    ],
)
def test_equal_parts_pass_without_target(estimator, reference):
    assert audit_agreement(estimator, reference).verdict == "pass"


def test_differing_estimand_is_named_without_target():
    result = audit_agreement(
        lambda x: {"mean": x.mean(), "variance": x.var()}, lambda x: {"variance": x.var(ddof=1), "mean": x.mean()}
    )
    assert result.verdict == "fail"
    assert "variance" in result.reason


@pytest.mark.parametrize("target", [None, 0.0])
@pytest.mark.parametrize(("exponent", "expected_verdict"), [(1, "pass"), (2, "fail")])
def test_p_values_alone_are_compared(exponent, expected_verdict, target):
    def compute_p_value(x):
        return np.exp(-(x.sum() ** 2))

    options = {"returns": "p-value", "target": target}
    result = audit_agreement(lambda x: compute_p_value(x) ** exponent, compute_p_value, **options)
    assert result.verdict == expected_verdict


@pytest.mark.parametrize(
    ("estimator", "reference", "message"),
    [
        (lambda x: {"a": 1, "b": 2}, lambda x: {"a": 1, "c": 3}, "do not match"),
        (lambda x: [1, 2, 3], lambda x: [1, 2], "do not match"),
        (lambda x: tc.Estimate(pvalue=0.5), np.mean, "no part in common"),
    ],
)
def test_incomparable_outputs_are_refused(estimator, reference, message):
    with pytest.raises(tc.UsageError, match=message):
        audit_agreement(estimator, reference)


def test_nan_on_both_sides_is_a_failed_fit():
    assert audit_agreement(lambda x: [x[0], np.nan], lambda x: [x[0], np.nan]).verdict == "fail"


def test_command_line_needs_no_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = "audit numpy:mean --reference numpy:median --family norm --claim agrees --n 10 --workers 0"
    result = CliRunner().invoke(main, arguments.split())
    assert result.exit_code == 1
    assert "largest gap" in " ".join(result.output.split())
