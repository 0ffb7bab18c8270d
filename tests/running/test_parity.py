"""A run with workers gives the estimates of a run without, whatever state the caller has."""

import decimal
import importlib
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import stats
from sklearn.preprocessing import StandardScaler

import theory_checks as tc
from theory_checks.simulation.workers.pool import Pool

DESIGN = {"model": tc.iid("norm"), "target": 0.0, "n": 10, "replications": 20}
FALLBACK_NOTICE = "It runs in this process"
LIBRARY = """
    import functools

    SHIFT, OPTIONS = 0, {"shift": 0}

    class Fit:
        def get_shift(self): return 0

    def get_shift(): return 0

    @functools.cache
    def get_cached_shift(): return 0

    def estimate(x):
        # The shifts apply to 2% of the samples, so that only the modules' state shows a difference at once.
        shift = SHIFT + OPTIONS["shift"] + Fit().get_shift() + get_shift() + get_cached_shift()
        return x.mean() + shift * (x[0] > 2)
"""


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = []

    def write_and_import(name, source, directory="project"):
        (tmp_path / directory).mkdir(exist_ok=True)
        (tmp_path / directory / f"{name}.py").write_text(dedent(source))
        monkeypatch.syspath_prepend(tmp_path / directory)
        names.append(name)
        return importlib.import_module(name)

    yield write_and_import
    for name in names:
        sys.modules.pop(name, None)


@pytest.fixture
def check_parity(capsys):
    """Return a function that compares workers=1 with workers=0, and returns whether the workers did the work."""

    def compare_runs(estimator, **options):
        actual, expected = (tc.study({"m": estimator}, workers=x, **DESIGN | options).replications() for x in (1, 0))
        assert expected["failure"].isna().all()
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
        notice_count = capsys.readouterr().err.count(FALLBACK_NOTICE)
        assert notice_count <= 1
        return notice_count == 0

    return compare_runs


def test_worker_has_current_directory_and_environment(tmp_path, monkeypatch):
    def run_in_worker(job):
        with closing(Pool(1)) as pool:
            return pool.submit(job, 30).result()

    monkeypatch.setenv("BEFORE", "1")
    assert run_in_worker(lambda: os.getenv("BEFORE")) == "1"
    monkeypatch.delenv("BEFORE")
    monkeypatch.chdir(tmp_path)
    with np.errstate(divide="raise"):
        state = run_in_worker(lambda: (os.getenv("BEFORE"), Path.cwd(), np.geterr()["divide"]))
    assert state == (None, tmp_path, "raise")


# The user's own modules


@pytest.mark.parametrize(
    "change",
    [
        lambda library: setattr(library, "SHIFT", 1),
        lambda library: library.OPTIONS.update(shift=1),
        lambda library: setattr(library, "get_shift", lambda: 1),
        lambda library: setattr(library.Fit, "get_shift", lambda self: 1),
    ],
    ids=["global", "dictionary", "function", "method"],
)
def test_changed_module_is_copied_to_workers(write_module, check_parity, change):
    library = write_module("library", LIBRARY)
    change(library)
    assert check_parity(library.estimate, replications=300)


def test_edited_file_is_ignored_until_reload(write_module, check_parity):
    library = write_module("library", LIBRARY)
    write_module("library", LIBRARY.replace("return 0", "return 1"))
    assert check_parity(library.estimate, replications=300)


def test_changed_module_that_is_imported_in_the_call_runs_in_caller(write_module, check_parity):
    write_module("library", LIBRARY).SHIFT = 1
    late = write_module("late", "def estimate(x):\n    import library\n    return library.estimate(x)")
    assert not check_parity(late.estimate, replications=300)


def test_unrelated_module_state_is_ignored(write_module, check_parity):
    library = write_module("library", LIBRARY + "\n    import threading\n    LOG, LOCK = [], threading.Lock()")
    library.LOG.append("entry")
    assert check_parity(library.estimate)


# Libraries' state


@pytest.mark.parametrize(
    "change",
    [lambda library: setattr(library, "LIMITS", (-2, 2)), lambda library: library._options.update(scale=2.0)],
    ids=["tuple", "private-dict"],
)
def test_installed_module_state_with_rare_effect_is_detected(write_module, check_parity, change):
    source = """
        LIMITS, _options = (-9, 9), {"scale": 1.0}
        def estimate(x):
            return x.mean() + 1e-3 * (x[0] > LIMITS[1] or _options["scale"] * x[1] > 5)
    """
    library = write_module("installed_library", source, "site-packages")
    change(library)
    assert not check_parity(library.estimate, replications=300)


