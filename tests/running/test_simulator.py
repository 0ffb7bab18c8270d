"""The simulator's call depth, its errors, and scenarios that hold arbitrary values."""

import os
import sys
from contextlib import closing
from traceback import walk_stack

import numpy as np
import pytest
from scipy import stats

import theory_checks as tc
from theory_checks.methods.estimator import Estimator
from theory_checks.models.target import Target
from theory_checks.replications import Scenario
from theory_checks.simulation.simulator import ReplicationError, Request, Simulator
from theory_checks.simulation.streams import Stream
from theory_checks.simulation.workers.executor import InlineExecutor, WorkerErrorKind
from theory_checks.simulation.workers.pool import Pool

MAX_DEPTH = 9
"""The frames from Simulator.fill to the estimator's caller, inclusive."""
TARGET = Target("mean", ("mean",), None)


def create_executor(worker_count):
    return closing(Pool(worker_count) if worker_count else InlineExecutor())


def create_request(model, function, theta=None, **options):
    stream = Stream(1, model, Scenario.of(5, theta or {}), "search")
    return Request(stream, (Estimator(function, TARGET, **options),), 40)


@pytest.mark.parametrize("worker_count", [0, 1])
@pytest.mark.parametrize("options", [{}, {"failed": np.isnan}], ids=["batched", "unbatched"])
def test_estimator_call_depth(worker_count, options, tmp_path):
    def compute_mean(x, axis=None):
        names = [frame.f_code.co_qualname for frame, _ in walk_stack(sys._getframe(1))]
        if "Simulator.fill" in names:
            with open(tmp_path / "depths", "a") as stream:
                print(names.index("Simulator.fill") + 1, file=stream)
        return x.mean(axis=axis)

    with create_executor(worker_count) as executor:
        Simulator(executor, 60).fill([create_request(tc.iid("norm"), compute_mean, **options)])
    assert max(map(int, (tmp_path / "depths").read_text().split())) <= MAX_DEPTH


def test_workers_give_the_same_fits_for_arbitrary_values():
    def generate(rng, n, beta, errors):
        return beta.sum() + errors.rvs(n, random_state=rng)

    model = tc.model(generate, beta=0, errors=0)
    request = create_request(model, np.mean, {"beta": np.array([100, 1.5]), "errors": stats.t(5)})
    columns = []
    for worker_count in (0, 1):
        with create_executor(worker_count) as executor:
            [fits] = Simulator(executor, 60).get_fits(request)
        columns.append(fits.column())
    np.testing.assert_array_equal(*columns)
    assert columns[0].mean() == pytest.approx(101.5, abs=0.5)


@pytest.mark.parametrize(
    ("generate", "kind", "cause"),
    [
        (lambda rng, n: 1 / 0, WorkerErrorKind.MODEL_EXCEPTION, "drawing a sample raised"),
        (lambda rng, n: os._exit(3), WorkerErrorKind.CRASH, "drawing a sample crashed"),
    ],
)
def test_error_in_generator_has_kind_and_no_method(generate, kind, cause):
    with create_executor(1) as executor, pytest.raises(ReplicationError) as raised:
        Simulator(executor, 60).get_fits(create_request(tc.model(generate), np.mean))
    assert raised.value.kind is kind
    assert raised.value.method is None
    assert raised.value.cause.startswith(cause)
