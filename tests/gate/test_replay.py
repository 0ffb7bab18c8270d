import json
import pickle
import shlex
import sys

import numpy as np
import pytest

import theory_checks as tc

FAILING_ESTIMATOR = """
    import pathlib
    pathlib.Path("imported").touch()

    def mean(x):
        if {condition}:
            raise ValueError("too large")
        return x.mean()
"""


def record_failure(project, family="norm(loc=0)", condition="x.max() > 2.5"):
    project.write("fragile.py", FAILING_ESTIMATOR.format(condition=condition))
    arguments = [
        "--family",
        family,
        "--target",
        "mean",
        "--n",
        "4",
        "--claim",
        "unbiased",
        "--seed",
        "7",
        "--workers",
        "0",
    ]
    assert project.cli("audit", "fragile:mean", *arguments).exit_code == 1


def test_replay_repeats_a_result_and_notices_a_change(project):
    record_failure(project)
    project.configure("allow-failures = 0.5\nseed = 1")
    same = project.cli("replay", "theory-report/results.json", "unbiased[mean]")
    assert same.exit_code == 1
    assert same.output.startswith("Importing fragile:mean\n")
    assert same.output.endswith("It matches the recorded result exactly.\n")
    project.write("fragile.py", FAILING_ESTIMATOR.format(condition="False"))
    fixed = project.cli("replay", "theory-report", "unbiased")
    assert fixed.exit_code == 0
    assert "the verdict was error. The source of mean has changed." in fixed.output


@pytest.mark.parametrize(("family", "file"), [("norm(loc=0)", "x.npy"), ("poisson(mu=0.2)", "x.csv")])
def test_the_saved_sample_is_the_one_that_broke_it(project, family, file):
    record_failure(project, family)
    project.cli("replay", "theory-report", "unbiased", "--save-sample", file, "--workers", "0")
    sample = np.load(file) if file.endswith("npy") else np.loadtxt(file)
    assert sample.shape == (4,)
    assert sample.max() > 2.5


def test_the_debugger_gets_the_sample(project, monkeypatch):
    record_failure(project)
    seen = []
    monkeypatch.setattr("pdb.set_trace", lambda header: seen.append(sys._getframe(1).f_locals["sample"]))
    monkeypatch.setattr("pdb.post_mortem", seen.append)
    assert "ValueError: too large" in project.cli("replay", "theory-report", "unbiased", "--pdb").output
    assert len(seen) == 2
    assert seen[0].max() > 2.5


def test_only_replay_runs_code_that_a_results_file_names(project):
    record_failure(project)
    project.keep_baseline()
    project.forget()
    (marker := project.root / "imported").unlink()
    tc.load("baseline.json")
    assert project.cli("report", "baseline.json").exit_code == 0
    arguments = ["--family", "norm(loc=0)", "--target", "mean", "--n", "4", "--claim", "unbiased", "--workers", "0"]
    assert "Improved" in project.cli("audit", "numpy:mean", *arguments, "--baseline", "baseline.json").output
    assert not marker.exists()
    project.cli("replay", "baseline.json", "unbiased", "--workers", "0")
    assert marker.exists()


@pytest.mark.parametrize(
    ("format_version", "recipe"),
    [
        (3, {"spec": {"kind": "report"}}),
        (3, {"spec": {"kind": "audit", "estimator": "fragile:mean"}}),
        (3, {"spec": 3}),
        (3, {"origins": 3}),
        (2, {"arguments": ["report", "x"]}),
        (2, {"arguments": ["audit", "--nonsense"]}),
        (2, {"arguments": 3}),
    ],
)
def test_a_damaged_recipe_is_refused(project, format_version, recipe):
    record_failure(project)
    content = project.document.model_dump(mode="json") | {"format_version": format_version, "recipe": recipe}
    project.write("damaged.json", json.dumps(content))
    refusal = project.cli("replay", "damaged.json", "unbiased")
    assert (refusal.exit_code, "is damaged" in refusal.output) == (2, True)


USER_CODE = """
    import numpy as np
    import theory_checks as tc

    model = tc.model(lambda rng, n, mu: rng.normal(mu, size=n), mu=[0, 1])
    positive = tc.expectation("positive", lambda output: output > 0, equals=0.01, within=(0, 1))

    def get_truth(mu):
        return mu

    def estimate(x, cap=1.0, shift=0, trim=False, mode=None):
        return min(x.mean(), cap) + shift + trim
"""
RELEASED_ARGUMENTS = {
    "family": "audit numpy:var --family 'gamma(a=[2.0, 3.0], scale=0.001..1000.0)' --known a --target var --n 2..9",
    "keywords": "audit user:estimate --family 'norm(loc=0.0)' --target 0 --n '[3, 5]' --kwarg cap=inf --kwarg shift=1 "
    "--kwarg trim=True --kwarg \"mode='fast'\" --reference numpy:mean",
    "imports": "audit user:estimate --model user:model --target user:get_truth --n 4 --claim user:positive",
    "study": "study a=numpy:mean b=user:estimate --model user:model --target mu --n '[3, 5]' --claim user:positive "
    "--replications 200 --claim positive --claim unbiased --reference b --null 0.5",
    "verify": "verify --use sample_variance=numpy:var",
}


@pytest.mark.parametrize("arguments", RELEASED_ARGUMENTS.values(), ids=RELEASED_ARGUMENTS)
def test_stored_spec_and_format_2_arguments_replay_identically(project, arguments):
    project.write("user.py", USER_CODE)
    arguments = shlex.split(arguments)
    selection = {
        "audit": ["--claim", "unbiased", "--points", "2"],
        "study": [],
        "verify": ["-k", "variance-unbiased[normal]", "--points", "1"],
    }
    project.cli(*arguments, *selection[arguments[0]], "--workers", "0")
    document = project.document
    result = document.results[0]
    assert shlex.split(result.replay)[1 : len(arguments) + 1] == arguments
    old_recipe = {"arguments": arguments, "origins": document.recipe["origins"]}
    content = document.model_dump(mode="json") | {"format_version": 2, "recipe": old_recipe}
    project.write("old.json", json.dumps(content))
    assert tc.load("old.json").document.recipe == document.recipe
    output = project.cli("replay", "old.json", result.id, "--workers", "0").output
    assert output.endswith("It matches the recorded result exactly.\n")


def test_the_report_of_a_lambda_has_the_sample(project):
    model = tc.model(lambda rng, n, m: (m + rng.normal(size=n), np.ones(n)), m=0.0)
    options = {"model": model, "target": "m", "n": 3, "claims": ["unbiased"], "workers": 0}
    report = tc.audit(lambda y, w: np.nan if y[0] > 2 else y.mean(), **options)
    y, w = report.sample("unbiased")
    assert y[0] > 2
    assert list(w) == [1, 1, 1]
    report.save("out")
    refusal = project.cli("replay", "out", "unbiased")
    assert (refusal.exit_code, "report.sample" in refusal.output) == (2, True)
    with pytest.raises(tc.UsageError, match="replay --save-sample"):
        pickle.loads(pickle.dumps(report)).sample("unbiased")
