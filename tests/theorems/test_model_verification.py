"""`verify` on a user's model: one defect gives one failure, which names the piece and the entry."""

import runpy
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import theory_checks as tc
from theory_checks.errors import UsageError

EXAMPLES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "likelihoods_models.py"))["EXAMPLES"]
SCORE = "score-matches-loglikelihood"
HESSIAN = "hessian-matches-loglikelihood"
MASS = "density-integrates-to-one"
SAMPLER = "sampler-matches-density"
MAXIMUM = "mle-maximises-likelihood"

verify = partial(tc.verify, workers=0, points=5)


def get_only_failure(report):
    [failure] = [result for result in report.results if result.verdict not in ("pass", "not-applicable")]
    assert not report.ok
    for result in report.results[report.results.index(failure) + 1 :]:
        assert f"rests on {failure.claim}" in result.reason
    return failure


def generate_normal(rng, n, mu, sigma):
    return rng.normal(mu, sigma, n)


def compute_loglikelihood(x, mu, sigma):
    return -(((x - mu) / sigma) ** 2) / 2 - np.log(sigma * np.sqrt(2 * np.pi))


def compute_score(x, mu, sigma):
    z = (x - mu) / sigma
    return np.array([z.sum(), z @ z - len(x)]) / sigma


def build_normal_model(generate=generate_normal, **arguments):
    return tc.model(generate, **{"loglikelihood": compute_loglikelihood, "mu": 1.0, "sigma": 2.0} | arguments)


@pytest.mark.parametrize(
    ("example", "piece", "claim", "text"),
    [
        ("tobit", "score", SCORE, "for sigma"),
        ("tobit", "hessian", HESSIAN, "for (slope, sigma)"),
        ("tobit", "loglikelihood", SCORE, "loglikelihood may be the defective piece"),
        ("counts", "score", SCORE, "for size"),
        ("counts", "hessian", HESSIAN, "for (mean, size)"),
        ("counts", "loglikelihood", MASS, "total mass 0.549"),
        ("counts", "generate", SAMPLER, "the sampler puts"),
        ("series", "score", SCORE, "for sigma"),
        ("series", "hessian", HESSIAN, "this entry has the opposite sign"),
        ("series", "loglikelihood", SCORE, "when it is evaluated at"),
    ],
)
def test_a_defective_piece_fails_only_its_check(example, piece, claim, text):
    failure = get_only_failure(verify(**EXAMPLES[example].build_arguments(piece)))
    assert (failure.claim, failure.verdict) == (claim, "fail")
    assert text in failure.reason


@pytest.mark.parametrize(
    ("piece", "claim", "text"),
    [
        ("generate", "score-mean-zero", "the sampler and the log-likelihood disagree in"),
        (
            "information",
            "score-variance",
            "information is wrong, or is not that of the sampler's design: for (phi, phi)",
        ),
        ("mle", MAXIMUM, "fits fall short"),
    ],
)
def test_a_defect_that_needs_simulation_fails_only_its_check(piece, claim, text):
    example = EXAMPLES["series"]
    arguments = type(example)(example.pieces, {"phi": 0.9, "sigma": 1.0}).build_arguments(piece)
    failure = get_only_failure(verify(**arguments, n=30))
    assert (failure.claim, failure.verdict) == (claim, "fail")
    assert text in failure.reason


def test_a_sound_model_and_its_mle_pass_every_theorem():
    model = build_normal_model(score=compute_score, information=lambda n, mu, sigma: np.diag([n, 2 * n]) / sigma**2)
    report = verify(model=model, mle=lambda x: {"sigma": x.std(), "mu": x.mean()}, n=50)
    assert [result.verdict for result in report.results] == ["pass"] * 10


def test_an_unselected_prerequisite_still_protects_the_mle():
    model = build_normal_model(lambda rng, n, mu, sigma: rng.normal(mu, sigma**2, n))
    report = verify(model=model, mle=lambda x: (x.mean(), x.std()), n=50, k="mle-consistent")
    [result] = report.results
    assert result.verdict == "not-applicable"
    assert SAMPLER in result.reason
    assert not report.ok


