"""A parameter of tc.model that is a Hypothesis strategy."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import theory_checks as tc
from theory_checks.audits.search import MAX_SHRINK_CANDIDATES, generate_scenarios


def generate(rng, n, means):
    return rng.normal(means, size=(n, len(means))), means


def compute_means(x, means):
    return x.mean(axis=0)


def clip_means(x, means):
    """It is wrong only if the second mean is 3 or more."""
    return x.mean(axis=0) - 5 * (means[1] >= 3)


def build_model(size=3, high=10):
    return tc.model(generate, means=arrays(float, size, elements=st.floats(0, high), fill=st.nothing()))


def run_audit(estimator=clip_means, model=None, **options):
    defaults = {"target": "means", "n": (5, 20), "claims": ["agrees"], "points": 8, "workers": 0}
    defaults["reference"] = compute_means
    return tc.audit(estimator, model=model or build_model(), **defaults | options)


@pytest.fixture(scope="module")
def report():
    return run_audit()


def test_counterexample_is_shrunk(report):
    assert str(report["agrees"].counterexample) == "n=5, means=[0.0, 3.0, 0.0]"
    assert report.sample("agrees")[1].tolist() == [0, 3, 0]


def test_sound_estimator_passes():
    assert run_audit(lambda x, means: x.sum(axis=0) / len(x)).ok


def test_saved_result_rebuilds_the_value_under_another_seed(report, tmp_path):
    report.save(tmp_path)
    assert "[0.0, 3.0, 0.0]" in (tmp_path / "report.html").read_text(encoding="utf-8")
    point = tc.load(tmp_path)["agrees"].counterexample
    [check] = tc.Audit(clip_means, model=build_model(), target="means", claims=["unbiased"], seed=7).plan().checks
    assert check.resolve_scenario(point).theta["means"].tolist() == [0, 3, 0]
    assert run_audit(baseline=tmp_path, seed=7).ok


def test_value_outside_an_edited_strategy_is_not_rebuilt(report):
    [check] = tc.Audit(clip_means, model=build_model(high=2), target="means", claims=["unbiased"]).plan().checks
    assert check.resolve_scenario(report["agrees"].counterexample) is None


def test_first_point(report):
    point = report["agrees"].counterexample
    repeated = run_audit(first_point=f"n=5,means=@{point.choices['means']}", seed=3)
    assert point in [probe.point for probe in repeated["agrees"].probes]
    with pytest.raises(tc.UsageError, match="point"):
        run_audit(first_point="n=5,means=@damaged")


def test_long_value_is_shown_in_full_and_shrinking_is_bounded():
    seen = set()

    def record_means(x, means):
        seen.add(means.tobytes())
        return clip_means(x, means)

    report = run_audit(record_means, build_model(size=12), n=5)
    assert f"means is {report.sample('agrees')[1].tolist()}" in " ".join(report["agrees"].hints)
    assert len(seen) <= MAX_SHRINK_CANDIDATES + 8


def test_every_drawn_value_is_tried_and_depends_on_the_seed():
    def list_values(seed):
        [check] = (
            tc.Audit(clip_means, model=build_model(), target="means", claims=["unbiased"], seed=seed).plan().checks
        )
        tried = {scenario.theta["means"].tobytes() for scenario in generate_scenarios(check, seed, 25)}
        assert tried == {value.tobytes() for value in check.model.axes["means"].values}
        return tried

    assert len(list_values(1)) == 25
    assert list_values(1) == list_values(1) != list_values(2)


@st.composite
def draw_options(draw):
    shift = draw(st.none() | st.integers(0, 9))
    assume(shift != 1)
    return {"shift": shift, "label": draw(st.text(max_size=3))}


def test_composite_strategy_of_any_values():
    model = tc.model(lambda rng, n, options: rng.normal(options["shift"] or 0, size=n), options=draw_options())
    result = run_audit(np.mean, model, target=0, n=10, claims=["unbiased"], max_calls=1000)["unbiased"]
    assert result.counterexample.parameters == {"options": "{shift=2, label=''}"}


SCRIPT = """
import hypothesis, theory_checks as tc
from hypothesis import strategies as st
{prelude}
model = tc.model(lambda rng, n, value: rng.normal(size=n), value=st.tuples(st.floats(0, 100), st.text(max_size=2)))
[check] = tc.Audit(sum, model=model, target=0, claims=["unbiased"], points=99).plan().checks
print(ascii(check.model.axes["value"].values))
"""
HOST = """
import constants
hypothesis.settings.register_profile("host", max_examples=1, derandomize=True)
hypothesis.settings.load_profile("host")
hypothesis.find(st.floats(0, 100), lambda x: x > 200 or x == 12.375, settings=hypothesis.settings(max_examples=2000))
import shutil; shutil.rmtree(".hypothesis", ignore_errors=True)
"""


def test_draws_do_not_depend_on_the_host_project(tmp_path):
    (tmp_path / "constants.py").write_text("A = 12.375\nB = 77.125\n")
    outputs = []
    for prelude in ("", HOST):
        command = [sys.executable, "-c", SCRIPT.format(prelude=prelude)]
        outputs.append(subprocess.check_output(command, cwd=tmp_path, text=True))
        assert not (tmp_path / ".hypothesis").exists()
    assert outputs[0] == outputs[1]


def test_refusals():
    with pytest.raises(tc.UsageError, match="means is a Hypothesis strategy"):
        tc.study({"mean": compute_means}, model=build_model(), target="means", n=5)
    with pytest.raises(tc.UsageError, match=r"only a parameter of tc\.model"):
        tc.iid("norm", loc=st.floats(0, 1))
    with pytest.raises(tc.UsageError, match="gives no value"):
        tc.model(generate, means=st.nothing())
    with pytest.raises(tc.UsageError, match="raised ZeroDivisionError"):
        tc.model(generate, means=st.just(0).map(lambda x: 1 / x))


@pytest.mark.parametrize("seed", range(3))
def test_few_values_reach_both_ends_of_an_entry(seed):
    model = tc.model(generate, means=st.tuples(st.floats(1, 3), st.floats(-0.9, 0.9)))
    entries = [value[1] for value in model.axes["means"].source.draw_values(seed, 8)]
    assert min(entries) < -0.5 < 0.5 < max(entries)
