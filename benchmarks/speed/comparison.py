"""One simulation study, written twice: three estimators on data with t errors, in four scenarios.

python -m benchmarks.speed.comparison (loop | study) (location | matrix | formula) REPLICATIONS WORKERS
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

SIZES, DEGREES = [30, 100], [3, 30]


def generate(rng, n, df):
    return rng.standard_t(df, n)


def mean(x):
    return x.mean(), x.std(ddof=1) / np.sqrt(len(x))


def trimmed(x):
    x, cut = np.sort(x), len(x) // 5
    winsorised = x.clip(x[cut], x[-cut - 1])
    return x[cut:-cut].mean(), winsorised.std(ddof=1) / (0.6 * np.sqrt(len(x)))


def huber(x):
    centre = np.median(x)
    limit = 2 * np.median(np.abs(x - centre))
    for _ in range(3):
        centre += (x - centre).clip(-limit, limit).mean()
    residuals = x - centre
    return centre, np.sqrt((residuals.clip(-limit, limit) ** 2).sum()) / (np.abs(residuals) < limit).sum()


def regression(rng, n, df):
    """The columns are y, a constant and three covariates. The last has no effect."""
    x = rng.normal(size=(n, 3))
    return np.column_stack([x[:, 0] + x[:, 1] + rng.standard_t(df, n), np.ones(n), x])


def least_squares(data, leverage_power):
    """The last coefficient, with its HC0, HC2 or HC3 standard error."""
    y, x = data[:, 0], data[:, 1:]
    q, r = np.linalg.qr(x)
    coefficients, weights = np.linalg.solve(r, q.T @ y), np.linalg.solve(r, q.T)[-1]
    squares = (y - x @ coefficients) ** 2 / (1 - (q**2).sum(axis=1)) ** leverage_power
    return coefficients[-1], np.sqrt(weights**2 @ squares)


def frame(rng, n, df):
    return pd.DataFrame(regression(rng, n, df), columns=["y", "one", "a", "b", "c"])


def by_formula(data, kind, **options):
    import statsmodels.formula.api as smf

    fit = getattr(smf, kind)("y ~ a * b + c", data).fit(**options)
    return fit.params["c"], fit.bse["c"]


DESIGNS = {
    "location": (generate, {"mean": mean, "trimmed": trimmed, "huber": huber}),
    "matrix": (regression, {f"HC{k}": partial(least_squares, leverage_power=max(k - 1, 0)) for k in (0, 2, 3)}),
    "formula": (
        frame,
        {
            "ols": partial(by_formula, kind="ols"),
            "HC3": partial(by_formula, kind="ols", cov_type="HC3"),
            "huber": partial(by_formula, kind="rlm"),
        },
    ),
}


def _scenario(design, replications, n, df):
    (draw, methods), rng, rows = DESIGNS[design], np.random.default_rng([n, df]), []
    for _ in range(replications):
        x = draw(rng, n, df)
        for name, method in methods.items():
            rows.append((n, df, name, *method(x)))
    return pd.DataFrame(rows, columns=["n", "df", "method", "estimate", "se"])


def _performance(fits):
    errors, root = fits["estimate"], np.sqrt(len(fits))
    sd, model_se, coverage = errors.std(), np.sqrt((fits["se"] ** 2).mean()), (errors.abs() <= 1.96 * fits["se"]).mean()
    measures = {
        "bias": (errors.mean(), sd / root),
        "empirical-se": (sd, sd / np.sqrt(2 * (len(fits) - 1))),
        "mse": ((errors**2).mean(), (errors**2).std() / root),
        "model-se": (model_se, (fits["se"] ** 2).std() / (2 * model_se * root)),
        "coverage": (coverage, np.sqrt(coverage * (1 - coverage)) / root),
    }
    return pd.Series({name: f"{value:.4g} ({error:.2g})" for name, (value, error) in measures.items()})


def loop(design, replications, workers):
    work, scenarios = partial(_scenario, design, replications), list(zip(*product(SIZES, DEGREES), strict=True))
    if workers > 1:
        with ProcessPoolExecutor(workers) as pool:
            fits = pd.concat(pool.map(work, *scenarios))
    else:
        fits = pd.concat(map(work, *scenarios, strict=False))
    return fits.groupby(["n", "df", "method"]).apply(_performance).stack().unstack("method")


def study(design, replications, workers):
    import theory_checks as tc

    draw, methods = DESIGNS[design]
    grid = {"model": tc.model(draw, df=DEGREES), "n": SIZES, "target": 0.0, "replications": replications}
    report = tc.study(methods, returns="estimate-se", workers=workers, **grid)
    return report.table(["n", "df"], ["bias", "empirical-se", "mse", "model-se", "coverage"])


if __name__ == "__main__":
    way, design, replications, workers = sys.argv[1:]
    print({"loop": loop, "study": study}[way](design, int(replications), int(workers)))