def test_a_maximiser_is_not_blamed_for_a_model_that_is_not_identified():
    model = tc.model(
        lambda rng, n, root: rng.normal(root**2, 1, n),
        loglikelihood=lambda x, root: compute_loglikelihood(x, root**2, 1),
        root=-2.0,
    )
    [result] = verify(model=model, mle=lambda x: x.mean() ** 0.5, n=50, k="mle-consistent").results
    assert result.verdict == "not-applicable"
    assert "not identified" in result.reason


def test_an_mle_that_breaks_only_on_large_samples_fails():
    report = verify(model=build_normal_model(), mle=lambda x: (x[:100].mean(), x[:100].std()), n=50, k="mle-")
    assert get_only_failure(report).claim == "mle-consistent"


def test_overdispersion_fails_the_variance_identity_alone():
    model = tc.model(
        lambda rng, n, mean: (rng.poisson(mean * rng.gamma(10, 0.1, n)), np.ones(n)),
        loglikelihood=lambda y, exposure, mean: y * np.log(mean * exposure) - mean * exposure,
        mean=4.0,
    )
    assert get_only_failure(verify(model=model, n=50)).claim == "score-variance"


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        ({"score": lambda x, mu, sigma: 1 / 0}, "score raised ZeroDivisionError"),
        ({"score": lambda x, mu, sigma: None}, "score returned None"),
        ({"score": lambda x, mu, sigma: [np.nan, 0]}, "score returns nan for mu"),
        ({"score": lambda x, mu, sigma: [0, 0, 0]}, "shape (3,), but the unknown parameters (mu, sigma) need"),
        ({"score": lambda x, mu, sigma: np.column_stack([x, x])}, "Sum it over the observations"),
        ({"score": lambda x, mu, sigma: {"mu": 0}}, "no entry for 'sigma'"),
        ({"score": lambda *x, **theta: -compute_score(*x, **theta)}, "every entry has the opposite sign"),
        ({"score": lambda *x, **theta: compute_score(*x, **theta)[::-1]}, "not in the order of the parameters"),
        ({"hessian": lambda x, mu, sigma: [1, 1]}, "hessian returned shape (2,)"),
        ({"information": lambda n, mu, sigma: -np.diag([n, 2 * n]) / sigma**2}, "information has the opposite sign"),
        ({"information": lambda mu, sigma: 0}, "information raised TypeError"),
        ({"loglikelihood": lambda x, mu: 0, "score": compute_score}, "loglikelihood raised TypeError"),
        ({"loglikelihood": lambda *x, **theta: -compute_loglikelihood(*x, **theta)}, "has the opposite sign"),
    ],
)
def test_a_malformed_piece_is_named(pieces, text):
    assert text in get_only_failure(verify(model=build_normal_model(**pieces), n=50)).reason


def test_the_sampler_shows_which_of_two_pieces_is_wrong():
    model = build_normal_model(score=compute_score, loglikelihood=lambda x, mu, sigma: -((x - mu) ** 2) / 2 / sigma**2)
    assert "The defect is in loglikelihood" in " ".join(verify(model=model, n=50)[SCORE].hints)


def test_a_score_that_is_right_only_at_the_truth_fails():
    model = build_normal_model(score=lambda x, mu, sigma: compute_score(x, 1.0, sigma))
    assert "when it is evaluated at" in verify(model=model, n=50, k=SCORE)[SCORE].reason


def test_a_known_parameter_has_no_entry():
    model = build_normal_model(score=lambda x, mu, sigma: np.sum(x - mu) / sigma**2, known=["sigma"])
    assert verify(model=model, n=50, k=SCORE).ok


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.03, "fail")])
def test_steps_follow_the_precision_of_the_function(factor, verdict):
    def compute_in_float32(x, mu, sigma):
        return float(compute_loglikelihood(np.float32(x), np.float32(mu), np.float32(sigma)).sum(dtype=np.float32))

    def compute_hessian(x, mu, sigma):
        z = (x - mu) / sigma
        return {
            ("mu", "mu"): -len(x) / sigma**2 * factor,
            ("mu", "sigma"): -2 * z.sum() / sigma**2,
            ("sigma", "sigma"): (len(x) - 3 * z @ z) / sigma**2,
        }

    pieces = {"loglikelihood": compute_in_float32, "score": compute_score, "hessian": compute_hessian}
    report = verify(model=build_normal_model(**pieces, mu=(-100, 100), sigma=(0.1, 10)), k="matches-loglikelihood")
    assert [result.verdict for result in report.results] == ["pass", verdict]


