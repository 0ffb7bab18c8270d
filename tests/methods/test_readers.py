"""Each library's results, against what the library itself prints or predicts."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import theory_checks as tc
from theory_checks.methods.columns import AmbiguousOutputError
from theory_checks.methods.outputs import read_output
from theory_checks.methods.r.values import RModel

COLUMNS = ["estimate", "se", "low", "high", "pvalue"]
Z90 = stats.norm.ppf(0.95)


def assert_is_wald(table, estimate, se, distribution=stats.norm):
    estimate, se, q = np.ravel(estimate), np.ravel(se), distribution.ppf(0.95)
    expected = [estimate, se, estimate - q * se, estimate + q * se, 2 * distribution.sf(abs(estimate / se))]
    assert_allclose(table[COLUMNS].T, expected, rtol=1e-6)


def test_no_library_is_imported():
    libraries = {"arch", "lifelines", "linearmodels", "sklearn", "statsmodels"}
    code = f"import sys, theory_checks.methods.outputs; assert not {libraries} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


class TestStatsmodels:
    def test_fitted_model_is_read(self, read, data):
        for fit in smf.ols("y ~ x", data).fit(), sm.OLS(data.y.values, sm.add_constant(data.x.values)).fit():
            assert_is_wald(table := read(fit), fit.params, fit.bse, stats.t(118))
            assert list(table.index) == fit.model.exog_names
        limits = smf.ols("y ~ x", data).fit().conf_int(alpha=0.1)
        assert_allclose(read(limits, returns="interval"), table[["low", "high"]])

    @pytest.mark.parametrize("convert", [lambda x: x, np.asarray])
    def test_several_equations(self, read, data, convert):
        fit = sm.MNLogit(convert(data.choice), convert(sm.add_constant(data[["x", "z"]]))).fit(disp=False)
        assert_is_wald(read(fit), fit.params, fit.bse)

    def test_a_mixed_models_variance_has_the_scale_of_its_summary(self, read, data):
        fit = smf.mixedlm("y ~ x", data, groups=data.group).fit()
        table, printed = read(fit), fit.summary().tables[1]
        assert list(table.index) == list(printed.index) == ["Intercept", "x", "Group Var"]
        assert_allclose(table.estimate, printed["Coef."].astype(float), atol=1e-3)
        assert_is_wald(table, table.estimate, table.se)
        assert read(fit).equals(table)

    def test_a_contrast_and_a_marginal_effect(self, read, data):
        contrast = smf.ols("y ~ x + z", data).fit().t_test("x - z = 0")
        assert_is_wald(read(contrast), contrast.effect, contrast.sd, stats.t(117))
        effects = smf.poisson("choice ~ x + z", data).fit(disp=False).get_margeff()
        assert_is_wald(read(effects), effects.margeff, effects.margeff_se)

    def test_a_test_gives_its_p_value_alone(self, read, data):
        from statsmodels.stats.nonparametric import rank_compare_2indep

        for test in smf.ols("y ~ x", data).fit().f_test("x = 2"), rank_compare_2indep(data.x - 3, data.z):
            assert read(test).to_dict("list") == {"pvalue": [test.pvalue]}

    def test_a_penalised_fit_has_only_an_estimate(self, read, data):
        assert list(read(smf.ols("y ~ x", data).fit_regularized(alpha=0.1))) == ["estimate"]


class TestScipy:
    def test_a_t_test_estimates_the_difference(self, read, data):
        test = stats.ttest_ind(data.x - 3, data.z)
        se = np.hypot(stats.sem(data.x), stats.sem(data.z))
        assert_is_wald(read(test), data.x.mean() - 3 - data.z.mean(), se, stats.t(238))

    def test_a_correlation(self, read, data):
        test, r = stats.pearsonr(data.x, data.y), data.x.corr(data.y)
        low, high = np.tanh(np.arctanh(r) + np.array([-Z90, Z90]) / np.sqrt(117))
        assert read(test).loc[0].tolist() == pytest.approx([r, low, high, test.pvalue])
        assert read(stats.spearmanr(data.x, data.y)).estimate[0] == pytest.approx(data.x.rank().corr(data.y.rank()))

    def test_counts(self, read):
        limits = stats.beta.ppf([0.05, 0.95], [3, 4], [8, 7])
        assert_allclose(read(stats.binomtest(3, 10)).loc[0], [0.3, *limits, 2 * stats.binom.cdf(3, 10, 0.5)])
        assert read(stats.contingency.relative_risk(4, 10, 2, 10)).estimate[0] == 2
        assert read(stats.contingency.odds_ratio([[4, 2], [1, 3]], kind="sample")).estimate[0] == 6

    def test_the_bootstrap(self, read, data):
        result = stats.bootstrap((data.x,), np.mean, n_resamples=99, confidence_level=0.9, rng=0)
        low, high = result.confidence_interval
        assert read(result).loc[0].to_dict() == {"low": low, "high": high, "se": result.standard_error}

    @pytest.mark.parametrize("method", ["percentile", "basic", "BCa"])
    def test_bootstrap_interval_at_another_level_is_refused(self, read, data, method):
        result = stats.bootstrap((data.x,), np.mean, n_resamples=99, method=method, rng=0)
        with pytest.raises(AmbiguousOutputError, match=r"level 0\.95 .* level is 0\.9"):
            read(result)
        assert read(result, ["se"]).se[0] == result.standard_error

    def test_linregress_interval_at_zero_correlation(self, read):
        fit = stats.linregress([0, 1, 2, 3], [1, 0, 0, 1])
        assert read(fit).high["slope"] == pytest.approx(stats.t.ppf(0.95, 2) * fit.stderr)

    def test_theilslopes_interval(self, read, data):
        fit = stats.theilslopes(data.y, data.x, alpha=0.9)
        assert read(fit).loc["slope"].tolist() == [fit.slope, fit.low_slope, fit.high_slope]
        with pytest.raises(AmbiguousOutputError, match="alpha"):
            read(stats.theilslopes(data.y, data.x))

    @pytest.mark.parametrize("correlate", [stats.spearmanrho, stats.chatterjeexi, stats.kendalltau])
    def test_correlation_statistic_is_the_estimate(self, read, data, correlate):
        result = correlate(data.x, data.y)
        assert read(result).loc[0].to_dict() == {"estimate": result.statistic, "pvalue": result.pvalue}
        assert list(read(stats.jarque_bera(data.x))) == ["pvalue"]

    def test_dunnett_estimates_the_difference(self, read, data):
        result = stats.dunnett(data.x, control=data.z, rng=0)
        assert read(result).estimate[0] == pytest.approx(data.x.mean() - data.z.mean())

    def test_linear_fit_is_read(self, read, data):
        table, fit = read(stats.linregress(data.x, data.y)), smf.ols("y ~ x", data).fit()
        assert_allclose(table.loc[["intercept", "slope"], ["estimate", "se"]].T, [fit.params, fit.bse])
        assert_allclose(table.loc[["intercept", "slope"], ["low", "high"]], fit.conf_int(alpha=0.1))
        assert_allclose(read(stats.linregress(data.x, data.y), ["pvalue"]), fit.pvalues["x"])

    def test_a_statistic_is_no_estimate(self, read, data):
        for test in stats.mannwhitneyu(data.x, data.y), stats.shapiro(data.x), stats.chi2_contingency([[4, 2], [1, 3]]):
            assert read(test).to_dict("list") == {"pvalue": [test.pvalue]}

    def test_fitted_model_is_read(self, read, data):
        fit = stats.fit(stats.norm, data.z, {"loc": (0, 0), "scale": (1, 1)})
        assert read(fit).estimate.to_dict() == {"loc": 0, "scale": 1}

    def test_the_exact_binomial_interval_covers(self):
        design = {"model": tc.iid("bernoulli", p=0.3), "target": "p", "n": 8, "claims": ["coverage"], "workers": 0}
        assert tc.audit(lambda x: stats.binomtest(int(x.sum()), len(x)), **design, tolerance=0.1).ok


class TestScikitLearn:
    @pytest.mark.parametrize("model", [LinearRegression(), LinearRegression(fit_intercept=False), PLSRegression(1)])
    @pytest.mark.parametrize("outputs", [["y"], ["y", "time"]])
    def test_the_coefficients_give_the_predictions(self, read, data, model, outputs):
        features = data[["x", "z"]].to_numpy()
        values = read(model.fit(features, data[outputs])).estimate.to_numpy()
        intercepts, slopes = values[: len(outputs)], values[len(outputs) :].reshape(-1, 2)
        assert_allclose((intercepts + features @ slopes.T).ravel(), model.predict(features).ravel())

    def test_a_features_name_is_not_confused_with_a_position(self, data):
        fit = LinearRegression().fit(data[["x", "z"]].set_axis(["x2", "x3"], axis=1), data.y)
        names = read_output(fit, "estimate", 0.95, ["estimate"]).names
        assert names["x2"] == 1 and "x1" not in names

    @pytest.mark.parametrize("feature_count", [1, 3])
    def test_response_column_before_features_is_refused(self, feature_count):
        model = tc.model(lambda rng, n: (rng.normal(size=(n, 1)), rng.normal(size=(n, feature_count))))
        with pytest.raises(tc.UsageError, match="either could be X"):
            tc.audit(LinearRegression(), model=model, target=[0] * feature_count, claims=["unbiased"], workers=0)

    def test_response_before_features_with_weights(self):
        def generate(rng, n):
            features = rng.normal(size=(n, 1))
            return 4 * features[:, 0], features, np.ones(n)

        design = {"model": tc.model(generate), "target": 4, "n": 9, "replications": 2, "workers": 0}
        assert_allclose(tc.study({"ols": LinearRegression()}, **design).replications()["estimate"], 4)

    def test_pipeline_coefficients_are_not_read_as_raw_feature_coefficients(self):
        model = tc.model(lambda rng, n: (rng.normal(5, 10, (n, 1)), rng.normal(size=n)))
        design = {"model": model, "target": lambda: {"x1": 0}, "n": 30, "claims": ["unbiased"], "workers": 0}
        with pytest.raises(tc.UsageError, match="transformed features"):
            tc.audit(make_pipeline(StandardScaler(), LinearRegression()), **design)


class TestLinearmodels:
    def test_an_instrumental_variable_fit_and_its_test(self, read, data):
        from linearmodels import IV2SLS

        fit = IV2SLS.from_formula("y ~ 1 + [x ~ z]", data).fit(debiased=True)
        assert_is_wald(table := read(fit), fit.params, fit.std_errors, stats.t(118))
        assert list(table.index) == ["Intercept", "x"]
        assert read(fit.wu_hausman()).to_dict("list") == {"pvalue": [fit.wu_hausman().pval]}

    def test_a_panel_and_a_system(self, read, data):
        from linearmodels import SUR, PanelOLS

        panel = data.set_index([data.group, data.index // 12])
        fit = PanelOLS(panel.y, panel[["x", "z"]], entity_effects=True).fit()
        assert_is_wald(read(fit), fit.params, fit.std_errors, stats.t(106))
        fit = SUR.from_formula({"a": "y ~ 1 + x", "b": "time ~ 1 + z"}, data).fit()
        assert_is_wald(read(fit), fit.params, fit.std_errors)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:lifelines")
class TestLifelines:
    @pytest.mark.parametrize("expected", [COLUMNS, ["low", "high"]])
    @pytest.mark.parametrize(
        ("kind", "name"), [("CoxPHFitter", "z"), ("WeibullAFTFitter", ("lambda_", "z")), ("WeibullFitter", "rho_")]
    )
    def test_the_se_gives_the_fitters_own_interval(self, read, data, kind, name, expected):
        import lifelines

        given = (data.time, data.died) if kind == "WeibullFitter" else (data[["time", "died", "z"]], "time", "died")
        fit = getattr(lifelines, kind)(alpha=0.1).fit(*given)
        ours, theirs = read(fit, expected).loc[str(name)], fit.summary.loc[name]
        assert_allclose(ours.estimate + Z90 * ours.se * np.array([-1, 1]), theirs[["coef lower 90%", "coef upper 90%"]])
        assert ours.get("pvalue") == (theirs["p"] if "pvalue" in expected else None)

    def test_a_test_is_read_and_a_curve_is_refused(self, read, data):
        from lifelines import KaplanMeierFitter, statistics

        test = statistics.logrank_test(data.time[:60], data.time[60:])
        assert read(test).to_dict("list") == {"pvalue": [test.p_value]}
        with pytest.raises(AmbiguousOutputError, match=r"tc\.Estimate"):
            read(KaplanMeierFitter().fit(data.time))


class TestArch:
    def test_a_volatility_model(self, read, data):
        from arch import arch_model

        fit = arch_model(data.y, vol="ARCH", rescale=False).fit(disp=False)
        assert_is_wald(table := read(fit), fit.params, fit.std_err)
        assert list(table.index) == ["mu", "omega", "alpha[1]"]
        with pytest.raises(AmbiguousOutputError, match="rescale=False"):
            read(arch_model(data.y / 1000, vol="ARCH", rescale=True).fit(disp=False))

    def test_unit_roots_and_cointegration(self, read, data):
        from arch.unitroot import ADF, cointegration

        walk = data[["z"]].cumsum()
        assert read(ADF(walk)).to_dict("list") == {"pvalue": [ADF(walk).pvalue]}
        fit = cointegration.DynamicOLS(walk.z + data.x, walk, lags=1, leads=1).fit()
        expected = pd.DataFrame({"estimate": fit.params, "se": fit.std_errors, "pvalue": fit.pvalues.to_numpy()})
        assert read(fit).equals(expected)


def test_an_r_models_infinite_standard_error_gives_no_interval():
    model = RModel(["a", "b"], np.array([1.0, 2.0]), np.array([1.0, np.inf]), np.inf)
    assert_allclose(
        read_output(model, "estimate", 0.95, {"low", "high"}).columns["high"], [2.959964, np.nan], rtol=1e-6
    )
