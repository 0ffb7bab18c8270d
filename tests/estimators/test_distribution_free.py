import statistics
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import theory_estimators as te

ORACLES = {
    te.sample_mean: statistics.mean,
    te.sample_variance: statistics.variance,
    te.sample_sd: statistics.stdev,
    te.ml_variance: statistics.pvariance,
    te.mean_standard_error: lambda x: statistics.stdev(x) / len(x) ** 0.5,
}
each_estimator = pytest.mark.parametrize("estimator", ORACLES)


@each_estimator
@pytest.mark.parametrize("n", [2, 300])
@pytest.mark.parametrize(("mean", "sd"), [(1, 1), (1e8, 1), (-100, 1e-6), (1e14, 1e6)])
def test_agrees_with_exact_arithmetic(estimator, n, mean, sd):
    x = np.random.default_rng(0).normal(mean, sd, n)
    assert_allclose(estimator(x), ORACLES[estimator](x.tolist()), rtol=1e-12)


@each_estimator
@pytest.mark.parametrize("order", "CF")
def test_reduces_the_chosen_axis_and_leaves_the_data_alone(estimator, order):
    x = np.random.default_rng(0).normal(size=(2, 3, 4)).copy(order)
    x.flags.writeable = False
    for axis in (0, 1, -1, -3):
        assert_allclose(estimator(x, axis), np.apply_along_axis(ORACLES[estimator], axis, x))
    assert_allclose(estimator(x), estimator(x, 2))


@each_estimator
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, bool, object])
def test_computes_in_float64(estimator, dtype):
    result = estimator(np.array([1, 0, 0], dtype))
    assert result.dtype == np.float64
    assert_allclose(result, ORACLES[estimator]([1, 0, 0]), rtol=1e-15)


@each_estimator
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([], "empty"),
        (3.0, "no axis -1"),
        ([[1, 2], [1, np.nan]], "finite, but found nan"),
        ([np.inf, -np.inf], "finite, but found -inf"),
        ([1, None], "finite"),
        ([1e308, 1.5e308], "overflows"),
        ([1j, 2], "real numbers"),
        (["1", "2"], "real numbers"),
        ([[1, 2], [3]], "regular array"),
        (np.ma.masked_equal([1, 2, -99], -99), "masked"),
    ],
)
def test_names_what_is_wrong_with_the_data(estimator, x, message):
    with pytest.raises(te.DataError, match=message):
        estimator(x)


def test_refuses_a_missing_axis():
    with pytest.raises(te.DataError, match="no axis 1"):
        te.sample_mean([1, 2], axis=1)


def test_one_observation_is_enough_only_for_divisor_n():
    assert te.sample_mean([3]) == 3
    assert te.ml_variance([3]) == 0
    with pytest.raises(te.DataError, match="2 observations are needed, but found 1"):
        te.sample_variance([[3], [4]])


def test_importing_the_library_stays_light():
    heavy = {"scipy.stats", "scipy.optimize", "theory_checks"}
    subprocess.run(
        [sys.executable, "-c", f"import sys, theory_estimators; assert not {heavy} & set(sys.modules)"], check=True
    )
