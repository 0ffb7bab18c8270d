"""A cached study's speed and memory: python -m benchmarks.speed.cache [speed] [memory]"""

import sys
import tempfile
import time
from functools import partial

import numpy as np
from sklearn.linear_model import Lasso
from threadpoolctl import threadpool_limits

import theory_checks as tc
from benchmarks.speed.commands import measure

SIZES = [50, 100]
REPLICATIONS = 1000
BETA = np.array([3, 1.5, 0, 0, 2, 0, 0, 0])
TEN_MILLION = """
import sys, theory_checks as tc

def take_first(x):
    return x[0], 1.0

methods = {"first": take_first, "second": lambda x: take_first(x[1:])}
model = tc.iid("norm", loc=[0, 1, 2, 3, 4])
report = tc.study(methods, model=model, target="loc", n=2, returns="estimate-se", replications=10**6, cache=sys.argv[1])
report.table()
assert bool(report.document.resumed) == (sys.argv[2] == "read")
"""


def generate_regression(rng, n):
    x = rng.normal(size=(n, len(BETA)))
    return x, x @ BETA + rng.normal(size=n)


def fit_lasso(x, y, penalty):
    return Lasso(alpha=penalty).fit(x, y).coef_[0]


def run_loop(methods):
    rng = np.random.default_rng(0)
    for n in SIZES:
        samples = (generate_regression(rng, n) for _ in range(REPLICATIONS))
        np.mean([[method(*sample) for method in methods.values()] for sample in samples], axis=0)


def run_study(methods, cache):
    design = {"model": tc.model(generate_regression), "target": BETA[0], "n": SIZES, "replications": REPLICATIONS}
    tc.study(methods, cache=cache, workers=0, **design).table()


def measure_cpu_seconds(function, *arguments):
    start_time = time.process_time()
    function(*arguments)
    return time.process_time() - start_time


def measure_speed():
    """Both sides use one process, and the five methods cost the same, so the ratio cannot exceed 5."""
    methods = {f"lasso {penalty}": partial(fit_lasso, penalty=penalty) for penalty in (0.01, 0.03, 0.1, 0.3, 0.05)}
    with tempfile.TemporaryDirectory() as cache:
        run_study(dict(list(methods.items())[:4]), cache)
        cached = measure_cpu_seconds(run_study, methods, cache)
    loop = measure_cpu_seconds(run_loop, methods)
    measured = f"{cached:.1f} s, against {loop:.1f} s for a loop's rerun: {loop / cached:.1f} × as fast"
    yield "the CPU time to add a fifth method to a cached study", measured


def measure_memory():
    with tempfile.TemporaryDirectory() as cache:
        for action in ("write", "read"):
            seconds, megabytes = measure(sys.executable, "-c", TEN_MILLION, cache, action)
            yield f"{action} a cache of ten million fits", f"{seconds:.0f} s and {megabytes:,.0f} MB"


if __name__ == "__main__":
    threadpool_limits(1)
    benchmarks = {"speed": measure_speed, "memory": measure_memory}
    for name in sys.argv[1:] or benchmarks:
        for row in benchmarks[name]():
            print("|", " | ".join(row), "|", flush=True)
