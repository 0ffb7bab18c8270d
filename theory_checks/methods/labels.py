"""Map the labels of a table or dict, such as "Std. Error" and "2.5 %", to the parts of an output."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import lru_cache
from itertools import combinations
from math import isclose
from typing import Any

from theory_checks.methods.columns import AmbiguousOutputError


class Role(StrEnum):
    ESTIMATE = auto()
    SE = auto()
    LOW = auto()
    HIGH = auto()
    INTERVAL = auto()
    PVALUE = auto()
    QUANTILE = auto()
    DIAGNOSTIC = auto()
    """A value that is known not to describe an interval, such as a test statistic."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class Label:
    role: Role
    probability: float | None = None
    """The confidence level or quantile in the label."""
    is_weak: bool = False
    """Whether the label is also a common name for an estimand, as "mean" and "p" are."""


INTERVAL_ROLES = frozenset({Role.LOW, Role.HIGH, Role.INTERVAL, Role.QUANTILE})
_LEVEL_RTOL = 0.01
"""The relative tolerance on 1 - level. R rounds the percentages in its labels to three significant digits."""

# These patterns match a label's letters in lower case: "Std. Error" is "stderror".
_INTERVAL = "(ci|cl|cri|hdi|hpd|eti|conf|confint|confidence|(conf|confidence|credible)?interval)"
_QUALIFIER = f"({_INTERVAL}|coef|mean|asymp|bound|limit)*"
_PATTERNS = {
    Role.ESTIMATE: "est|estimates?|coef|coeff|coefficient|pointestimate",
    Role.SE: "b?se|sem|secoef|coefse|meanse|stderr(ors?)?|standarderrors?|esterror",
    Role.INTERVAL: f"{_INTERVAL}(?<!conf)(?<!confidence)(?<!cl)",
    Role.LOW: f"{_QUALIFIER}(low|lower|lwr|lo|lcl|lci|lcb|lb|ll){_QUALIFIER}|l{_INTERVAL}|{_INTERVAL}(l|min)",
    Role.HIGH: f"{_QUALIFIER}(high|upper|upr|upp|hi|ucl|uci|ucb|ub|ul){_QUALIFIER}|u{_INTERVAL}|{_INTERVAL}(u|max)",
    Role.PVALUE: "pval(ues?)?|punc",
}
_WEAK_PATTERNS = {
    Role.ESTIMATE: "mean|value|b|beta|effect|params?|parameter|emmean|fit|r",
    Role.SE: "sd|std",
    Role.PVALUE: "p",
}
_DIAGNOSTIC = (
    "(t|z|f|chi|chisq|wald|test)?(stat|statistic|value|val|ratio|score)?|(num|den)?(df|dof)(resid|residual|error)?"
    "|n|nobs|size|count|samplesize|(n|num)?(it|iter|iters|iterations)|nfev|converged|convergence|success|status"
    "|loglik|loglikelihood|llf|aic|bic|deviance|(adj)?rsquared|adjr|sigma|var|variance|time|seconds|duration|seed"
    "|rhat|ess(bulk|tail)?|neff|mcse(mean|sd)?|expcoef|cmpto|logp"
)
_STATA_LIMITS = {r"\[[\d.]+% conf\.?": Role.LOW, r"interval\]": Role.HIGH}
_NUMBER = re.compile(r"\d*\.\d+|\d+")


@lru_cache(maxsize=4096, typed=True)
def parse_label(label: Any) -> Label:
    """Return the role of one label, without regard to the labels beside it."""
    text = str(label).strip().lower()
    letters = re.sub(r"[\W\d_]", "", text)
    probability = _parse_probability(text, letters)
    for pattern, role in _STATA_LIMITS.items():
        if re.fullmatch(pattern, text):
            return Label(role, probability)
    if re.fullmatch(r"pr?\W*>.*", text):
        return Label(Role.PVALUE)
    if probability is not None and re.fullmatch("[qpx]?|quant|quantile|pct|perc|percentile", letters):
        return Label(Role.QUANTILE, probability)
    if probability is not None and letters in ("min", "max"):
        return Label(Role.LOW if letters == "min" else Role.HIGH, probability)
    is_numbered = _NUMBER.search(text) is not None  # se1 and se2 are two estimands.
    for role, pattern in _PATTERNS.items():
        has_level = role in INTERVAL_ROLES and probability is not None
        if re.fullmatch(pattern, letters) and (has_level or not is_numbered):
            return Label(role, probability)
    for role, pattern in _WEAK_PATTERNS.items():
        if re.fullmatch(pattern, letters) and not is_numbered:
            return Label(role, is_weak=True)
    if text in ("r2", "chi2") or (letters and re.fullmatch(_DIAGNOSTIC, letters)):
        return Label(Role.DIAGNOSTIC)
    return Label(Role.UNKNOWN)


