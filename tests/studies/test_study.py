"""Several methods on the same samples, over a design."""

import os
import subprocess
import sys
from functools import partial
from itertools import count, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import theory_checks as tc


def generate(rng, n, scale, shape):
    return 2 + scale * (rng.normal(size=n) if shape == "normal" else rng.uniform(-2, 2, n))


def mean(x):
    return x.mean(), x.std(ddof=1) / len(x) ** 0.5


def shifted(x):
    return mean(x + 1)


def fragile(x):
    if x[0] > 3:
        raise ValueError("no convergence")
    return mean(x[1:])


METHODS = {"mean": mean, "shifted": shifted}
MODEL = tc.model(generate, scale=[1, 2], shape=["normal", "flat"])
ONE_SCENARIO = {"model": tc.model(generate, scale=1, shape="normal"), "n": 20}


def study(methods=METHODS, **options):
    usual = {"model": MODEL, "target": 2.0, "n": [20, 40], "replications": 50, "returns": "estimate-se", "workers": 0}
    return tc.study(methods, **usual | options)


def verdicts(report):
    return {result.id: result.verdict for result in report.results}


def numbers(report):
    return {(x.name, *x.where.items()): (x.value, x.mcse) for result in report.results for x in result.measures}


def assert_same_findings(report, expected):
    assert verdicts(report) == verdicts(expected)
    assert numbers(report).keys() == numbers(expected).keys()
    ours, theirs = ([numbers(x)[key] for key in numbers(expected)] for x in (report, expected))
    assert_allclose(np.array(ours, float), np.array(theirs, float), atol=1e-12)


@pytest.fixture(scope="module")
def report():
    return study(replications=200, claims=["unbiased", "coverage"], margin={"unbiased": 0.5, "coverage": 0.15})


def test_every_combination_is_run_on_the_same_samples(report):
    fits = report.replications()
    assert " ".join(fits.columns) == "n scale shape method replication truth estimate se low high failure warning"
    counts = fits.groupby(["n", "scale", "shape", "method"]).size().to_dict()
    assert counts == dict.fromkeys(product([20, 40], [1, 2], ["normal", "flat"], METHODS), 200)
    paired = fits.pivot(index=["n", "scale", "shape", "replication"], columns="method", values="estimate")
    assert_allclose(paired["shifted"] - paired["mean"], 1)
    assert paired["mean"].is_unique
    assert verdicts(report) == {
        "unbiased[mean]": "pass",
        "coverage[mean]": "pass",
        "unbiased[shifted]": "fail",
        "coverage[shifted]": "fail",
    }


def test_each_sample_is_drawn_once_however_many_methods_there_are():
    def draws(methods, replications):
        drawn = []

        def counted(rng, n):
            drawn.append(n)
            return rng.normal(size=n)

        study(dict.fromkeys("abcde"[:methods], mean), model=tc.model(counted), n=20, replications=replications)
        return len(drawn)

    assert draws(1, 100) == draws(5, 100) == draws(5, 300) - 200
    assert draws(5, 100) <= 111  # Planning and the preflight draw 11 samples.


def test_a_method_that_edits_its_sample_spoils_no_other():
    def careless(x):
        x += 1
        return mean(x)

    fits = study({"careless": careless, "mean": mean}).replications().query("method == 'mean'")
    assert_allclose(fits.estimate, study({"mean": mean}).replications().estimate, rtol=0)


def test_the_number_of_workers_changes_nothing():
    methods = {"fragile": fragile, "resampled": lambda x, rng: mean(rng.choice(x, len(x)))}
    none, one, two = (study(methods, workers=workers) for workers in (0, 1, 2))
    for other in (one, two):
        assert_frame_equal(other.replications(), none.replications(), check_exact=True)
        assert_same_findings(other, none)


def test_a_summary_of_the_replications_is_the_study(report):
    assert_same_findings(tc.summarize(report.replications()), report)


