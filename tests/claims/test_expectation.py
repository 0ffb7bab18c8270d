"""Users' own claims about a mean."""

import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import theory_checks as tc
from theory_checks.cli import main

NORMAL = tc.iid("norm", scale=[1, 3])


def audit(claim, estimator=np.var, model=NORMAL, **rest):
    return tc.audit(estimator, model=model, n=4, claims=[claim], workers=0, **rest)[claim.name]


def itself(output):
    return output


@pytest.mark.parametrize(
    ("claimed", "verdict"),
    [
        ({"equals": lambda n, scale: scale**2 * (n - 1) / n}, "pass"),
        ({"equals": lambda scale: scale**2}, "fail"),
        ({"at_most": lambda scale: scale**2}, "pass"),
        ({"at_least": lambda scale: scale**2}, "fail"),
        ({"at_least": 0.5}, "pass"),
    ],
)
def test_each_relation_is_judged_on_its_own_side(claimed, verdict):
    assert audit(tc.expectation("variance", itself, **claimed)).verdict == verdict


def test_limits_are_in_the_numbers_own_units():
    claims = [tc.expectation("variance", itself, equals=1, tolerance=x, margin=x + 0.1) for x in (0.1, 0.3)]
    results = [audit(claim, model=tc.iid("norm")) for claim in claims]
    assert [x.verdict for x in results] == ["fail", "pass"]
    assert results[1].probes[0].effects[0].tolerance == pytest.approx(0.3)
    assert results[1].measures[0].value == pytest.approx(0.75, abs=4 * results[1].measures[0].mcse)


def test_the_function_gets_the_raw_output_the_unedited_data_the_truth_and_the_parameters():
    def estimator(x, y):
        x[:] = 0
        return {"text": "ok"}

    def as_given(output, data, truth, n, shift):
        return output["text"] == "ok" and data[0][0] == shift and len(data[1]) == n and truth.mean() == shift

    def generate(rng, n, shift):
        return tc.Sample(np.full(n, shift), np.zeros(n), truth=stats.norm(shift))

    claim = tc.expectation("as-given", as_given, at_least=0.9, within=(0, 1))
    result = audit(claim, estimator, tc.model(generate, shift=stats.norm(5, 1)))
    assert result.verdict == "pass" and result.measures[0].value == 1


def test_a_distributions_own_sampler_is_not_taken_on_trust():
    class Shifted(type(stats.norm)):
        def _rvs(self, size=None, random_state=None):
            return random_state.normal(0.2, 1, size)

    claim = tc.expectation("mean", itself, equals=0)
    assert audit(claim, np.mean, tc.iid(Shifted(name="shifted"))).verdict == "fail"


@pytest.mark.parametrize("within", [(-np.inf, np.inf), (-1, 1000)])
def test_a_rare_outcome_that_carries_the_mean_is_not_a_failure(within):
    model = tc.model(lambda rng, n: np.where(rng.random(n) < 0.001, 999.0, -1.0))
    claim = tc.expectation("fair-bet", itself, equals=0, within=within)
    assert audit(claim, lambda x: x[0], model, max_calls=10_000).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("function", "message"),
    [(itself, "between 0 and 1"), (lambda data: data, "gave 4 values"), (lambda truth: truth, "has no truth")],
)
def test_a_number_that_is_not_one_is_named(function, message):
    claim = tc.expectation("share", function, equals=0.5, within=(0, 1))
    try:
        said = audit(claim).reason
    except tc.UsageError as refusal:
        said = str(refusal)
    assert message in said and "share" in said


@pytest.mark.parametrize(
    ("name", "function", "options", "message"),
    [
        ("size", itself, {"equals": 0}, "built-in"),
        ("a[b]", itself, {"equals": 0}, "cannot name"),
        ("a", itself, {}, "one of equals"),
        ("a", itself, {"equals": 0, "within": (1, 0)}, "within"),
        ("a", itself, {"equals": [0, 1]}, "one number"),
        ("a", lambda outputs: 0, {"equals": 0}, "Did you mean 'output'"),
    ],
)
def test_a_wrong_declaration_is_refused(name, function, options, message):
    with pytest.raises(tc.UsageError, match=message):
        audit(tc.expectation(name, function, **options))


def test_in_a_study_it_is_an_estimand_beside_the_others():
    claims = ["unbiased", tc.expectation("is-low", lambda output, truth: output < truth, at_least=0.5, within=(0, 1))]
    methods = {"n": np.var, "n - 1": lambda x: x.var(ddof=1)}
    report = tc.study(methods, model=NORMAL, target="var", n=4, claims=claims, margin={"unbiased": 0.2}, workers=0)
    assert [x.verdict for x in report.results] == ["fail", "pass", "pass", "pass"]
    rows = report.replications().set_index(["estimand", "method", "scale", "replication"]).sort_index()
    assert (rows.estimate["is-low"] == (rows.estimate["var"] < rows.truth["var"])).all()


def test_it_is_named_on_the_command_line_replayed_and_kept_in_a_baseline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(
        "import theory_checks as tc\nclaim = tc.expectation('unit-variance', lambda output: output, equals=1)\n"
    )

    def run(words):
        return CliRunner().invoke(main, shlex.split(words))

    call = "audit numpy:var --family norm --n 3 --workers 0 --claim own.py:claim"
    assert run(f"{call} --out first").exit_code == 1
    assert "matches the recorded result exactly" in run("replay first/results.json unit-variance[var]").output
    assert run(tc.load("first")["unit-variance"].replay.removeprefix("theory-checks")).exit_code == 1
    assert run(f"{call} --baseline first/results.json --seed 1").exit_code == 0


def test_a_projects_baseline_does_not_take_it_for_a_theorem(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call = {"model": tc.iid("norm"), "target": "mean", "n": 4, "workers": 0}
    tc.audit(np.mean, claims=["unbiased", tc.expectation("high", itself, at_least=1)], **call).save("known")
    (tmp_path / "pyproject.toml").write_text('[tool.theory-checks]\nbaseline = "known/results.json"\n')
    assert tc.verify(k="mean-unbiased[bernoulli]", workers=0).ok
    changes = tc.audit(np.mean, claims=["unbiased"], **call).document.changes
    assert [(x.id, x.kind) for x in changes] == [("high[mean]", "disappeared")]
