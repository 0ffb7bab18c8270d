"""Every theorem can fail, and says where and why."""

import re
from dataclasses import replace

import numpy as np
import pytest

import theory_estimators as library
from theory_checks.theorems.catalogue import THEOREMS
from theory_checks.theorems.catalogue.bias import c4
from theory_checks.theorems.families import FAMILIES


def yours(**functions):
    return lambda monkeypatch: {"use": functions}


def family(name, **changes):
    """A bundled family whose methods give `change(sound result, *arguments)`."""
    sound = next(x for x in FAMILIES if x.name == name)

    def changed(method, change):
        return lambda self, *args: change(method(self, *args), *args)

    kind = type(sound.example)
    planted = type(kind.__name__, (kind,), {x: changed(getattr(kind, x), change) for x, change in changes.items()})

    def bind(**theta):
        instance, natural = sound.bind(**theta)
        object.__setattr__(instance, "__class__", planted)
        return instance, natural

    return lambda monkeypatch: {"families": [replace(sound, bind=bind)]}


def tool(name, change):
    def plant(monkeypatch):
        sound = getattr(library, name)
        monkeypatch.setattr(library, name, lambda *args, **kwargs: change(sound(*args, **kwargs)))
        return {}

    return plant


def times(factor):
    return lambda sound, *arguments: [factor * np.asarray(entry) for entry in sound]


def variance_with(divisor):
    return lambda x: np.sum((x - x.mean()) ** 2) / divisor(x)


def one_pass_variance(x):
    return (np.sum(x**2) - np.sum(x) ** 2 / len(x)) / (len(x) - 1)


def gamma_by_moments(x):
    return x.mean() ** 2 / x.var(), x.var() / x.mean()


def half_the_data(x, axis=-1):
    return np.mean(x[..., ::2], axis=axis)


def wrong_sign(sound, x, shape, scale):
    return sound[0], (x.sum(-1) / scale + x.shape[-1] * shape) / scale


WRONG_SIGN = family("gamma", _score=wrong_sign)
WRONG_INFORMATION = family("gamma", _unit_information=times(1.02))
STANDARD = "n=2, loc=0, scale=1"
FAR_FROM_ZERO = "n=2, loc=-?10+, scale=1"

# The check, the defect, a pattern for the counterexample, and words of the message.
MISTAKES = {
    "divisor n": ("variance-unbiased[normal]", yours(sample_variance=np.var), STANDARD, "where it should be 1"),
    "1.001 times the mean": (
        "mean-unbiased[normal]",
        yours(sample_mean=lambda x: 1.001 * x.mean()),
        FAR_FROM_ZERO,
        "the bias is",
    ),
    "the mean plus 0.01 sd": (
        "mean-unbiased[normal]",
        yours(sample_mean=lambda x: x.mean() + 0.01 * x.std(ddof=1)),
        r"n=(\d|1\d|2[0-5]), loc=0, scale=1",  # Up to n=25 the bias is inside the margin, so either verdict is right.
        "where it should be 0",
    ),
    "wrong only for n > 100": (
        "variance-unbiased[normal]",
        yours(sample_variance=variance_with(lambda x: len(x) - (len(x) <= 100))),
        "n=101, loc=0, scale=1",
        "where it should be 1",
    ),
    "wrong only for scale < 1e-3": (
        "variance-unbiased[normal]",
        yours(sample_variance=lambda x: x.var(ddof=int(x.std() > 1e-3))),
        "n=2, loc=0, scale=0.001",
        "where it should be 1e-06",
    ),
    "S corrected to be unbiased": (
        "sd-biased[normal]",
        yours(sample_sd=lambda x: x.std(ddof=1) / c4(len(x))),
        STANDARD,
        "below 1",
    ),
    "one-pass variance": (
        "estimator-equivariant[normal]",
        yours(sample_variance=one_pass_variance),
        FAR_FROM_ZERO,
        "for sample_variance",
    ),
    "float32 variance": (
        "estimator-equivariant[normal]",
        yours(sample_variance=lambda x: float(x.astype(np.float32).var(ddof=1))),
        FAR_FROM_ZERO,
        "for sample_variance",
    ),
    "a wrong sign in the score": (
        "score-mean-zero[gamma]",
        WRONG_SIGN,
        "n=2, a=1, scale=1",
        "gamma family is at fault",
    ),
    "J off by 2%": ("score-variance[gamma]", WRONG_INFORMATION, "n=2, a=1, scale=1", "is 0.0196 of J"),
    "gamma moments as the MLE": (
        "mle-asymptotically-efficient[gamma]",
        yours(gamma_mle=gamma_by_moments),
        "n=16384, a=1, scale=1",
        "is not converging",
    ),
    "gamma moments as the maximum": (
        "mle-maximises-likelihood[gamma]",
        yours(gamma_mle=gamma_by_moments),
        "n=2, a=1, scale=1",
        "at the estimate",
    ),
    "an MLE that avoids the boundary": (
        "mle-maximises-likelihood[bernoulli]",
        yours(bernoulli_mle=lambda x: np.clip(x.mean(), 1e-2, 1 - 1e-2)),
        "n=2, p=0.5",
        "was expected",
    ),
}

