import numpy as np
import pytest
from scipy import special, stats
from statsmodels.stats.proportion import proportion_confint

import theory_checks as tc
from theory_checks.gate.samples import draw_sample

PROPORTION = tc.iid("bernoulli", p=(0.01, 0.99))


def interval(method, through=float):
    def limits(x):
        limits.calls += 1
        return tuple(map(through, proportion_confint(x.sum(), len(x), method=method)))

    limits.calls = 0
    return limits


def audit(estimator, claim="coverage", **design):
    design = {"model": PROPORTION, "target": "p", "returns": "interval", "workers": 0} | design
    return tc.audit(estimator, claims=[claim], **design)


def lowest(report):
    return {x.where["n"]: x for x in report.results[0].measures if x.name == "lowest-coverage"}


@pytest.mark.parametrize(
    ("method", "n", "coverage", "p"), [("agresti_coull", 20, 0.9292, 0.4787), ("jeffreys", 100, 0.8801, 0.02475)]
)
def test_the_worst_case_over_every_p_is_exact_and_refutes(method, n, coverage, p):
    report = audit(estimator := interval(method), n=n)
    worst = lowest(report)[n]
    at = worst.where["parameters"]["p"]
    assert (worst.value, min(at, 1 - at)) == pytest.approx((coverage, p), abs=5e-5)
    assert report["coverage"].verdict == "fail" and report["coverage"].exact
    assert estimator.calls == report["coverage"].estimator_calls <= (n + 1) * 4 + 400


def test_a_pass_costs_the_fits_of_one_point_and_says_what_it_covers():
    result = audit(estimator := interval("beta"), n=50)["coverage"]
    assert result.verdict == "pass" and estimator.calls == 51 * 10 + 1
    assert "Over every p from 0.01 to 0.99" in result.hints[0] and "other sample sizes" in result.unseen


def test_a_dip_between_all_the_points_of_the_search_is_found():
    def holed(x):
        return 0.4732 if x.sum() in (14, 15) else 0.0, 0.4731 if x.sum() in (4, 5) else 1.0

    result = audit(holed, n=20)["coverage"]
    assert result.verdict == "fail" and 0.4731 < result.counterexample.parameters["p"] < 0.4732


def test_a_target_on_another_scale_has_the_same_worst_case():
    plain = lowest(audit(interval("wilson"), n=[15, 40]))
    logit = lowest(audit(interval("wilson", special.logit), n=[15, 40], target=lambda p: special.logit(p)))
    assert [logit[n].value for n in (15, 40)] == pytest.approx([plain[n].value for n in (15, 40)], abs=1e-7)


def test_a_poisson_interval_against_a_fine_grid():
    def score(total, n=8):
        return tuple((total + 1.92 + sign * 1.96 * np.sqrt(total + 0.96)) / n for sign in (-1, 1))

    totals, means = np.arange(120), np.linspace(0.5, 5, 40_001)[:, None]
    low, high = score(totals)
    by_grid = (stats.poisson.pmf(totals, 8 * means) * (low <= means) * (means <= high)).sum(axis=1).min()
    report = audit(lambda x: score(x.sum()), model=tc.iid("poisson", mu=(0.5, 5)), target="mean", n=8)
    assert by_grid - 2e-4 < lowest(report)[8].value <= by_grid


def test_an_interval_that_depends_on_the_order_has_no_worst_case():
    assert not lowest(audit(lambda x: interval("normal")(x[:10]), n=20, points=1))


def test_a_shared_fit_that_fails_can_be_drawn_again():
    def raises(x):
        return 0.0, 1 + 1 / abs(int(x.sum()) - 17)

    report = audit(raises, n=20)
    result = report["coverage"]
    assert result.verdict == "error" and draw_sample(report.plan.checks[0], 0, result.sample).sum() == 17


def test_an_interval_that_always_fails_is_an_error():
    assert audit(lambda x: (np.nan, np.nan), n=10)["coverage"].verdict == "error"


def test_walds_coverage_falls_to_nothing_beside_zero():
    assert lowest(audit(interval("normal"), model=tc.iid("bernoulli", p=(0, 0.5)), n=20))[20].value < 1e-9


def test_a_claim_that_needs_the_score_is_exact_too():
    model = tc.iid("poisson", mu=1)
    report = tc.audit(lambda x: (x.sum() + 1) / 10, model=model, target="mu", n=10, claims=["attains-bound"], workers=0)
    assert report["attains-bound"].exact and "the mean of the estimates is 1.1," in report["attains-bound"].reason