@pytest.mark.parametrize(
    "design",
    [
        {"methods": {"mean": mean, "fragile": fragile}, "level": 0.8},
        {"methods": {"mean": mean, "bare": lambda x: tc.Estimate(x.mean())}},
        {"target": tc.simulated(lambda rng, n: rng.normal(2, size=n).mean()), **ONE_SCENARIO},
        {
            "model": tc.model(lambda rng, n: tc.Sample((x := rng.normal(size=2 * n))[:n], truth=x.mean())),
            "target": None,
        },
        {
            "methods": {"moments": lambda x: {"mean": tc.Estimate(x.mean()), "sd": tc.Estimate(x.std())}},
            "target": {"mean": 2, "sd": 1},
            **ONE_SCENARIO,
        },
    ],
    ids=["failed fits", "no standard error", "simulated truth", "each sample's truth", "two estimands"],
)
def test_a_summary_is_the_study_whatever_the_columns(design):
    report = study(claims=["unbiased"], **design)
    assert_same_findings(tc.summarize(report.replications()), report)


def posterior(x, rng, spread):
    return rng.normal(x.sum() / (len(x) + 1), spread / (len(x) + 1) ** 0.5, 100)


def test_a_summary_judges_a_posterior_as_its_study_did(tmp_path):
    samplers = {"exact": partial(posterior, spread=1), "narrow": partial(posterior, spread=0.3)}
    model, judging = tc.iid("norm", loc=stats.norm()), {"claims": ["calibrated"], "margin": 0.3}
    report = study(samplers, model=model, target=None, n=5, returns="draws", replications=300, **judging)
    assert verdicts(report) == {"calibrated[exact]": "pass", "calibrated[narrow]": "fail"}
    report.save(tmp_path)
    for again in (tc.summarize(report.replications()), tc.summarize(tmp_path / "replications.csv.gz", **judging)):
        assert_same_findings(again, report)
        assert [x.reason for x in again.results] == [x.reason for x in report.results]


def test_a_summary_judges_an_expectation_as_its_study_did(tmp_path):
    rarely = tc.expectation("above", lambda output: output[0] > 2, at_most=lambda n: 0.9, within=(0, 1))
    judging = {"claims": ["unbiased", rarely], "margin": {"unbiased": 0.5}}
    report = study(replications=300, **ONE_SCENARIO, **judging)
    assert list(verdicts(report).values()) == ["pass", "pass", "fail", "fail"]
    report.save(tmp_path)
    report.replications().to_parquet(tmp_path / "fits.parquet")
    assert_same_findings(tc.summarize(pd.read_parquet(tmp_path / "fits.parquet")), report)
    assert_same_findings(tc.summarize(tmp_path / "replications.csv.gz", **judging), report)
    # The expectation's rows are far from their bound, and are no estimates.
    assert (
        tc.summarize(tmp_path / "replications.csv.gz", claims="unbiased", margin=0.5)["unbiased[mean]"].verdict
        == "pass"
    )
    with pytest.raises(tc.UsageError, match="a study that claimed it"):
        tc.summarize(study().replications(), claims=[rarely])


def test_the_saved_replications_give_the_same_table(report, tmp_path):
    report.save(tmp_path)
    assert_frame_equal(tc.summarize(tmp_path / "replications.csv.gz").table(), report.table())
    assert_frame_equal(tc.load(tmp_path).table(), report.table())


@pytest.mark.parametrize(
    "labels",
    [["0.1", "0.10"], ["007", "1,5"], ["1", "1.0"], ["=b", "'=b"], ["-a", " a"], ["a b", "a  b"], ["NA", "None"]],
)
def test_a_summary_keeps_the_studys_labels(labels, tmp_path):
    model = tc.model(
        lambda rng, n, kind, rate, flag: rng.normal(size=n), kind=labels, rate=[0.5, 2.0], flag=[True, False]
    )
    report = study(dict(zip(labels, [mean, shifted], strict=True)), model=model, n=5, replications=5)
    report.save(tmp_path)
    for table in (report.replications(), tmp_path / "replications.csv.gz"):
        again = tc.summarize(table)
        assert list(verdicts(again)) == list(verdicts(report))
        assert again.table().to_csv() == report.table().to_csv()


def test_a_slip_in_a_saved_table_is_named(report, tmp_path):
    (file := tmp_path / "fits.csv").write_text(report.replications().to_csv(index=False).replace("flat", "Flat", 1))
    with pytest.raises(tc.UsageError, match="'Flat' in row"):
        tc.summarize(file)


