import numpy as np

import theory_checks as tc


def generate_losses(rng, n):
    return rng.gamma(2, 0.5, n) + 2000 * (rng.random(n) < 1e-4)


def test_a_rare_outcome_does_not_refute_a_study():
    """The sample mean is exactly unbiased for 1.2, but a table without a catastrophe is 1.4 sd too low."""
    design = {"model": tc.model(generate_losses), "target": 1.2, "n": 50, "replications": 200, "workers": 0}
    reports = [tc.study(np.mean, claims=["unbiased"], seed=seed, max_calls=1, **design) for seed in range(5)]
    assert "fail" in {tc.summarize(report.replications())["unbiased"].verdict for report in reports}
    assert {report["unbiased"].verdict for report in reports} == {"inconclusive"}
    assert {(len(x.replications()), x["unbiased"].estimator_calls) for x in reports} == {(200, 200)}


def test_skewed_estimates_still_refute_a_large_bias():
    design = {"model": tc.iid("lognorm", s=1), "target": "mean", "n": 10, "replications": 500, "workers": 0}
    reports = [tc.study(lambda x: 0.7 * x.mean(), claims=["unbiased"], seed=seed, **design) for seed in range(5)]
    unconfirmed = [tc.summarize(report.replications())["unbiased"].verdict for report in reports]
    assert [report["unbiased"].verdict for report in reports] == unconfirmed
    assert unconfirmed.count("fail") >= 4


def test_only_the_worst_scenario_is_drawn_from_again():
    shifts = []

    def generate(rng, n, shift):
        shifts.append(shift)
        return rng.normal(shift, size=n)

    design = {"model": tc.model(generate, shift=[1, 2, 3]), "target": [0, 0], "n": 200, "replications": 100}
    result = tc.study(lambda x: [x[0] - x[1], x.mean()], claims=["unbiased"], workers=0, **design)["unbiased"]
    assert str(result.counterexample) == "n=200, shift=3, estimand=[1]"
    assert shifts.count(1) < 500 and shifts.count(2) < 500 and shifts.count(3) > 8000
