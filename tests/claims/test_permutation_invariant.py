"""The claim permutation-invariant."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from scipy import sparse, stats

import theory_checks as tc

CLAIM = "permutation-invariant"


def run_audit(estimator, generate, n=12, **options):
    model = tc.model(generate) if callable(generate) else generate
    return tc.audit(estimator, model=model, n=n, claims=[CLAIM], workers=0, **options)


def get_verdict(estimator, generate, **options):
    return run_audit(estimator, generate, **options)[CLAIM].verdict


def generate_clusters(rng, n):
    cluster = np.repeat(np.arange(n), 5)
    x = rng.normal(size=n)[cluster] + rng.normal(size=cluster.size)
    return x, x + rng.normal(size=n)[cluster] + rng.normal(size=cluster.size), cluster


def fit_slope(x, y, cluster, sorts_weights=False):
    centered = x - x.mean()
    weights = centered / (centered @ centered)
    slope = weights @ y
    residuals = y - y.mean() - slope * centered
    if sorts_weights:
        weights = weights[np.argsort(cluster, kind="stable")]
    return tc.Estimate(slope, se=np.linalg.norm(np.bincount(cluster, weights * residuals)))


def test_standard_error_that_needs_sorted_clusters_fails():
    report = run_audit(lambda *data: fit_slope(*data, sorts_weights=True), generate_clusters, n=(20, 200))
    result = report[CLAIM]
    assert result.verdict == "fail"
    assert "standard error" in result.reason
    data = report.sample(CLAIM)
    order = np.random.default_rng(result.sample.replication).permutation(len(data[0]))
    assert f"{fit_slope(*(x[order] for x in data), sorts_weights=True).se:.12g}" in result.reason
    assert get_verdict(fit_slope, generate_clusters, n=(20, 200)) == "pass"


@dataclass(frozen=True, slots=True)
class Columns:
    x: np.ndarray
    y: np.ndarray


CONTAINERS = {
    "pandas": (lambda x, y: pd.DataFrame({"x": x, "y": y}), lambda d: (d["x"], d["y"])),
    "series beside array": (lambda x, y: (pd.Series(x), y), lambda x, y: (x.sort_index(), y)),
    "polars": (lambda x, y: pl.DataFrame({"x": x, "y": y}), lambda d: (d["x"], d["y"])),
    "dict": (lambda x, y: {"x": x, "y": list(y), "penalty": 2}, lambda d: (d["x"], d["y"])),
    "list of columns": (lambda x, y: [x, y], lambda d: d),
    "list of rows": (lambda x, y: list(zip(x, y, strict=True)), lambda d: zip(*d, strict=True)),
    "transposed": (lambda x, y: np.array([x, y]), lambda d: d),
    "dataclass": (Columns, lambda d: (d.x, d.y)),
    "xarray": (lambda x, y: xr.Dataset({"x": ("row", x), "y": ("row", y)}), lambda d: (d["x"], d["y"])),
    "sparse": (lambda x, y: (sparse.coo_array(x[:, None]), y), lambda x, y: (x.toarray()[:, 0], y)),
    "contrast of n entries": (lambda x, y: (x, y, np.arange(12)), lambda x, y, contrast: (x + contrast[0], y)),
    "square matrix": (lambda x, y: (np.diag(x), y), lambda x, y: (np.diag(x), y)),
    "lookup table": (lambda x, y: (np.arange(len(x)) // 2, x[::2], y), lambda index, x, y: (x[index], y)),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_rows_of_any_container_move_together(container):
    pack, unpack = CONTAINERS[container]

    def generate(rng, n):
        return pack(*rng.normal(size=(2, n)))

    def compute_products(*data):
        x, y = map(np.asarray, unpack(*data))
        return x * y

    # Too few calls for a pass, and enough to refute.
    assert get_verdict(lambda *data: compute_products(*data).sum(), generate, max_calls=90) == "inconclusive"
    assert get_verdict(lambda *data: compute_products(*data)[0], generate, max_calls=90) == "fail"


def test_second_sample_is_reordered():
    def generate(rng, n):
        return rng.normal(size=2 * n), rng.normal(size=n)

    assert get_verdict(lambda x, y: x.mean() - y[0], generate) == "fail"


def test_iid_model():
    assert get_verdict(np.median, tc.iid("poisson", mu=2), n=(2, 20)) == "pass"
    assert get_verdict(lambda x: x[0], tc.iid("norm"), n=2) == "fail"


def test_estimate_that_is_zero_up_to_rounding_passes():
    assert get_verdict(lambda x: (np.mean(x - x.mean()), x.std()), tc.iid("norm")) == "pass"


def test_estimator_that_requires_sorted_rows_fails():
    def require_sorted(x):
        assert np.all(np.diff(x) >= 0)
        return x.mean()

    assert get_verdict(require_sorted, lambda rng, n: np.sort(rng.normal(size=n))) == "fail"


def bootstrap_se(x, rng):
    return rng.choice(x, (20, len(x))).mean(axis=1).std()


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (lambda x, rng: tc.Estimate(x.mean(), se=bootstrap_se(x, rng)), "pass"),
        (lambda x: x.mean() + np.random.normal(), "pass"),
        (lambda x, rng: tc.Estimate(x[1:].mean(), se=bootstrap_se(x, rng)), "fail"),
        (lambda x, rng: x[0] + rng.normal(scale=0.2), "fail"),
        (lambda x: bootstrap_se(x, np.random.default_rng(0)), "fail"),
    ],
)
def test_random_estimator(estimator, expected):
    assert get_verdict(estimator, tc.iid("norm")) == expected


def test_ties():
    def generate(rng, n):
        return rng.integers(3, size=n), rng.normal(size=n)

    assert get_verdict(lambda x, y, rng: rng.choice(y[x == x.max()]), generate) == "pass"
    result = run_audit(lambda x, y: y[x.argmax()], generate)[CLAIM]
    assert result.verdict == "fail"
    assert "ties" in result.hints[0]


def test_data_without_rows_is_not_applicable():
    assert get_verdict(lambda total: total, lambda rng, n: rng.normal()) == "not-applicable"


def test_posterior_sampler():
    def sample_posterior(x, rng):
        return rng.normal(x.sum() / (len(x) + 1), (len(x) + 1) ** -0.5, 100)

    model = tc.model(lambda rng, n, mu: rng.normal(mu, size=n), mu=stats.norm())
    assert get_verdict(sample_posterior, model, returns="draws", max_calls=450) == "inconclusive"
    assert get_verdict(lambda x, rng: sample_posterior(x[:4], rng), model, returns="draws", max_calls=450) == "fail"
