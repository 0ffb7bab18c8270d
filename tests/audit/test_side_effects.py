"""Estimators that print, warn, mutate, reuse buffers or use global randomness."""

import random
import warnings

import numpy as np
import pytest

import theory_checks as tc

NORMAL = tc.iid("norm", loc=(-5, 5))


def run_audit(estimator, claims=("unbiased",), **options):
    return tc.audit(estimator, model=NORMAL, target="mean", n=10, claims=claims, **{"points": 4} | options)


def get_incidents(result):
    return {incident.kind: incident for incident in result.incidents}


def test_side_effects_are_recorded_and_do_not_change_verdict(capfd):
    def estimate_with_side_effects(x):
        mean = x.mean()
        print("fitting")
        warnings.warn("careful", stacklevel=1)
        x[:] = 0
        return mean

    report = run_audit(estimate_with_side_effects, ["unbiased", "agrees"], reference=np.mean)
    assert report.ok
    assert get_incidents(report["unbiased"]).keys() == {"printed", "warned", "edited-input"}
    assert "fitting" not in capfd.readouterr().out


def test_reused_output_buffer_is_copied():
    buffer = np.zeros(1)
    assert run_audit(lambda x: np.mean(x, out=buffer, keepdims=True)).ok


OWN_GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize("noise", [lambda: np.random.normal(), lambda: random.gauss(), lambda: OWN_GENERATOR.normal()])
def test_global_randomness_is_independent_and_repeatable(noise):
    one, two = (run_audit(lambda x: x.mean() + noise(), workers=workers, points=1) for workers in (1, 2))
    assert one.ok and one.results == two.results
    assert "used-global-random" in get_incidents(one["unbiased"])


def test_batched_call_is_used_only_if_equal_to_loop():
    def pool_batch(x, axis=None):
        return x.mean() if x.ndim == 1 else np.full(len(x), x.mean() + 1)

    assert run_audit(pool_batch).ok


def test_lazily_created_generator_is_seeded_in_any_directory(tmp_path, monkeypatch):
    (directory := tmp_path / "my-packages").mkdir()
    (directory / "lazily_noisy.py").write_text(
        "import numpy as np\n"
        "kept = []\n"
        "def mean(x):\n"
        "    if not kept:\n"
        "        kept.append(np.random.default_rng())\n"
        "    return x.mean() + kept[0].normal()\n"
    )
    monkeypatch.syspath_prepend(directory)
    from lazily_noisy import mean

    one, two = (run_audit(mean, workers=1, points=1, max_calls=200) for _ in range(2))
    assert one.results == two.results
    assert "used-global-random" in get_incidents(one["unbiased"])