def _parse_probability(text: str, letters: str) -> float | None:
    """Return the probability in "2.5 %", "[0.025", "X2.5..", "q025" or "eti89_lb", and None for an index."""
    numbers = _NUMBER.findall(re.sub(r"(?<=[a-z])\.(?=\d+\.\d)", " ", text))
    if len(numbers) != 1:
        return None
    [digits] = numbers
    value = float(digits)
    if "%" in text:
        return value / 100
    if "." in digits:
        return value if value < 1 else value / 100
    if letters in ("", "x"):
        return None
    if len(digits) == 3:
        return value / 1000
    return value / 100 if value >= 50 or letters == "q" else None


def is_same_level(actual: float, expected: float) -> bool:
    return isclose(1 - actual, 1 - expected, rel_tol=_LEVEL_RTOL)


def require_level(actual: float, level: float, source: str) -> None:
    """Raise Ambiguous unless the confidence level `actual`, which `source` states, equals the run's `level`."""
    if not is_same_level(actual, level):
        raise AmbiguousOutputError(
            f"returned an interval at level {actual:g} ({source}), but level is {level:g}. "
            f"Compute the interval at {level:g}, or pass level={actual:g}"
        )


def find_limit_labels(labels: Iterable[Any], level: float) -> tuple[Any, ...]:
    """Return the labels of the interval at `level`: (low, high), one label that holds both, or () if there is none."""
    parsed = {label: parse_label(label) for label in labels if parse_label(label).role in INTERVAL_ROLES}
    if not parsed:
        return ()
    candidates: dict[tuple[Any, ...], float | None] = {}
    for pair in combinations(parsed, 2):
        for low, high in (pair, pair[::-1]):
            if _is_limit_pair(parsed[low], parsed[high]):
                candidates[low, high] = _get_pair_level(parsed[low], parsed[high])
    paired = {label for pair in candidates for label in pair}
    for label, meaning in parsed.items():
        if meaning.role == Role.INTERVAL and label not in paired:
            candidates[label,] = meaning.probability
    listing = ", ".join(map(str, parsed))
    if not candidates:
        raise AmbiguousOutputError(
            f"returned {listing}, but not both limits of one interval. Label the limits low and high"
        )
    matching = [x for x, actual in candidates.items() if actual is None or is_same_level(actual, level)]
    if len(matching) > 1:
        raise AmbiguousOutputError(
            f"returned several intervals ({listing}). Return one, as tc.Estimate(value, interval=...)"
        )
    if not matching:
        require_level(max(actual or 0 for actual in candidates.values()), level, f"labels {listing}")
    return matching[0]


def _is_limit_pair(low: Label, high: Label) -> bool:
    if low.probability is None or high.probability is None:
        return (low.role, high.role) == (Role.LOW, Role.HIGH)
    are_tails = low.probability < high.probability and isclose(low.probability + high.probability, 1, abs_tol=1e-3)
    if (low.role, high.role) == (Role.LOW, Role.HIGH):
        return are_tails or low.probability == high.probability
    # Two labels such as "CI[2.5%]" and "hdi_97%" are quantiles, whereas "CI95%" alone holds both limits.
    return are_tails and low.role == high.role and low.role in (Role.QUANTILE, Role.INTERVAL)


def _get_pair_level(low: Label, high: Label) -> float | None:
    if low.probability is None or high.probability is None:
        return low.probability or high.probability
    return high.probability - low.probability or low.probability