def test_an_infinite_standard_error_is_a_failed_fit_and_covers_nothing():
    def mostly_infinite(x):
        return x.mean(), np.inf if x[0] < 3.7 else 1e-9

    design = {"target": 2, "returns": "estimate-se", "claims": ["coverage"], "workers": 0, **ONE_SCENARIO}
    assert [run(mostly_infinite, **design)["coverage"].verdict for run in (tc.study, tc.audit)] == ["error"] * 2


def test_a_sample_with_two_estimands_counts_once():
    def both(x):
        return {"a": tc.Estimate(fragile(x)[0]), "b": tc.Estimate(x.mean())}

    report = study(both, target={"a": 2, "b": 2}, **ONE_SCENARIO)
    [incident], fits = report.results[0].incidents, report.replications().query("estimand == 'a'")
    assert (incident.count, incident.out_of) == (fits.failure.notna().sum(), 50)


def test_a_study_that_is_cut_short_counts_its_own_scenarios():
    def stopping(x):
        if next(calls) > 500:
            raise KeyboardInterrupt
        return mean(x)

    calls, judging = count(), {"claims": ["coverage"], "margin": 0.9}
    result = study(stopping, model=ONE_SCENARIO["model"], replications=1000, time_budget=600, **judging)["coverage"]
    assert result.verdict == "inconclusive" and "held in 2 of 2 scenarios" in result.reason


def test_factors_reach_the_generator_as_they_were_written():
    seen = set()

    def record(rng, n, clusters, link, paired):
        seen.add((repr(clusters), link, repr(paired)))
        return rng.normal(size=n)

    model = tc.model(record, clusters=[5, 10], link=["log", "1"], paired=[False, True])
    fits = study(model=model, n=20, replications=3).replications()
    assert seen == set(product(["5", "10"], ["log", "1"], ["False", "True"]))
    assert {(repr(x.clusters), x.link, repr(x.paired)) for x in fits.itertuples()} == seen


def test_an_audit_searches_a_range_of_whole_numbers():
    model = tc.model(lambda rng, n, clusters: rng.normal(size=clusters), clusters=range(5, 21))
    design = {"model": model, "target": 0, "n": 1, "claims": ["agrees"], "points": 5, "max_calls": 100, "workers": 0}
    report = tc.audit(lambda x: x[:11].mean(), reference=np.mean, **design)
    assert str(report["agrees"].counterexample) == "n=1, clusters=12"


@pytest.mark.parametrize(
    ("change", "correction"),
    [
        ({"n": (20, 40)}, "n is a range"),
        ({"model": tc.model(generate, scale=(1, 2), shape="flat")}, "scale is a range"),
        ({"replications": 0}, "1 or more"),
        ({"reference": "maen"}, "mean"),
        ({"claims": ["consistent"]}, "in an audit"),
        ({"model": tc.model(lambda rng, n, method: rng.normal(size=n), method=[1, 2])}, "another name"),
    ],
)
def test_a_wrong_study_is_refused(change, correction):
    with pytest.raises(tc.UsageError, match=correction):
        study(**change)


def fatal(x):
    return os._exit(1) if x[0] > 3.8 else mean(x)


@pytest.mark.parametrize(("method", "limit", "cause"), [(fragile, 3, "no convergence"), (fatal, 3.8, "crashed")])
def test_a_method_that_raises_or_kills_its_worker_loses_only_those_fits(method, limit, cause):
    methods = {"broken": method, "first": lambda x: (x[0], 1.0)}
    report = study(methods, **ONE_SCENARIO, claims=["unbiased"], margin=1, workers=1)
    broken, first = (fits.reset_index() for _, fits in report.replications().groupby("method"))
    assert first.estimate.notna().all()
    assert list(broken.failure.notna()) == list(broken.estimate.isna()) == list(first.estimate > limit)
    assert cause in broken.failure.dropna().iloc[0]
    assert verdicts(report) == {"unbiased[broken]": "error", "unbiased[first]": "pass"}


