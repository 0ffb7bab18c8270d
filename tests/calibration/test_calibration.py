"""A few seeded cases from benchmarks/calibration: each is a wrong verdict that the method must not give."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.calibration import calls, confirmations, defects, tables, windows
from benchmarks.calibration.case import Case
from benchmarks.calibration.study import Study
from benchmarks.calibration.true_claims import TRUE_CLAIMS
from theory_checks import iid
from theory_checks.inference.look import Evidence


def name(defect):
    return defect.id


@pytest.mark.parametrize(
    ("claim", "runs"),
    [
        ("unbiased[pⁿ, Bernoulli 1e-4, n=6, enumerated]", 1),
        ("unbiased[3^Σx, Poisson 40, n=2, enumerated]", 1),
        ("consistent[error n^(−1/8), summaries]", 5),
        ("asymptotically-unbiased[error n^(−1/5), summaries]", 3),
        ("consistent[mean, Pareto 1.05]", 1),
        ("consistent[share above 4, normal]", 1),
        ("consistent[median, Poisson 2.68]", 1),
    ],
)
def test_a_true_claim_that_simulation_cannot_show_is_inconclusive(claim, runs):
    assert TRUE_CLAIMS[claim].verdicts(0, runs) == {"inconclusive": runs}


def test_a_mean_that_only_just_exists_is_left_undecided():
    assert TRUE_CLAIMS["unbiased[mean, Pareto 1.05, n=2]"].verdicts(0, 2).keys() <= {"inconclusive", "not-applicable"}


@pytest.mark.parametrize(
    "case",
    [
        Case("unbiased", "a constant, enumerated", lambda x: 0.0, iid("bernoulli", p=0.3), "p", 20, 1),
        Case("consistent", "a constant", lambda x: 0.0, iid("norm", loc=1.0), "loc", None),
        Case("consistent", "the median of counts", np.median, iid("poisson", mu=2.3), "mean", None),
        Case("consistent", "the median of a long tail", np.median, iid("lognorm", s=2.0), "mean", None),
    ],
    ids=lambda case: case.label,
)
def test_a_false_claim_on_such_data_still_fails(case):
    assert case.verdicts(0, 1) == {"fail": 1}


@pytest.mark.parametrize("defect", defects.ONE_OF_EACH_CLAIM, ids=name)
def test_the_verdict_follows_the_size_of_the_defect(defect):
    assert defect.of_size(0).verdicts(0, 1) == {"pass": 1}
    assert defect.of_size(5 * defect.margin).verdicts(0, 1) == {"fail": 1}


@pytest.mark.parametrize("defect", [*defects.ONE_OF_EACH_CLAIM, defects.AWKWARD[-1], defects.OUTLIERS[-1]], ids=name)
def test_a_defect_of_the_margin_does_not_pass(defect):
    """The smaller budget only shortens the search for a verdict that is out of reach."""
    case = defect.at_margin()
    assert replace(case, settings=case.settings | {"max_calls": 8000}).result(0).verdict in ("fail", "inconclusive")


def test_a_defect_at_one_point_of_many_is_all_that_stops_a_pass():
    defect = defects.UNDERCOVERAGE
    assert defect.among_many(0).result(0).verdict == "pass"
    assert str(defect.among_many(2 * defect.margin).result(0).counterexample) == "n=2, loc=300"


def test_a_gross_defect_in_a_narrow_window_is_found():
    assert windows.Window("coverage", "n", (20, 2000), "log").is_found(0, 0)


def test_most_small_tables_with_a_bias_of_twice_what_a_t_test_needs_fail():
    estimates = np.random.default_rng(0).normal(2 * 0.34, 1, (20, 100))
    assert tables.failures("unbiased", {"estimate": estimates}) > 10


def test_the_fewest_calls_are_those_of_the_textbook():
    """Wald's bound is 2 ln(1000) / 0.05², and the fixed size is ((3.090 + 3.291) / 0.05)²."""
    [unbiased] = (x.theory for x in calls.DECISIONS if x.id == "an unbiased estimator passes")
    assert unbiased.sizes(1e-3) == (5526, 16_286)


def test_a_raised_tolerance_allows_for_the_error_of_the_sd():
    defect = replace(defects.BIAS.tolerating(0.5), settings={"tolerance": 0.5, "max_calls": 8000})
    outcomes = confirmations.forced(defect, 0, 10)
    assert (outcomes.total(), outcomes["refuted"]) == (10, 0)


def test_the_interval_of_a_ratio_holds_its_level_far_from_one():
    rng = np.random.default_rng(0)
    intervals = [Evidence(0.05).bound_ratio(np.full(2000, 9.0), rng.exponential(size=2000)) for _ in range(2000)]
    assert sum(not x.low <= 9 <= x.high for x in intervals) <= stats.binom.isf(1e-3, 2000, 0.05)


def test_a_control_that_unseen_outcomes_balance_is_left_out():
    rng = np.random.default_rng(0)
    useful, noise, jitter = rng.standard_normal((3, 8000))
    controls = np.column_stack([useful, 1e-3 * jitter - 1])
    mean = Evidence(1e-9, controls).bound_mean(useful + 0.1 * noise)
    assert -0.05 < mean.low < 0 < mean.high < 0.05


def test_a_study_marks_a_count_that_chance_does_not_explain():
    study = Study(0, 1, "")
    assert [study.judged(count, 3000, 1e-3) for count in (4, 12)] == ["4", "12 BREACH"]
    assert study.breaches == 1