TOO_LARGE = family("exponential", _mle=times(1.03))
INFLATED_VARIANCE = tool("ml_variance", lambda x: 1.2 * x)
INFLATED_MEAN = tool("sample_mean", lambda x: 1.2 * x)
DEFECTS = {
    "ml-variance-biased[poisson]": yours(ml_variance=lambda x: x.var(ddof=1)),
    "estimated-standard-error-biased[bernoulli]": family("bernoulli", _mle_variance=times(4)),
    "mse-decomposition[exponential]": yours(sample_mean=half_the_data),
    "mean-standard-error[bernoulli]": yours(sample_mean=half_the_data),
    "relative-efficiency[uniform]": family("uniform", _moment_estimate=lambda sound, x: [2 * half_the_data(x)]),
    "minimum-mse[uniform]": family("uniform", _mle=lambda sound, x: [2 * x.mean(-1)]),
    "information-additive[poisson]": family("poisson", _observed_information=lambda i, x, rate: [[i[0][0] + 1]]),
    "information-closed-form[poisson]": family(
        "poisson", _observed_information=lambda i, x, rate: [[x.shape[-1] / rate]]
    ),
    "cramer-rao-attained[exponential]": yours(sample_mean=half_the_data),
    # Its data vary less than its density says, so x̄ beats the bound.
    "cramer-rao-bound[normal-mean]": family("normal-mean", _sample=lambda x, rng, size, mean: mean + 0.8 * (x - mean)),
    "uniform-breaks-regularity[uniform]": family("uniform", _score=times(0)),
    "ml-variance-asymptotically-unbiased[exponential]": INFLATED_VARIANCE,
    "mean-consistent[exponential]": INFLATED_MEAN,
    "mse-criterion[exponential]": yours(sample_mean=lambda x, axis=-1: np.mean(x[..., :20], axis=axis)),
    "bias-variance-criterion[exponential]": yours(ml_variance=lambda x: x[:20].var(ddof=1)),
    "mle-invariance[exponential]": TOO_LARGE,
    "mle-standard-error[uniform]": family("uniform", _mle_variance=lambda v, n, upper: [upper**2 / (n * (n + 2))]),
    "mle-can-be-biased[exponential]": family("exponential", _mle=lambda sound, x: [x.sum(-1) / (x.shape[-1] - 1)]),
    "mle-consistent[exponential]": TOO_LARGE,
    "mle-asymptotically-unbiased[exponential]": TOO_LARGE,
    "mle-asymptotically-normal[normal-mean]": family("normal-mean", _mle=lambda sound, x: [x[..., ::16].mean(-1)]),
    "method-of-moments[normal]": yours(normal_moments=lambda x: (x.mean(), x.var(ddof=1))),
    "moments-standard-error[gamma]": family("gamma", _moment_variance=times(1.001)),
    "estimator-batched[gamma]": tool("gamma_mle", lambda pair: pair[::-1]),
    "numerical-mle[gamma]": tool("maximise_likelihood", lambda x: replace(x, standard_error=x.standard_error**2)),
    "numerical-moments[gamma]": tool("match_moments", lambda x: replace(x, value=1.01 * x.value)),
    "numerical-information[binomial]": tool("cramer_rao_bound", lambda bound: 1.001 * bound),
    "statsmodels-descriptives[exponential]": yours(mean_standard_error=lambda x: x.std() / len(x) ** 0.5),
    "statsmodels-mle[poisson]": family("poisson", _mle_variance=times(1.001)),
    "statsmodels-score-information[poisson]": family("poisson", _unit_information=times(1.001)),
    "statsmodels-gamma-mle[gamma]": yours(gamma_mle=gamma_by_moments),
}


@pytest.mark.parametrize(("check", "defect", "counterexample", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_fails_at_the_simplest_point(run, monkeypatch, check, defect, counterexample, words):
    result = run(check, **defect(monkeypatch))[check]
    assert result.verdict == "fail", result.reason
    assert re.fullmatch(counterexample, str(result.counterexample)), result.reason
    assert words in result.reason


@pytest.mark.parametrize("check", DEFECTS)
def test_a_theorem_catches_its_defect(run, monkeypatch, check):
    result = run(check, **DEFECTS[check](monkeypatch))[check]
    assert result.verdict == "fail", result.reason
    assert "raised" not in result.reason


def test_every_theorem_has_a_defect():
    checks = [*DEFECTS, *(check for check, *_ in MISTAKES.values())]
    assert {check.partition("[")[0] for check in checks} == {theorem.id for theorem in THEOREMS}


@pytest.mark.parametrize("defect", [WRONG_SIGN, WRONG_INFORMATION, family("gamma", _loglikelihood=lambda x, *_: -x)])
def test_a_broken_family_is_not_blamed_on_the_estimators(run, monkeypatch, defect):
    results = run("mle- and not statsmodels and not normal or cramer-rao or mean-unbiased", **defect(monkeypatch))
    assert results["mean-unbiased[gamma]"].verdict == "pass"
    assert results["mle-maximises-likelihood[gamma]"].verdict == "error"
    for result in results.values():
        assert result.verdict == "pass" or (result.verdict == "error" and "the gamma family misses" in result.reason)