def counted_mean(x):
    """It counts in the environment, which is no part of what a resumed run must match."""
    os.environ["CALLS"] = str(int(os.environ["CALLS"]) + 1)
    if os.environ["CALLS"] == os.environ["STOP_AT"]:
        raise KeyboardInterrupt
    return mean(x)


def test_an_interrupted_study_is_resumed(tmp_path, monkeypatch):
    def run(stop_at=0, **options):
        monkeypatch.setenv("CALLS", "0")
        monkeypatch.setenv("STOP_AT", str(stop_at))
        return study({"mean": counted_mean}, replications=200, **options), int(os.environ["CALLS"])

    for length in (
        "_MIN_JOB_SECONDS",
        "_MAX_JOB_SECONDS",
    ):  # The job under way is lost, and one could hold this whole study.
        monkeypatch.setattr(f"theory_checks.simulation.simulator.{length}", 0.001)
    whole, calls = run()
    stopped, _ = run(stop_at=1200, resume=tmp_path, time_budget=600)
    assert (whole.status, stopped.status) == (0, 3)
    assert 0 < len(stopped.replications()) < 1200
    resumed, further_calls = run(resume=tmp_path)
    assert further_calls < calls / 2
    assert_frame_equal(resumed.replications(), whole.replications(), check_exact=True)


def test_the_table_holds_what_pandas_computes(report):
    table = report.table(rows=["shape", "n", "scale"], measures=["bias", "coverage"])
    assert (list(table.index.names), list(table.columns)) == (["shape", "n", "scale", "measure"], list(METHODS))
    for (*scenario, method), fits in report.replications().groupby(["shape", "n", "scale", "method"]):
        for measure, values in (("bias", fits.estimate - 2), ("coverage", (fits.low <= 2) & (fits.high >= 2))):
            value, _, mcse = table.loc[(*scenario, measure), method].rstrip(")").partition(" (")
            last_digit = 10.0 ** -len(value.partition(".")[2])
            assert float(value) == pytest.approx(values.mean(), abs=0.51 * last_digit)
            assert float(mcse or 0) == pytest.approx(values.sem(), abs=0.6 * last_digit)


def test_the_latex_has_its_labels_escaped():
    model = tc.model(generate, scale=[0.5, 1], shape=["normal", "<50% flat"])
    latex = study({"a_b & c": mean}, model=model).table(measures="bias").to_latex()
    assert all(text in latex for text in (r"a\_b \& c", r"\textless{}50\% flat", "& 0.5 &"))
    assert latex.isascii()


def test_a_table_never_pools_scenarios(report):
    with pytest.raises(tc.UsageError, match="differ in scale and shape"):
        report.table(rows=["n"])


def test_a_chart_is_saved_as_png(report, tmp_path):
    from matplotlib.image import imread

    report.save_chart(report.chart_names()[0], tmp_path / "chart.png")
    assert imread(tmp_path / "chart.png").std() > 0


def test_an_audit_takes_a_dict_of_estimators():
    estimators = {"n": np.var, "n - 1": lambda x, axis=-1: x.var(axis, ddof=1)}
    report = tc.audit(estimators, model=tc.iid("norm"), target="var", n=5, claims=["unbiased"], workers=0)
    assert verdicts(report) == {"unbiased[n]": "fail", "unbiased[n - 1]": "pass"}


def summary(shift, **options):
    errors = np.random.default_rng(0).normal(size=1000)
    table = pd.DataFrame({"old": errors + shift, "new": errors})
    return tc.summarize(table, estimate=["old", "new"], true=0, claims=["unbiased"], margin=0.3, **options)