@pytest.mark.parametrize(("gram_factor", "verdict"), [(1, "fail"), (2, "pass")])
def test_the_concentrated_least_squares_hessian(gram_factor, verdict):
    """statsmodels/statsmodels#9469: the X'X term lacks a factor of 2."""

    def generate(rng, n, intercept, slope):
        design = np.column_stack([np.ones(n), rng.normal(size=n)])
        return design @ [intercept, slope] + rng.normal(size=n), design

    def compute_concentrated(y, design, intercept, slope):
        return -y.size / 2 * np.log(np.sum((y - design @ [intercept, slope]) ** 2))

    def compute_hessian(y, design, intercept, slope):
        residuals = y - design @ [intercept, slope]
        squares = residuals @ residuals
        gradient = -2 * design.T @ residuals
        return -y.size / 2 * (gram_factor * design.T @ design / squares - np.outer(gradient, gradient) / squares**2)

    pieces = {"loglikelihood": compute_concentrated, "hessian": compute_hessian}
    model = tc.model(generate, **pieces, intercept=(-1, 1), slope=(-1, 1))
    assert verify(model=model, k=HESSIAN)[HESSIAN].verdict == verdict


@pytest.mark.parametrize(
    ("model", "text"),
    [
        (tc.iid("uniform", scale=2), "the support moves with scale"),
        (tc.iid("laplace", loc=0, scale=1), "has a kink in loc"),
        (tc.iid("beta", a=2, b=0.1), "of the draws are rounded to exactly 1"),
        (
            tc.model(
                lambda rng, n, shift: shift + rng.exponential(size=n),
                loglikelihood=lambda x, shift: np.where(x >= shift, shift - x, -np.inf),
                shift=1.0,
            ),
            "the support moves with shift",
        ),
    ],
)
def test_an_irregular_model_is_told_why_and_stays_green(model, text):
    report = verify(model=model, n=50)
    assert report["score-variance"].verdict == "not-applicable"
    assert text in report["score-variance"].reason
    assert report.ok


@pytest.mark.parametrize(
    ("generate", "loglikelihood"),
    [
        (
            lambda rng, n, a: rng.gamma(a / 10, size=n),
            lambda x, a: (a / 10 - 1) * np.log(x) - x - special.gammaln(a / 10),
        ),
        (lambda rng, n, a: rng.exponential(1 / a, n), lambda x, a: np.log(a) - a * x),
        (lambda rng, n, a: np.minimum(rng.exponential(1 / a, n), 1), lambda x, a: np.log(a) * (x < 1) - a * x),
        (lambda rng, n, a: a * rng.standard_cauchy(n), lambda x, a: -np.log(np.pi * a * (1 + (x / a) ** 2))),
        (lambda rng, n, a: rng.geometric(1 / a, n), lambda x, a: (x - 1) * np.log1p(-1 / a) - np.log(a)),
    ],
    ids=["pole", "no indicator", "point mass", "heavy tail", "counts from 1"],
)
def test_the_support_is_inferred_from_the_draws(generate, loglikelihood):
    sound = tc.model(generate, loglikelihood=loglikelihood, a=2.0)
    inflated = tc.model(generate, loglikelihood=lambda x, a: loglikelihood(x, a) + 0.02, a=2.0)
    assert [x.verdict for x in verify(model=sound, n=200, k="density").results] == ["pass", "pass"]
    assert verify(model=inflated, n=200, k=MASS)[MASS].verdict == "fail"


def test_a_value_that_rounding_repeats_is_not_a_point_mass():
    def generate(rng, n, mu, sigma):
        x = rng.normal(mu, sigma, n)
        return np.where(np.abs(x - mu) < 0.003, mu, x)

    assert verify(model=build_normal_model(generate), n=200, k=MASS)[MASS].verdict == "pass"


@pytest.mark.parametrize(("normaliser", "scale", "claim"), [(1, 1, MASS), (2, 1.1, SAMPLER)])
def test_a_users_scipy_distribution_is_checked(normaliser, scale, claim):
    class HalfNormal(stats.rv_continuous):
        def _pdf(self, x):
            return normaliser * np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)

        def _rvs(self, size=None, random_state=None):
            return scale * np.abs(random_state.normal(size=size))

    assert get_only_failure(verify(model=tc.iid(HalfNormal(a=0, name="half"), scale=1), n=50)).claim == claim