def test_patched_library_function_is_detected(monkeypatch, check_parity):
    monkeypatch.setattr(stats, "trim_mean", lambda x, share: x.max())
    assert not check_parity(lambda x: stats.trim_mean(x, 0.1))


def test_sklearn_config(check_parity):
    def estimate(x):  # A DataFrame's std has ddof=1, and an array's has ddof=0.
        return np.asarray(StandardScaler(with_std=False).fit_transform(x[:, None]).std()).item()

    with sklearn.config_context(transform_output="pandas"):
        assert not check_parity(estimate)


def test_pandas_option(check_parity):
    with pd.option_context("display.precision", 2):
        assert not check_parity(lambda x: float(pd.Series([x.mean()]).to_string(index=False)))


def test_decimal_context_in_generator(check_parity):
    model = tc.model(lambda rng, n: np.array([float(+decimal.Decimal(x)) for x in rng.normal(size=n)]))
    with decimal.localcontext(prec=3):
        assert not check_parity(np.mean, model=model)


def test_generator_that_raises_only_in_worker(check_parity):
    model = tc.model(lambda rng, n: rng.normal(size=n) * (1 / (decimal.getcontext().prec == 3)))
    with decimal.localcontext(prec=3):
        assert not check_parity(np.mean, model=model)


def test_rare_exception_only_in_worker(check_parity):
    with decimal.localcontext(prec=3):
        assert not check_parity(
            lambda x: x.mean() * (1 / int(x[0] < 2.5 or decimal.getcontext().prec == 3)), replications=900
        )


def test_single_refuting_sample_is_repeated_in_caller():
    def estimate(x):
        return x.mean() + (1.9 < x[0] < 2 and decimal.getcontext().prec != 3) / 100

    with decimal.localcontext(prec=3):
        report = tc.audit(
            estimate, reference=np.mean, model=tc.iid("norm"), target=0, n=10, claims=["agrees"], workers=1
        )
    assert report["agrees"].verdict == "pass"


# Random state


def test_counter_runs_in_caller_from_its_first_value(capsys):
    def run_study(worker_count):
        seeds = itertools.count()
        return tc.study(lambda x: np.random.default_rng(next(seeds)).normal(), workers=worker_count, **DESIGN)

    assert run_study(2).replications().equals(run_study(0).replications())
    assert capsys.readouterr().err.count(FALLBACK_NOTICE) == 1


@pytest.mark.parametrize("noise", ["rng.normal()", "1 if rng.random() < 0.9 else -9"], ids=["normal", "two values"])
def test_counter_in_module_does_not_repeat_noise(write_module, capsys, noise):
    source = f"""
        import itertools, numpy
        SEEDS = itertools.count()
        def estimate(x):
            rng = numpy.random.default_rng(next(SEEDS))
            return x.mean() + ({noise})
    """
    tc.study(write_module("counting", source).estimate, workers=2, **DESIGN | {"replications": 500})
    assert FALLBACK_NOTICE in capsys.readouterr().err


def test_unseeded_numpy_generator_is_seeded(check_parity):
    """This depends on numpy's private `bit_generator.randbits`, and fails if that changes."""

    def draw_noise(x):
        return np.random.default_rng().normal()

    assert check_parity(draw_noise)
    assert tc.study(draw_noise, workers=0, **DESIGN).replications().estimate.is_unique
    assert np.random.bit_generator.randbits.__self__.__class__.__name__ == "SystemRandom"


def test_random_state_with_pcg64(check_parity):
    random_state = np.random.RandomState(np.random.PCG64(0))
    assert check_parity(lambda x: random_state.choice(x, len(x)).mean())


# The fallback


def test_only_mismatched_method_runs_in_caller():
    caller_pid = os.getpid()
    counter = itertools.count()

    def crash_in_worker(x):
        return os._exit(3) if x[0] > 1.5 and os.getpid() != caller_pid else x.mean()

    methods = {"unpicklable": lambda x: x.mean() + 0 * next(counter), "crashing": crash_in_worker}
    fits = tc.study(methods, workers=1, **DESIGN | {"replications": 60}).replications()
    assert set(fits.dropna(subset="failure")["method"]) == {"crashing"}


