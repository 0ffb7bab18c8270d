"""A Scenario holds any values, and is identified by their content."""

import os
import pickle
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import theory_checks as tc
from theory_checks.replications import Scenario
from theory_checks.simulation.streams import Stream, compute_stable_hash
from theory_checks.values import MAX_LABEL_LENGTH

MODEL = tc.iid("norm")


@dataclass
class Design:
    sizes: list


def create_values():
    """Return new objects on each call. No two in the list have the same content."""
    return [
        *(None, 1, "1", (10, 20), (20, 10), [10, 20], {"a": 1}, {"a": 2}, {"a", "b", "c"}),
        *(np.array([3, 1.5, 0]), np.array([[3, 1.5, 0]]), np.zeros(5000), np.eye(1, 5000, 2500)[0]),
        np.array(["a", None], dtype=object),
        *(stats.norm(), stats.t(3), stats.t(4), stats.expon(), stats.Normal(mu=1), stats.Normal(mu=2)),
        *(stats.multivariate_normal([0, 0], variance) for variance in (1, 2)),
        *(stats.rv_histogram(([1, count], [0, 1, 2])).freeze() for count in (1, 2)),
        *(pd.DataFrame({"x": [1.0, value], "group": ["a", "b"]}) for value in (2, np.nan)),
        *(pl.DataFrame({"x": [1, value]}) for value in (2, 3)),
        *(np.mean, np.median, np.exp, lambda x: x + 1, lambda x: x + 2),
        *(partial(np.quantile, q=q) for q in (0.1, 0.9)),
        *(Design([size]) for size in (1, 2)),
    ]


def create_scenarios():
    return [Scenario.of(10, {"value": value}) for value in create_values()]


def get_stream_key(scenario):
    return Stream(1, MODEL, scenario, "search").key


def test_scenarios_are_equal_exactly_when_their_content_is():
    first = create_scenarios()
    np.random.random()  # scipy's distributions refer to the global random state.
    second = create_scenarios()
    assert first == second
    assert len({*first, *second}) == len(first)
    assert len(set(map(get_stream_key, first + second))) == len(first)


def test_identity_ignores_memory_layout_and_dict_order():
    matrix = np.arange(6.0).reshape(2, 3)
    first = Scenario.of(5, {"x": {"a": matrix, "b": 1}})
    assert first == Scenario.of(5, {"x": {"b": 1, "a": np.asfortranarray(matrix)}})


def test_identity_survives_pickling_and_use_of_the_values():
    for scenario in create_scenarios():
        copy = pickle.loads(cloudpickle.dumps(scenario))
        assert copy == scenario
        value = scenario.theta["value"]
        for method in ("rvs", "sample"):
            if hasattr(value, method):
                getattr(value, method)()
        assert Scenario.of(10, scenario.theta) == scenario


def test_stream_keys_are_equal_in_another_process():
    source = (
        f"import runpy; module = runpy.run_path({__file__!r}); "
        "print(list(map(module['get_stream_key'], module['create_scenarios']())))"
    )
    output = subprocess.check_output([sys.executable, "-c", source], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert output.decode().strip() == str(list(map(get_stream_key, create_scenarios())))


def test_scalars_enter_the_stream_key_as_floats_and_text():
    scenario = Scenario.of(10, {"a": 2, "b": "text", "c": True})
    expected = compute_stable_hash(1, "norm", 10, [("a", 2.0), ("b", "text"), ("c", 1.0)], "search")
    assert get_stream_key(scenario) == expected


def test_labels_are_short_and_distinct():
    labels = [scenario.record().parameters["value"] for scenario in create_scenarios()]
    assert len(set(labels)) == len(labels)
    assert max(len(str(label)) for label in labels) <= MAX_LABEL_LENGTH


@pytest.mark.parametrize(
    ("value", "expected"),
    [(None, "None"), ((10, 20), "(10, 20)"), (np.array([3, 1.5]), "[3.0, 1.5]"), (stats.t(df=3), "t(df=3)")],
)
def test_small_value_is_labelled_in_full(value, expected):
    scenario = Scenario.of(10, {"value": value})
    assert str(scenario) == f"n=10, value={expected}"
    assert scenario.where() == {"n": 10, "parameters": {"value": expected}}


def test_table_scenario_has_no_sample_size():
    scenario = Scenario.of(None, {"effect": 1, "group": None})
    assert scenario.where() == {"effect": 1, "group": None}
    assert str(scenario) == "effect=1, group=missing"
    with pytest.raises(ValueError, match="n must be positive or None"):
        Scenario(n=0, parameters=())


def test_value_without_comparable_content_is_refused():
    with pytest.raises(tc.UsageError, match="value of guard is a lock"):
        Scenario.of(10, {"guard": threading.Lock()})
