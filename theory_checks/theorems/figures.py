"""The five textbook figures, simulated on the bundled estimators, each with its exact curve."""

import numpy as np
from scipy import stats

import theory_estimators as library
from theory_checks.arrays import Array
from theory_checks.claims.figures import build_histogram, build_normal_curve, round_values
from theory_checks.simulation.streams import compute_stable_hash
from theory_checks.theorems.catalogue.bias import c4
from theory_reports.document import Figure, Series

_P = 0.4


def textbook_figures(seed: int) -> list[Figure]:
    rng = np.random.Generator(np.random.SFC64(compute_stable_hash(seed, "figures")))
    return [draw(rng) for draw in (_running_means, _bernoulli_spread, _ml_variance, _chance_of_error, _bernoulli_limit)]


def _beside(label: str, x: Array, simulated: Array, exact: Array, panel: str = "") -> list[Series]:
    return [
        Series(label=label, mark="line", x=round_values(x), y=round_values(simulated), panel=panel),
        Series(
            label=label, mark="exact", x=round_values(x), y=round_values(np.broadcast_to(exact, x.shape)), panel=panel
        ),
    ]


def _running_means(rng: np.random.Generator) -> Figure:
    x = library.Normal().sample(rng, (1.7, 2), (50_000, 12))
    counts = np.unique(np.geomspace(10, len(x), 80).astype(int))
    estimators = {
        "x̄": (library.sample_mean, 1.7),
        "S²": (library.sample_variance, 2),
        "S": (library.sample_sd, c4(12) * 2**0.5),
    }
    series = [
        y
        for name, (f, mean) in estimators.items()
        for y in _beside(name, counts, f(x).cumsum()[counts - 1] / counts, np.array(mean))
    ]
    return Figure(
        id="running-means",
        title="Running means of x̄, S² and S",
        caption="Normal data with μ = 1.7, σ² = 2 and n = 12. x̄ and S² settle on μ and σ², but S settles on "
        f"c₄σ = {c4(12) * 2**0.5:.5f}, below σ = {2**0.5:.5f}.",
        x_label="replications",
        y_label="mean so far",
        log_x=True,
        series=series,
    )


def _bernoulli_histogram(rng: np.random.Generator, n: int) -> Series:
    family = library.Bernoulli()
    estimates = family.mle(family.sample(rng, [_P], (10_000, n))).value[:, 0]
    reach = 4 * np.sqrt(n * _P * (1 - _P))
    counts = np.arange(max(int(n * _P - reach), 0), int(n * _P + reach) + 2)
    return build_histogram(estimates, (counts - 0.5) / n, "p̂", f"n = {n}")


def _bernoulli_spread(rng: np.random.Generator) -> Figure:
    series = []
    for n in (20, 100, 200):
        bars = _bernoulli_histogram(rng, n)
        exact = n * stats.binom.pmf(np.round(n * np.array(bars.x)), n, _P)
        series += [bars, bars.model_copy(update={"mark": "exact", "y": round_values(exact)})]
    caption = "10,000 replications at p = 0.4, under the exact binomial law. The spread is √(p(1 − p)/n)."
    return Figure(
        id="bernoulli-mle",
        title="The Bernoulli MLE concentrates",
        caption=caption,
        x_label="p̂",
        y_label="density",
        series=series,
    )


def _ml_variance(rng: np.random.Generator) -> Figure:
    sizes = np.arange(1, 100, 2)
    means = np.array([library.ml_variance(library.Normal().sample(rng, (1, 2), (1000, int(n)))).mean() for n in sizes])
    return Figure(
        id="ml-variance",
        title="The bias of σ̂² vanishes",
        caption="Normal data with μ = 1 and σ² = 2; 1,000 replications at each n. The exact mean is 2(n − 1)/n.",
        x_label="n",
        y_label="mean of σ̂²",
        series=_beside("σ̂²", sizes, means, 2 * (sizes - 1) / sizes),
    )


def _chance_of_error(rng: np.random.Generator) -> Figure:
    sizes = np.arange(1, 992, 10)
    x = library.Normal().sample(rng, (1, 2), (1000, sizes[-1]))
    errors = np.abs([library.sample_mean(x[:, :n]) - 1 for n in sizes])
    curves = [
        (f"ε = {e}", (errors >= e).mean(axis=1), 2 * stats.norm.cdf(-e * np.sqrt(sizes / 2))) for e in (0.15, 0.1, 0.05)
    ]
    return Figure(
        id="consistency",
        title="The sample mean is consistent",
        caption="Normal data with μ = 1 and σ² = 2; 1,000 growing samples. The exact chance is 2Φ(−ε√n/σ).",
        x_label="n",
        y_label="P(|x̄ − μ| ≥ ε)",
        series=[y for label, simulated, exact in curves for y in _beside(label, sizes, simulated, exact)],
    )


def _bernoulli_limit(rng: np.random.Generator) -> Figure:
    series = []
    for n in (10, 50, 100):
        sd = float(library.Bernoulli().expected_information([_P], n)[0, 0] ** -0.5)
        series += [_bernoulli_histogram(rng, n), build_normal_curve(_P, sd, "p̂", f"n = {n}")]
    caption = "10,000 replications at p = 0.4, under the limit N(p, 1/J)."
    return Figure(
        id="bernoulli-limit",
        title="The Bernoulli MLE and its normal limit",
        caption=caption,
        x_label="p̂",
        y_label="density",
        series=series,
    )
