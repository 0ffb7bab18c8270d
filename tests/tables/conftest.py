import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def study():
    """Normal estimates of 1, by a correct method and by one with a planted defect."""

    def make(size, bias=0.0, se=1.0, noise=0.0, seed=0):
        rng = np.random.default_rng(seed)
        errors = rng.normal(size=size)
        good = pd.DataFrame({"rep": range(1, size + 1), "method": "good", "b": 1 + errors, "se": 1.0})
        other = good.assign(method="other", b=1 + bias + errors + noise * rng.normal(size=size), se=se)
        return pd.concat([good, other], ignore_index=True)

    return make


@pytest.fixture
def measured():
    def find(report, **where):
        measures = (x for result in report.results for x in result.measures)
        return {x.name: x for x in measures if where.items() <= (x.where | {"component": x.component}).items()}

    return find
