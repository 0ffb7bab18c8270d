"""Size and power, in audits, studies and tables."""

import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import special, stats

import theory_checks as tc
from theory_checks.cli import main

NULL = tc.iid("norm")


def z_test(x):
    return 2 * special.ndtr(-abs(x.sum()) / len(x) ** 0.5)


def z_for_t(x):
    return z_test(x / x.std(ddof=1))


def audit(test, claim, model=NULL, n=5, **rest):
    return tc.audit(test, model=model, n=n, claims=[claim], workers=0, **{"returns": "p-value"} | rest)[claim]


def rate(result, name="rejection-rate"):
    return next(x for x in result.measures if x.name == name)


@pytest.mark.parametrize(
    ("test", "verdicts"),
    [(z_test, ["pass", "pass"]), (z_for_t, ["fail", "fail"]), (lambda x: z_test(0.7 * x), ["pass", "fail"])],
)
def test_size_forgives_a_cautious_test_and_exact_size_does_not(test, verdicts):
    assert [audit(test, claim).verdict for claim in ("size", "exact-size")] == verdicts


def test_each_level_is_judged_and_measured():
    result = audit(lambda x: p / 5 if (p := z_test(x)) < 0.05 else p, "size", alpha=[0.05, 0.01])
    assert result.verdict == "fail" and "α=0.01" in result.reason
    for name in ("rejection-rate-0.05", "rejection-rate-0.01"):
        assert abs(rate(result, name).value - 0.05) < 4 * rate(result, name).mcse


def test_a_test_of_a_count_has_its_exact_size():
    result = audit(lambda x: stats.binomtest(int(x.sum()), len(x)), "size", tc.iid("bernoulli", p=0.5), n=10)
    assert result.exact and result.verdict == "pass" and rate(result).value == pytest.approx(22 / 1024)


def test_power_is_judged_against_the_power_asked_for():
    model = tc.iid("norm", loc=0.5)  # At n=32 the power is 0.807.
    assert [audit(z_test, "power", model, 32, power=x).verdict for x in (0.8, 0.9)] == ["pass", "fail"]


def test_a_p_value_above_one_is_a_failed_fit():
    result = audit(lambda x: 2 * z_test(x), "size")
    assert result.verdict == "error" and "outside [0, 1]" in result.reason


def test_a_target_picks_the_coefficient_that_is_tested():
    both = lambda x: {"null": z_test(x), "real": z_test(x + 1)}  # noqa: E731
    assert [audit(both, "size", target={name: 0}).verdict for name in ("null", "real")] == ["pass", "fail"]
    with pytest.raises(tc.UsageError, match="Say which are meant"):
        audit(both, "size")


@pytest.mark.parametrize(
    ("call", "message"),
    [({"returns": "estimate"}, "returns='p-value'"), ({"alpha": 5}, "alpha"), ({"alpha": []}, "alpha")],
)
def test_a_wrong_call_is_refused(call, message):
    with pytest.raises(tc.UsageError, match=message):
        audit(z_test, "size", **call)


def test_a_study_of_tests_needs_no_target_and_its_table_gives_the_same_again(tmp_path):
    methods = {"z": z_test, "z for t": z_for_t}
    report = tc.study(methods, model=NULL, n=[4, 8], replications=4000, returns="p-value", claims=["size"], workers=0)
    assert [x.verdict for x in report.results] == ["pass", "fail"]
    assert list(report.replications()) == ["n", "method", "replication", "pvalue", "failure", "warning"]
    report.save(tmp_path)
    again = tc.summarize(tmp_path / "replications.csv.gz", claims=["size"])
    assert [x.reason for x in again.results] == [x.reason for x in report.results]
    assert again.table().equals(report.table()) and report.table().shape == (2, 2)
    assert "size[z]:pvalue" in report.chart_names()


def test_a_study_without_a_target_is_only_for_tests():
    call = {"model": NULL, "n": 5, "replications": 20, "workers": 0}
    assert len(tc.study(stats.shapiro, **call).replications().pvalue.dropna()) == 20
    with pytest.raises(tc.UsageError, match=r"Give target.*If mean returns a p-value"):
        tc.study([stats.shapiro, np.mean], **call)


def test_a_study_draws_its_power_curves(tmp_path):
    report = tc.study({"z": z_test}, model=tc.iid("norm", loc=[0, 0.3, 0.6]), n=[10, 40], returns="p-value", workers=0)
    [name] = [x for x in report.chart_names() if x.endswith(":power-curve")]
    report.save_chart(name, tmp_path / "power.svg")
    assert "n=40" in (tmp_path / "power.svg").read_text(encoding="utf-8")


def test_a_file_of_p_values_is_judged_from_the_shell(tmp_path):
    p = np.random.default_rng(0).random(4000)
    pd.DataFrame({"right": p, "halved": p / 2}).to_csv(tmp_path / "p.csv", index=False)
    words = ["summarize", str(tmp_path / "p.csv"), "--pvalue", "right", "--pvalue", "halved", "--claim", "size"]
    assert CliRunner().invoke(main, [*words, "--alpha", "0.1", "--out", str(tmp_path / "out")]).exit_code == 1
    results = tc.load(tmp_path / "out").results
    assert [(x.verdict, rate(x).value) for x in results] == [("pass", np.mean(p <= 0.1)), ("fail", np.mean(p <= 0.2))]
    with pytest.raises(tc.UsageError, match="--estimate and --true"):
        tc.summarize(tmp_path / "p.csv", pvalue="right", claims=["unbiased"])


def test_the_printed_command_repeats_an_audit_at_several_levels(tmp_path):
    result = tc.audit(stats.shapiro, model=tc.iid("expon"), n=20, claims=["size"], alpha=[0.05, 0.1], workers=0)["size"]
    words = [*shlex.split(result.replay)[1:], "--workers", "0", "--out", str(tmp_path)]
    assert CliRunner().invoke(main, words).exit_code == 1
    assert tc.load(tmp_path)["size"].probes == result.probes
