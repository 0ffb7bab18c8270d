"""tc.FittedModel and tc.ResampledModel."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import theory_checks as tc

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")

RNG = np.random.default_rng(0)
ROW_COUNT = 4000
X = sm.add_constant(RNG.uniform(-1, 1, ROW_COUNT))
WEIGHTS = RNG.integers(1, 6, ROW_COUNT)
OFFSET = RNG.uniform(0, 1, ROW_COUNT)
MEAN = np.exp(X @ [0.5, 0.8])
POSITIVE = RNG.gamma(3, MEAN / 3)
COUNTS = RNG.negative_binomial(2, 2 / (2 + MEAN * WEIGHTS))
SUCCESSES = RNG.binomial(WEIGHTS, MEAN / (1 + MEAN))
BINARY = RNG.binomial(1, MEAN / (1 + MEAN))
FAMILIES = sm.families
LOG = FAMILIES.links.Log()


def bind_fit(model_class, **options):
    return lambda y, X: model_class(y, X, **options).fit(**{} if model_class in (sm.OLS, sm.WLS) else {"disp": 0})


FITS = {
    "ols": (POSITIVE, bind_fit(sm.OLS)),
    "wls": (POSITIVE, bind_fit(sm.WLS, weights=WEIGHTS)),
    "logit": (BINARY, bind_fit(sm.Logit, offset=OFFSET)),
    "probit": (BINARY, bind_fit(sm.Probit, offset=OFFSET)),
    "poisson": (COUNTS, bind_fit(sm.Poisson, exposure=WEIGHTS, offset=OFFSET)),
    "nb2": (COUNTS, bind_fit(sm.NegativeBinomial, exposure=WEIGHTS)),
    "nb1": (COUNTS, bind_fit(sm.NegativeBinomial, loglike_method="nb1", offset=OFFSET)),
    "geometric": (COUNTS, bind_fit(sm.NegativeBinomial, loglike_method="geometric")),
    "nbp": (COUNTS, bind_fit(sm.NegativeBinomialP, p=1, exposure=WEIGHTS)),
    "gaussian": (POSITIVE, bind_fit(sm.GLM, var_weights=WEIGHTS, offset=OFFSET)),
    "gamma": (POSITIVE, bind_fit(sm.GLM, family=FAMILIES.Gamma(LOG), var_weights=WEIGHTS)),
    "inverse gaussian": (POSITIVE, bind_fit(sm.GLM, family=FAMILIES.InverseGaussian(LOG), var_weights=WEIGHTS)),
    "rates": (COUNTS / WEIGHTS, bind_fit(sm.GLM, family=FAMILIES.Poisson(), var_weights=WEIGHTS)),
    "glm nb": (COUNTS, bind_fit(sm.GLM, family=FAMILIES.NegativeBinomial(alpha=0.5), exposure=WEIGHTS)),
    "proportions": (SUCCESSES / WEIGHTS, bind_fit(sm.GLM, family=FAMILIES.Binomial(), var_weights=WEIGHTS)),
    "trials": (np.column_stack([SUCCESSES, WEIGHTS - SUCCESSES]), bind_fit(sm.GLM, family=FAMILIES.Binomial())),
}


def draw_sample(model, n=None):
    return model.sample(np.random.default_rng(1), n or model.size, {})


@pytest.mark.parametrize("name", FITS)
def test_refit_recovers_the_parameters_and_the_dispersion(name):
    response, fit = FITS[name]
    result = fit(response, X)
    refit = fit(*draw_sample(tc.FittedModel(result)))
    assert np.all(np.abs(refit.params - result.params) < 4 * refit.bse)
    assert refit.scale == pytest.approx(result.scale, rel=0.15)
    if hasattr(refit, "pearson_chi2"):
        assert refit.pearson_chi2 / ROW_COUNT == pytest.approx(result.scale, rel=0.15)


@pytest.fixture(scope="module")
def formula_fit():
    frame = pd.DataFrame({"y": POSITIVE, "x": X[:, 1], "group": np.where(BINARY, "a", "b")}).head(13)
    frame.loc[3, "x"] = np.nan
    return smf.ols("np.log(y) ~ x + group", frame).fit()


def test_audit_needs_no_n_or_target(formula_fit):
    estimators = {
        "t": lambda y, X: sm.OLS(y.values, X.values).fit(),
        "hc0": lambda y, X: sm.OLS(y, X).fit("pinv", "HC0"),
    }
    report = tc.audit(estimators, model=tc.FittedModel(formula_fit), claims=["coverage"], margin=0.04, workers=0)
    assert [result.verdict for result in report.results] == ["pass", "fail"]
    assert report.results[1].counterexample.n == 12


def test_study_with_one_named_parameter(formula_fit):
    methods = {"lstsq": lambda y, X: np.linalg.lstsq(X, y)[0]}
    report = tc.study(methods, model=tc.FittedModel(formula_fit), target="x", replications=200, workers=0)
    rows = report.replications()
    assert set(rows["truth"]) == {formula_fit.params["x"]}
    assert rows["estimate"].std() == pytest.approx(formula_fit.bse["x"], rel=0.2)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: sm.OLS(POSITIVE, X), "not the result"),
        (lambda: sm.RLM(POSITIVE, X).fit(), r"(?s)RLM.*tc\.model\(generate\)"),
        (lambda: sm.OLS(POSITIVE, X).fit_regularized(alpha=0.1), "regularized"),
        (lambda: sm.OLS(POSITIVE, X).fit(cov_type="cluster", cov_kwds={"groups": WEIGHTS}), "independent rows"),
        (lambda: sm.OLS(POSITIVE, X[:, [0, 1, 1]]).fit(), "collinear"),
        (lambda: sm.Logit(BINARY, X).fit(maxiter=1, disp=0), "converge"),
        (lambda: sm.GLM(COUNTS, X, FAMILIES.Poisson()).fit(scale="X2"), "quasi"),
        (lambda: sm.GLM(COUNTS, X, FAMILIES.Poisson(), freq_weights=WEIGHTS).fit(), "freq_weights"),
        (lambda: sm.GLM(SUCCESSES / WEIGHTS, X, FAMILIES.Binomial()).fit(), "fractional"),
        (lambda: sm.GLM(POSITIVE, X, FAMILIES.Tweedie(var_power=1.5)).fit(), "Tweedie"),
    ],
)
def test_unsupported_fit_is_refused(fit, message):
    with pytest.raises(tc.UsageError, match=message):
        tc.FittedModel(fit())


def test_fitted_model_has_one_size(formula_fit):
    model = tc.FittedModel(formula_fit)
    with pytest.raises(tc.UsageError, match="design of 12 rows"):
        tc.audit(np.mean, model=model, n=50)
    with pytest.raises(tc.UsageError, match="needs n to grow"):
        tc.audit(np.mean, model=model, claims=["consistent"])


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
def test_drawn_clusters_are_whole_and_distinct(frame_class):
    data = frame_class({"id": list("abbcbcc") * 2, "y": [1, 2, 2, 3, 2, 3, 3] * 2})
    [sample] = draw_sample(tc.ResampledModel(data, cluster="id"), 10)
    assert type(sample) is frame_class
    for number in range(10):
        values = np.asarray(sample["y"])[np.asarray(sample["id"]) == number].tolist()
        assert values in ([1] * 2, [2] * 6, [3] * 6)


def test_tuple_keeps_its_rows_together():
    y, design, numbers = draw_sample(tc.ResampledModel((X[:, 1], X), cluster=WEIGHTS))
    assert np.array_equal(y, design[:, 1])
    assert set(numbers) == set(range(5))


def test_resampled_audit_finds_ignored_clusters():
    data = np.column_stack([np.repeat(POSITIVE[:40], 5), np.repeat(np.arange(40), 5)])

    def estimate_mean(rows):
        return tc.Estimate(rows[:, 0].mean(), se=rows[:, 0].std(ddof=1) / np.sqrt(len(rows)))

    options = {"target": data[:, 0].mean(), "claims": ["coverage"], "workers": 0}
    assert tc.audit(estimate_mean, model=tc.ResampledModel(data), **options).ok
    assert tc.audit(estimate_mean, model=tc.ResampledModel(data, cluster=1), **options)["coverage"].verdict == "fail"


@pytest.mark.parametrize(
    ("data", "cluster", "message"),
    [
        ("data.csv", None, "must be an array"),
        ((X, X[1:]), None, "same number of rows"),
        (pd.DataFrame({"firm": [1, 2]}), "frim", "firm"),
        (pd.DataFrame({"firm": [1, 2, None]}), "firm", "missing in 1"),
        (X, 0, "2 or more clusters"),
        (X, [1, 2], "4,000 labels"),
    ],
)
def test_invalid_data_are_refused(data, cluster, message):
    with pytest.raises(tc.UsageError, match=message):
        tc.ResampledModel(data, cluster)
