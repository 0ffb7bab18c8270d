import numpy as np
import pandas as pd
import pytest

from theory_checks.methods.outputs import read_output
from theory_checks.methods.readers.scipy_calls import start_recording

ALL_COLUMNS = ("estimate", "se", "low", "high", "pvalue")


@pytest.fixture
def read():
    """An output as a table, with a row for each component, under the first of its names."""

    start_recording()

    def read(raw, requested=ALL_COLUMNS, returns="estimate", level=0.9):
        output = read_output(raw, returns, level, requested)
        names = {index: name for name, index in reversed(output.names.items())}
        return pd.DataFrame(output.columns).rename(index=names)

    return read


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    z, error = rng.normal(size=(2, 120))
    x, group = 3 + z + rng.normal(size=120), np.arange(120) % 12
    return pd.DataFrame(
        {
            "y": 1 + 2 * x + 4 * rng.normal(size=12)[group] + 3 * error,
            "x": x,
            "z": z,
            "group": group,
            "choice": rng.integers(3, size=120),
            "time": rng.exponential(np.exp(-0.5 * z)),
            "died": rng.random(120) < 0.8,
        }
    )
