"""An estimator's own random streams are not repeated across jobs."""

import numpy as np
import pytest

import theory_checks as tc

NORMAL = {"model": tc.iid("norm", loc=0, scale=1), "target": "loc", "n": 10}


def make_spawning_estimator():
    root = np.random.default_rng(4)
    return lambda x: root.spawn(1)[0].normal()


def make_lazily_seeded_estimator():
    generators = []

    def noise(x):
        generators[:] = generators or [np.random.default_rng(7)]
        return generators[0].normal()

    return noise


@pytest.mark.parametrize("make_estimator", [make_spawning_estimator, make_lazily_seeded_estimator])
def test_jobs_do_not_repeat_estimator_random_streams(make_estimator):
    one, two = (
        tc.study(make_estimator(), **NORMAL, replications=600, workers=k).replications().estimate for k in (0, 2)
    )
    assert two.is_unique and one.equals(two)