@pytest.mark.skipif(not hasattr(signal, "SIGURG"), reason="The platform has no signal to interrupt a call.")
def test_call_timeout_applies_in_caller():
    counter = itertools.count()
    options = {"model": tc.iid("norm"), "target": 0, "n": 5, "claims": ["unbiased"], "call_timeout": 0.2, "workers": 1}
    result = tc.audit(lambda x: time.sleep(600 + next(counter)), **options)["unbiased"]
    assert result.verdict == "error" and "hung" in result.reason


# Scripts, whose functions are sent by value

SCRIPT = """
import contextlib, io, json, os
from dataclasses import dataclass
from typing import TYPE_CHECKING
lazy import statistics

import jax, numba, numpy as np, pandas as pd
import statsmodels.formula.api as smf

import theory_checks as tc
from event_log import LookupTable, record_event
from lazy_methods import estimate_lazily

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MISSING, table, offset, SCALE = sentinel("MISSING"), LookupTable(), 3.0, 1.0

def center(values): return values - 5
def compute_mean(x: ArrayLike) -> float: return x.mean()
def generate_sample(rng, n) -> ArrayLike: return rng.normal(size=n) + table.offset
def compute_target(n) -> ArrayLike: return 0.0
def make_closure(table): return lambda x: x.mean() + table.offset

@dataclass
class Shrinker:
    factor: ArrayLike
    def __call__(self, x: ArrayLike): return self.factor * x.mean()

@jax.jit
def compute_jitted_mean(x):
    record_event("trace")
    return x.mean()

@numba.njit
def compute_scaled_mean(x): return SCALE * x.mean()

def run_studies(methods):
    options = {"model": tc.model(generate_sample), "target": compute_target, "n": [5, 6, 7], "replications": 6}
    with contextlib.redirect_stderr(io.StringIO()) as stderr:
        actual, expected = (tc.study(methods, workers=x, **options).replications() for x in (1, 0))
    assert expected["failure"].isna().all()
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    print(json.dumps([line for line in stderr.getvalue().splitlines() if "It runs in this process" in line]))

run_studies({
    "lazy import": lambda x: statistics.fmean(x),
    "lazy local import": estimate_lazily,
    "annotation": compute_mean,
    "annotation of a called function": lambda x: compute_mean(x),
    "annotation of a class": Shrinker(0.5),
    "sentinel": lambda x, weights=MISSING: x.mean() if weights is MISSING else 0,
    "global": lambda x: x.mean() + table.offset,
    "closure": make_closure(table),
    "jit": lambda x: float(compute_jitted_mean(x[:5])),
    "numba": compute_scaled_mean,
    "formula": lambda x: smf.ols("np.log(y) ~ 1", pd.DataFrame({"y": abs(x)})).fit().params.iloc[0],
    "shadowed builtin": lambda x: smf.ols("y ~ center(t)", pd.DataFrame({"y": x, "t": x**2})).fit().params.iloc[0],
})
os.rename("events.log", "first-events.log")
jax.config.update("jax_enable_x64", True)
SCALE = 2.0  # The compiled function keeps 1.0.
run_studies({
    "x64": lambda x: float(jax.numpy.mean(x[:5])),
    "numba global": compute_scaled_mean,
    "eval": lambda x: pd.DataFrame({"y": x}).eval("y + @offset").mean(),
})
"""
EVENT_LOG = """
import os

def record_event(kind):
    with open("events.log", "a") as stream:
        print(kind, os.getpid(), file=stream)

class LookupTable:
    def __init__(self):
        self.offset = 0.0

    def __setstate__(self, state):
        record_event("load")
        self.__dict__.update(state)
"""


def test_script(tmp_path):
    """One script holds all the cases, because each process that imports jax and numba takes seconds."""
    files = {
        "script.py": SCRIPT,
        "event_log.py": EVENT_LOG,
        "averages.py": "def compute_mean(x): return x.mean()",
        "lazy_methods.py": "lazy import averages\ndef estimate_lazily(x): return averages.compute_mean(x)",
    }
    for name, source in files.items():
        (tmp_path / name).write_text(source)
    process = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    first_notices, second_notices = map(json.loads, process.stdout.splitlines())
    assert first_notices == []
    assert second_notices
    events = (tmp_path / "first-events.log").read_text().splitlines()
    assert sorted(event.split()[0] for event in events) == ["load", "trace", "trace"]
    assert len(set(events)) == 3