def test_a_summary_takes_a_waiver(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert summary(0.5).status == 1
    waiver = '[[tool.theory-checks.waivers]]\nid = "unbiased[old]"\nreason = "It shrinks."'
    (tmp_path / "pyproject.toml").write_text(waiver)
    assert summary(0.5).ok
    assert summary(0)["unbiased[old]"].waiver.state == "unneeded"


def test_a_summarys_command_keeps_a_default_that_overrode_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text("[tool.theory-checks]\nlevel = 0.9")
    (tmp_path / "fits.csv").write_text("b,se\n1,1\n2,1\n")
    assert "--level 0.95" in tc.summarize("fits.csv", estimate="b", se="se", true=0, level=0.95).results[0].replay


@pytest.mark.parametrize(
    ("before", "after", "change", "ok"),
    [(0.5, 0.5, "known", True), (0.5, 2, "worse", False), (0, 0.5, "new-failure", False), (0.5, 0, "improved", True)],
)
def test_a_summary_takes_a_baseline(before, after, change, ok):
    report = summary(after, baseline=summary(before))
    assert ([(x.id, x.kind) for x in report.document.changes], report.ok) == ([("unbiased[old]", change)], ok)


PROJECT = """
import numpy as np
import theory_checks as tc

def shifted(x):
    return x.mean() + 1

def generate(rng, n, link):
    return rng.normal(2, size=n)

model = tc.model(generate, link=["log", "identity"])
design = dict(model=model, target=2, n=[5, 9], replications=100, claims=["unbiased"], margin=0.8, workers=0)
test_means = tc.Study({"mean": np.mean, "shifted": shifted}, **design)
"""
COMMAND = "study numpy:mean test_a:shifted --model test_a:model --target 2 --n 5,9 --replications 100 --claim unbiased"


@pytest.mark.parametrize("command", ["pytest test_a.py", f"theory_checks {COMMAND} --margin 0.8 --workers 0"])
def test_pytest_and_the_shell_run_the_same_study(command, tmp_path):
    (tmp_path / "test_a.py").write_text(PROJECT)
    done = subprocess.run([sys.executable, "-m", *command.split()], cwd=tmp_path, capture_output=True, timeout=300)
    assert done.returncode == 1, done.stdout + done.stderr
    exec(PROJECT, names := {"__name__": "test_a"})
    expected, saved = names["test_means"].run(), tc.load(tmp_path / "theory-report")
    assert [x.verdict for x in saved.results] == ["pass", "fail"]
    assert numbers(saved) == numbers(expected)


def test_a_summary_that_would_replace_its_study_leaves_it_whole(report, tmp_path):
    report.save(folder := tmp_path / "theory-report")
    before = sorted(folder.iterdir())
    command = [sys.executable, "-m", "theory_checks", "summarize", "theory-report/replications.csv.gz"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, "--out" in done.stderr, sorted(folder.iterdir())) == (2, True, before)


def test_parts_of_studies_with_expectations_are_judged_rightly():
    def above(at_most):
        return tc.expectation("above", lambda output: output[0] > 2, at_most=at_most, within=(0, 1))

    design = {"replications": 300, "margin": {"unbiased": 0.5}, **ONE_SCENARIO}
    fits = study({"mean": mean}, claims=["unbiased", above(0.9)], **design).replications()
    other = study({"shifted": shifted}, **design).replications().assign(estimand="target")
    assert verdicts(tc.summarize(pd.concat([fits, other]), claims="unbiased"))["unbiased[shifted]"] == "fail"
    assert verdicts(tc.summarize(fits[~fits.is_expectation])) == {"unbiased[mean]": "pass"}
    assert list(verdicts(tc.summarize(fits[fits.is_expectation])).values()) == ["not-applicable", "pass"]
    with pytest.raises(tc.UsageError, match=r"another value than 0\.1"):
        tc.summarize(fits, claims=[above(0.1)])


@pytest.mark.parametrize("lost", [3, 600])
def test_failed_fits_do_not_hide_a_rejection_rate(lost):
    p = np.r_[np.full(lost, np.nan), np.linspace(0, 0.125, 1000)]
    assert "rejects 40% of the time" in " ".join(repr(tc.summarize(pd.DataFrame({"p": p}), pvalue="p")).split())


def test_the_latex_takes_columns_and_escapes_their_names():
    model = tc.model(lambda rng, n, log_sd: rng.normal(size=n), log_sd=[0, 1])
    table = study({"my_mean": mean, "other": mean}, model=model).table(measures="bias")
    assert r"my\_mean" in table.to_latex(columns=["my_mean"]) and "other" not in table.to_latex(columns=["my_mean"])
    assert "log_sd" not in table.unstack("log_sd").to_latex()
