"""Scenarios, method parameters, claims by scenario, measures and samples."""

import gzip
import shlex
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.linear_model import Ridge

import theory_checks as tc
from theory_checks.cli import main

SCENARIOS = [
    {"n": 40, "beta": np.array([3, 1.5]), "noise": stats.t(5), "cap": None},
    {"n": 10, "beta": np.array([1.0, 0]), "noise": stats.norm(), "cap": (1, 2)},
    {"n": 40, "beta": np.array([1.0, 0]), "noise": stats.norm(), "cap": np.inf},
]


def generate_regression(rng, n, beta, noise, cap):
    x = rng.normal(size=(n, 2))
    return x, x @ beta + noise.rvs(n, random_state=rng)


def fit_ridge(x, y, penalty):
    return np.linalg.solve(x.T @ x + penalty * np.eye(2), x.T @ y)


def fit_least_squares(x, y):
    return np.linalg.lstsq(x, y)[0]


def compute_loss(output, beta):
    return np.sum((output - beta) ** 2)


def generate_shifted(rng, n, effect):
    return rng.normal(effect, size=n)


def run_t_test(x):
    return stats.ttest_1samp(x, 0)


def run_regression_study(**changes):
    arguments = {
        "methods": {"ridge": fit_ridge, "ols": fit_least_squares},
        "model": tc.model(generate_regression),
        "scenarios": SCENARIOS,
        "method_parameters": {"penalty": [10, 0.1]},
        "measures": {"loss": compute_loss},
        "replications": 12,
        "workers": 0,
    }
    return tc.study(**arguments | changes)


def run_shift_study(methods=np.mean, **changes):
    arguments = {"model": tc.model(generate_shifted, effect=[0, 1]), "n": 20, "replications": 20, "workers": 0}
    return tc.study(methods, **arguments | changes)


@pytest.mark.parametrize("target", [None, "beta"])
def test_order_and_labels_survive_the_table_the_file_and_summarize(target, tmp_path):
    report = run_regression_study(target=target)
    table = report.table(measures="loss")
    assert list(table.index[::2]) == [
        (40, "[3.0, 1.5]", "t(5)", "None", 10),
        (10, "[1.0, 0.0]", "norm()", "(1, 2)", 10),
        (40, "[1.0, 0.0]", "norm()", "inf", 10),
    ]
    report.save(tmp_path)
    for source in (report.replications(), tmp_path / "replications.csv.gz"):
        pd.testing.assert_frame_equal(tc.summarize(source).table(), report.table())
    pd.testing.assert_frame_equal(tc.load(tmp_path).table(), report.table())


def test_every_row_can_be_repeated_from_its_sample():
    report = run_regression_study(workers=1)
    frame = report.replications()
    for row in frame.iloc[::7].itertuples():
        x, y = report.get_sample(row.replication, n=row.n, cap=row.cap, penalty=row.penalty, method=row.method)
        output = fit_ridge(x, y, row.penalty) if row.method == "ridge" else fit_least_squares(x, y)
        assert row.loss == pytest.approx(compute_loss(output, np.fromstring(row.beta[1:-1], sep=",")))
    losses = frame.query("n == 10 and method == 'ridge' and penalty == 10").loss
    [measure] = [x for x in report.results[0].measures if x.name == "loss" and x.where["n"] == 10][:1]
    assert (measure.value, measure.mcse) == pytest.approx((losses.mean(), losses.sem()))
    assert [result.estimator_calls for result in report.results] == [72, 36]
    assert len(report.get_sample(1, beta=SCENARIOS[0]["beta"])[1]) == 40
    with pytest.raises(tc.UsageError, match=r"2 scenarios match.*beta"):
        report.get_sample(1, n=40)
    with pytest.raises(tc.UsageError, match="from 1 to 12"):
        report.get_sample(0, n=10)


def test_scenarios_give_the_samples_of_listed_values():
    listed = run_shift_study(target="effect").replications()
    frame = pd.DataFrame({"n": [20, 20], "effect": [0, 1]})
    from_frame = run_shift_study(model=tc.model(generate_shifted), n=None, scenarios=frame, target="effect")
    pd.testing.assert_frame_equal(from_frame.replications(), listed)
    family = run_shift_study(model=tc.iid("norm", scale=[1, 2]), scenarios=[{"loc": 5, "label": "far"}], target="mean")
    assert list(family.table(rows=["label", "scale"], measures="bias").index) == [("far", 1), ("far", 2)]
    assert set(family.replications().truth) == {5}


def test_mutated_arguments_change_no_later_fit():
    def generate(rng, n, centres):
        centres += 1
        return centres + rng.normal(size=2)

    def estimate(x, start):
        start += x
        return start

    def measure(output, centres):
        output -= centres
        centres *= 0
        return output[0]

    centres = np.zeros(2)
    parameters = {"start": [np.zeros(2)]}
    design = {"model": tc.model(generate), "scenarios": [{"centres": centres}], "target": "centres"}
    report = run_shift_study(estimate, method_parameters=parameters, measures={"first": measure}, **design)
    frame = report.replications()
    assert not centres.any() and not frame.truth.any()
    assert frame.estimate.mean() == pytest.approx(1, abs=0.5)
    assert frame.estimate[19] == report.get_sample(20)[0]


def test_method_parameters_reach_scikit_learn_estimators():
    measures = {"penalty": lambda output: output.alpha}
    report = run_regression_study(methods=Ridge(), method_parameters={"alpha": [3, 2]}, measures=measures)
    frame = report.replications()
    assert (frame.alpha == frame.penalty).all()