def test_a_statsmodels_model_needs_no_adapter():
    sm = pytest.importorskip("statsmodels.api")

    def generate(rng, n, intercept, slope):
        design = np.column_stack([np.ones(n), rng.normal(size=n)])
        return rng.poisson(np.exp(design @ [intercept, slope])), design

    sound = tc.model(generate, likelihood=sm.Poisson, intercept=1.0, slope=0.3)
    assert verify(model=sound, mle=lambda y, x: sm.Poisson(y, x).fit(disp=0), n=50, k="matches-log or zero").ok

    class Defective(sm.Poisson):
        def hessian(self, params):
            return super().hessian(params) / 2

    defective = tc.model(generate, likelihood=Defective, intercept=1.0, slope=0.3)
    assert get_only_failure(verify(model=defective, n=50)).claim == HESSIAN


@pytest.mark.parametrize("library", ["numpyro.distributions", "torch.distributions"])
def test_a_float32_library_distribution_needs_no_adapter(library):
    distributions = pytest.importorskip(library)

    class Defective(distributions.Normal):
        def log_prob(self, value):
            return super().log_prob(value - 0.1)

    report = verify(model=tc.iid(distributions.Normal, loc=1, scale=2), n=100)
    assert [result.verdict for result in report.results] == ["pass"] * 4
    assert get_only_failure(verify(model=tc.iid(Defective, loc=1, scale=1), n=100)).claim == SAMPLER
    with pytest.raises(UsageError, match=r"Normal\(loc=0, scale=-1\) raised"):
        tc.iid(distributions.Normal, loc=0, scale=(-1, 1))


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: verify(mle=np.mean), "Pass model too"),
        (lambda: verify(model=tc.model(generate_normal, mu=0, sigma=1)), "has no likelihood"),
        (lambda: verify(model=build_normal_model(), use={"sample_mean": np.mean}), "Pass yours as mle"),
        (lambda: tc.model(generate_normal, score=compute_score, mu=0, sigma=1), "loglikelihood must be a function"),
        (lambda: build_normal_model(likelihood=object), "Pass either it or those functions"),
        (
            lambda: verify(model=build_normal_model(lambda rng, n, mu, sigma: np.random.default_rng(0).normal(size=n))),
            "returned the same sample",
        ),
    ],
)
def test_a_wrong_call_is_refused(call, text):
    with pytest.raises(UsageError, match=text):
        call()


def test_a_parameter_may_have_the_name_of_a_piece():
    assert tc.model(lambda rng, n, score: rng.normal(score, size=n), score=(0, 1)).unknown == ("score",)


MODULE = """
import theory_checks as tc
from theory_checks.pytest_plugin import Theorems

model = tc.model(
    lambda rng, n, mu: rng.normal(mu, 1, n),
    loglikelihood=lambda x, mu: -((x - mu) ** 2) / 2,
    score=lambda x, mu: (x - mu).mean(),
    mu=(0, 1),
)

def fit(x):
    return x.mean()

test_likelihood = Theorems(model=model, mle=fit, n=(5, 9), points=2)
"""


def run_module(directory, *arguments):
    (directory / "test_mine.py").write_text(MODULE, encoding="utf-8")
    command = [sys.executable, "-X", "utf8", "-m", *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8", check=False)


def test_the_command_fails_and_replays(tmp_path):
    arguments = shlex.split("verify --model test_mine:model --mle test_mine:fit --n 5..9 --points 2 --workers 0")
    assert run_module(tmp_path, "theory_checks", *arguments).returncode == 1
    results = (tmp_path / "theory-report" / "results.json").read_text(encoding="utf-8")
    assert f"verify --model test_mine:model --n 5..9 --mle test_mine:fit -k {SCORE}" in results
    replay = run_module(tmp_path, "theory_checks", "replay", "theory-report/results.json", SCORE)
    assert replay.returncode == 1
    assert "numerical derivative" in " ".join(replay.stdout.split())


def test_pytest_reports_one_failure(tmp_path):
    assert "1 failed, 9 passed" in run_module(tmp_path, "pytest", "test_mine.py").stdout
