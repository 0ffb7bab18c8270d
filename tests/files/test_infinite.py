import numpy as np
import pandas as pd
import pytest

import theory_checks as tc


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("interval", [{"se": "se"}, {"lower": "low", "upper": "high"}])
def test_a_fit_that_diverged_is_counted_without_numpys_warnings(interval):
    b = np.array([0.1, np.inf, -0.2, -np.inf, 0.4, 0.1])
    table = pd.DataFrame({"b": b, "se": [1, np.inf, 1, 1, 1e308, 1], "low": b - 2, "high": b + 2})
    result = tc.summarize(table, estimate="b", true=0, claims=["unbiased", "coverage"], **interval).results[0]
    assert result.incidents[0].count == 2
    assert result.incidents[0].cause == "returned infinity as its point estimate (first in row 2)"
    assert next(x.value for x in result.measures if x.name == "bias") == pytest.approx(0.1)
