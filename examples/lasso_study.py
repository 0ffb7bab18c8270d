"""How well does the lasso select variables, and does least squares on its selection give a valid interval?

The study is run, extended from its cache, and then confirmed by a plain loop.
"""

import tempfile

import numpy as np
from scipy import special
from sklearn.linear_model import Lasso

import theory_checks as tc

SCENARIOS = [
    {"scenario": "sparse", "n": 100, "beta": np.array([1, 1.5, 0, 0, 2, 0, 0, 0])},
    {"scenario": "dense", "n": 40, "beta": np.array([1, *[0.3] * 7])},
]
CORRELATION_FACTOR = np.linalg.cholesky(0.7 ** np.abs(np.subtract.outer(range(8), range(8))))


def generate_regression(rng, n, beta):
    x = rng.normal(size=(n, len(beta))) @ CORRELATION_FACTOR.T
    return x, x @ beta + rng.normal(size=n)


def fit_least_squares(x, y, is_selected=True):
    """Return the first coefficient with its 95% interval, and which variables were used."""
    is_selected = (np.arange(x.shape[1]) == 0) | is_selected
    inverse = np.linalg.inv(x[:, is_selected].T @ x[:, is_selected])
    coefficients = np.zeros(x.shape[1])
    coefficients[is_selected] = inverse @ x[:, is_selected].T @ y
    variance = np.sum((y - x @ coefficients) ** 2) / (len(y) - is_selected.sum())
    estimate = coefficients[0]
    radius = special.stdtrit(len(y) - is_selected.sum(), 0.975) * np.sqrt(variance * inverse[0, 0])
    return {"estimate": estimate, "low": estimate - radius, "high": estimate + radius, "support": is_selected}


def fit_after_lasso(x, y, penalty):
    lasso = Lasso(alpha=penalty, fit_intercept=False).fit(x, y)
    return fit_least_squares(x, y, lasso.coef_ != 0)


def compute_selection_rate(output, beta):
    return np.mean(output["support"] == (beta != 0))


def run_study(methods, cache):
    return tc.study(
        methods,
        model=tc.model(generate_regression),
        scenarios=SCENARIOS,
        target=lambda beta: beta[0],
        method_parameters={"penalty": [0.1, 1]},
        measures={"selection-rate": compute_selection_rate, "milliseconds": lambda duration: 1000 * duration},
        claims={"coverage": {"scenario": "dense"}},
        replications=300,
        cache=cache,
    )


with tempfile.TemporaryDirectory() as cache:
    run_study({"post-lasso": fit_after_lasso}, cache)
    report = run_study({"post-lasso": fit_after_lasso, "least squares": fit_least_squares}, cache)
print(report.document.resumed)
print(report.table(measures=["bias", "coverage", "selection-rate", "milliseconds"]).to_string())

# The wildest estimate can be repeated from its sample.
fits = report.replications()
cell = fits.query("method == 'post-lasso' and scenario == 'dense' and penalty == 1")
wildest = cell.loc[cell.estimate.idxmax()]
sample = report.get_sample(replication=wildest.replication, scenario="dense")
assert np.isclose(fit_after_lasso(*sample, penalty=1)["estimate"], wildest.estimate)
print(tc.summarize(fits, where={"penalty": 1}).table(measures="selection-rate").to_string())

# A plain loop on other samples gives the same means, within four Monte Carlo errors.
rng = np.random.default_rng(1)
beta = SCENARIOS[1]["beta"]
outputs = [fit_after_lasso(*generate_regression(rng, 40, beta), penalty=1) for _ in range(300)]
loop = {
    "estimate": [x["estimate"] for x in outputs],
    "selection-rate": [compute_selection_rate(x, beta) for x in outputs],
}
for name, values in loop.items():
    print(f"mean {name}: {cell[name].mean():.3f} in the study, and {np.mean(values):.3f} in a loop")
    assert abs(cell[name].mean() - np.mean(values)) < 4 * np.sqrt(2) * cell[name].sem()
