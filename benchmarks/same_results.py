"""Check that a refactoring changes no seeded number.

Run `python benchmarks/same_results.py record FILE` before the change, and `... compare FILE [RUN]...` after it.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy import stats

import theory_checks as tc

NORMAL = tc.iid("norm", loc=(-5, 5), scale=(0.1, 10))
SMALL = {"workers": 0, "points": 6}


def estimate_mean(x, axis=-1):
    return x.mean(axis), x.std(axis, ddof=1) / np.sqrt(x.shape[axis])


def estimate_proportion(x):
    return x.mean(), np.sqrt(x.mean() * (1 - x.mean()) / len(x))


def generate_regression(rng, n, slope):
    x = rng.normal(size=n)
    return x, slope * x + rng.exponential(size=n) - 1


def estimate_slope(x, y):
    return x @ y / (x @ x + 1)


def draw_posterior(x, rng):
    return rng.normal(x.sum() / (len(x) + 1), 0.7 / np.sqrt(len(x) + 1), 100)


def audit_normal(estimator, *claims, **options):
    return tc.audit(estimator, claims=claims, **{"model": NORMAL, "target": "mean"} | SMALL | options)


RUNS = {
    "variance": lambda: audit_normal(np.var, "unbiased", "consistent", target="var", n=(2, 50)),
    "interval": lambda: audit_normal(estimate_mean, "unbiased", "standard-error", "coverage", returns="estimate-se"),
    "median": lambda: audit_normal(np.median, "equivariant", "no-worse", "agrees", "attains-bound", reference=np.mean),
    "limits": lambda: audit_normal(np.median, "asymptotically-normal", "asymptotically-efficient", points=1),
    "likelihood": lambda: audit_normal(stats.norm.fit, "maximum-likelihood", target="parameters", max_calls=60),
    "proportion": lambda: audit_normal(
        estimate_proportion, "coverage", model=tc.iid("bernoulli", p=(0.05, 0.95)), returns="estimate-se", n=30
    ),
    "generator": lambda: audit_normal(
        estimate_slope, "unbiased", "normal", model=tc.model(generate_regression, slope=(-2, 2)), target="slope"
    ),
    "posterior": lambda: audit_normal(
        draw_posterior, "calibrated", model=tc.iid("norm", loc=stats.norm()), target=None, returns="draws", n=10
    ),
    "failures": lambda: audit_normal(lambda x: x.mean() if x[0] < x.max() else np.nan, "unbiased"),
    "study": lambda: tc.study(
        {"mean": estimate_mean, "narrow": lambda x: (x.mean(), 0.1)},
        model=tc.iid("expon", scale=[1, 2]),
        target="mean",
        n=[5, 20],
        returns="estimate-se",
        claims=["unbiased", "coverage"],
        workers=0,
    ),
    "verify": tc.verify,
}


def extract_numbers(result):
    """Return the verdict and the numbers of a result, without its text."""
    probes = [
        [
            str(probe.point),
            probe.stage,
            probe.outcome,
            probe.replications,
            [[x.value, x.low, x.high] for x in probe.effects],
        ]
        for probe in result.probes
    ]
    measures = [[measure.name, measure.value, measure.mcse] for measure in result.measures]
    return {"verdict": result.verdict, "calls": result.estimator_calls, "probes": probes, "measures": measures}


def record_runs(names):
    numbers = {f"{name}: {x.id}": extract_numbers(x) for name in names for x in RUNS[name]().results}
    return json.loads(json.dumps(numbers))


if __name__ == "__main__":
    command, file, *run_names = sys.argv[1:]
    actual = record_runs(run_names or RUNS)
    if command == "record":
        Path(file).write_text(json.dumps(actual))
        sys.exit()
    expected = json.loads(Path(file).read_text())
    changed = [
        f"{key}: {part}" for key, numbers in actual.items() for part in numbers if numbers[part] != expected[key][part]
    ]
    print(*changed, f"{len(actual)} results were compared, and {len(changed)} parts changed.", sep="\n")
    sys.exit(bool(changed))