@pytest.mark.parametrize(("scale", "size", "power"), [(1, "pass", "pass"), (0.6, "fail", "pass"), (4, "pass", "fail")])
def test_size_and_power_are_judged_in_their_own_scenarios(scale, size, power):
    def run_test(x):
        return float(abs(x.mean()) * len(x) ** 0.5 / scale < 1.96)

    claims = {"size": {"effect": 0}, "power": {"effect": [1]}}
    report = run_shift_study(run_test, returns="p-value", claims=claims, replications=4000)
    for each in (report, tc.summarize(report.replications()), tc.summarize(report.replications(), claims=claims)):
        assert (each["size"].verdict, each["power"].verdict) == (size, power)
    assert [x.claim for x in tc.summarize(report.replications(), where={"effect": 0}).results] == ["size"]


def test_a_measure_needs_no_readable_output_and_is_never_judged():
    def fit(x):
        if x[0] > 1:
            raise ValueError("private")
        return {"sign": "positive" if x.mean() > 0 else "negative"}

    measures = {"positive": lambda output: output["sign"] == "positive", "seconds": lambda duration: duration}
    report = run_shift_study(fit, measures=measures, workers=1)
    frame = report.replications()
    assert report.ok and 0 < frame.failure.count() < len(frame)
    assert (frame.failure.notna() == frame.positive.isna()).all() and (frame.seconds.dropna() > 0).all()
    pd.testing.assert_frame_equal(
        tc.summarize(frame).table(measures="replications"), report.table(measures="replications")
    )
    fragile = {"inverse": lambda data: 1 / int(data[0] > 0)}
    report = run_shift_study(target="effect", claims=["unbiased"], measures=fragile)
    assert report["unbiased"].verdict == "inconclusive" and "ZeroDivisionError" in report["unbiased"].hints[0]
    assert "rejection-rate" in str(run_shift_study(run_t_test, measures={"t": lambda output: output[0]}).table())


def test_a_warning_is_in_its_row_and_its_message_is_not_saved(tmp_path):
    def estimate(x):
        if x[0] > 1:
            warnings.warn("patient " + "4711", stacklevel=1)
        return x[0]

    report = run_shift_study(estimate, target="effect", cache=tmp_path / "fits")
    frame = report.replications()
    assert (frame.warning.notna() == (frame.estimate > 1)).all()
    assert set(frame.warning.dropna()) == {"UserWarning: patient 4711"}
    report.save(tmp_path / "out")
    assert b"UserWarning in estimate" in gzip.decompress((tmp_path / "out/replications.csv.gz").read_bytes())
    for path in tmp_path.glob("*/*"):
        assert b"patient" not in (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scenarios": []}, "at least one row"),
        ({"scenarios": [SCENARIOS[0], SCENARIOS[0]]}, "listed twice"),
        ({"scenarios": [SCENARIOS[0], {"n": 5}]}, "Scenario 2 has no value for beta"),
        ({"scenarios": [{"n": 5}]}, "missing a required argument: 'beta'"),
        ({"scenarios": [SCENARIOS[0] | {"nois": 1}]}, "Did you mean 'noise'"),
        ({"scenarios": [SCENARIOS[0] | {"n": (5, 9)}]}, "one whole number"),
        ({"n": [5, 9]}, "Give it in one place"),
        ({"method_parameters": {"penalti": [1]}}, "none of the methods takes"),
        ({"method_parameters": {"beta": [1]}}, "already uses the name beta"),
        ({"measures": {"bias": compute_loss}}, "built-in measure"),
        ({"measures": {"loss": lambda outpt: 0}}, "Did you mean 'output'"),
        ({"measures": {"loss": lambda output: output}}, "not one number"),
        ({"measures": {"loss": lambda truth: 0}}, "takes truth"),
        ({"target": "beta", "claims": {"unbiased": {"n": 11}}}, "Unknown value of n 11"),
        ({"target": "beta", "claims": {"unbiased": {"size": 10}}}, "Unknown factor 'size'"),
        ({"cache": True}, "cache must be the path"),
    ],
)
def test_a_wrong_design_is_refused(changes, message):
    with pytest.raises(tc.UsageError, match=message):
        run_regression_study(**changes)


def test_the_command_line_runs_and_replays_a_design(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "design.py").write_text(
        "import theory_checks as tc\n"
        "model = tc.model(lambda rng, n, effect, kind: rng.normal(effect, size=n))\n"
        "def test(x, cutoff): return float(abs(x.mean()) * len(x) ** 0.5 < cutoff)\n"
        "def spread(data): return data.std()\n"
    )
    command = """study design.py:test --model design.py:model --returns p-value --replications 300 --cache fits
        --scenario 'n=20, effect=0, kind=None' --scenario 'n=10, effect=2, kind=far' --method-parameter cutoff=1,2
        --measure design.py:spread --claim 'size(effect=0)' --claim 'power(kind=far)' --workers 0"""
    result = CliRunner().invoke(main, shlex.split(command))
    assert result.exit_code == 1, result.output
    report = tc.load("theory-report")
    assert str(report["size"].counterexample) == "n=20, effect=0, kind=None, cutoff=1"
    assert report["power"].verdict == "pass"
    assert "matches" in CliRunner().invoke(main, ["replay", "theory-report", "size", "--workers", "0"]).output
    CliRunner().invoke(main, [*shlex.split(report["size"].replay)[1:], "--workers", "0", "--out", "again"])
    assert tc.load("again").results == report.results
    command = "summarize theory-report/replications.csv.gz --where cutoff=2 --claim 'power(kind=far)' --out summary"
    assert CliRunner().invoke(main, shlex.split(command)).exit_code == 0
    assert list(tc.load("summary").table(measures="spread").index) == [(20, 0, "None"), (10, 2, "far")]
