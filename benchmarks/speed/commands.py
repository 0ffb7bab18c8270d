"""Whole commands, by the clock."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import theory_checks as tc
from benchmarks.speed import cases
from theory_checks.running.runner import run_plan

TOOL = [sys.executable, "-m", "theory_checks"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
# A child's peak starts at its parent's size, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
CORE = [
    "mean-unbiased",
    "variance-unbiased",
    "sd-biased",
    "mse-decomposition",
    "score-",
    "cramer-rao-attained",
    "mle-asymptotically-efficient",
    "estimator-equivariant",
    "statsmodels-",
]


def measure(*command, files=None):
    """Seconds, and the peak megabytes of the largest process."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (files or {}).items():
            Path(folder, name).write_text(text, encoding="utf-8")
        done = subprocess.run([sys.executable, "-c", LAUNCHER, *command], cwd=folder, capture_output=True, check=True)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def clocked(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def workers():
    model = tc.iid("weibull_min", c=2, scale=1)
    call = {"model": model, "target": "parameters", "n": 200, "claims": ["unbiased"], "tolerance": 0.3}
    one, two = (clocked(lambda k=k: tc.audit(cases.weibull_fit, workers=k, **call)) for k in (1, 2))
    yield "two workers against one: `weibull_min.fit`, one claim at one point", f"{one / two:.2f} ×"


def verify():
    runs = {
        "the whole default `verify`": [],
        "the eight core theorems, equivariance and statsmodels": ["-k", " or ".join(CORE)],
        "`verify --use` with one's own variance": ["--use", "sample_variance=mine:variance"],
    }
    files = {"mine.py": "def variance(x, axis=-1): return x.var(axis, ddof=1)"}
    for work, options in runs.items():
        seconds, megabytes = measure(*TOOL, "verify", "--workers", "2", *options, files=files)
        yield f"{work}, report included", f"{seconds:.1f} s, {megabytes:.0f} MB"


def start_up():
    yield "`--help`", f"{min(measure(*TOOL, '--help')[0] for _ in range(5)):.2f} s"
    files = {"test_other.py": "def test_sum(): assert 1 + 1 == 2"}
    times = [[measure(*PYTEST, *off, files=files)[0] for off in ([], ["-p", "no:theory-checks"])] for _ in range(10)]
    loaded, blocked = map(min, zip(*times, strict=True))
    yield "the plugin's cost to an unrelated pytest run", f"{1000 * (loaded - blocked):.0f} ms"


def install():
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "install", "--target", folder, Path(__file__).parents[2]]
        subprocess.run(pip, capture_output=True, check=True)
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    yield "a plain install, with its dependencies", f"{size / 1e6:.0f} MB"


def scaling():
    def audit(n, margin):
        script = (
            "import numpy as np, theory_checks as tc\n"
            f"r = tc.audit(np.median, model=tc.iid('norm', loc=0), target='loc', n={n}, claims=['unbiased'],"
            f" margin={margin}, max_calls=10**7)\nassert r.ok"
        )
        return measure(sys.executable, "-c", script)

    # The replications grow as 1/margin².
    (_, small), (_, large) = audit(11, 0.02), audit(11, 0.02 / 10**0.5)
    yield "the memory for ten times the replications", f"{large / small:.2f} × ({small:.0f} MB to {large:.0f} MB)"
    call = {"model": tc.iid("norm", loc=0), "target": "loc", "claims": ["unbiased"]}
    short, long = (clocked(lambda n=n: tc.audit(cases.sample_mean, n=n, **call)) for n in (10_000, 100_000))
    yield "the time for ten times n, from 10,000", f"{long / short:.1f} ×"


def entry_points():
    files = {"test_cases.py": Path(cases.__file__).read_text(encoding="utf-8")}
    for name, audit in vars(cases).items():
        if not name.startswith("test_"):
            continue
        plan = audit.plan()
        times = {
            "API": clocked(lambda plan=plan: run_plan(plan)),
            "pytest": measure(*PYTEST, "-k", name, files=files)[0],
        }
        if plan.stored_spec:
            recorded = plan.stored_spec.format_arguments(plan.checks[0].name, plan.checks[0].id)
            arguments = [x.replace(cases.__name__, "test_cases") for x in recorded]
            times["command line"] = measure(*TOOL, *arguments, files=files)[0]
        measured = ", ".join(f"{way} {seconds:.1f} s" for way, seconds in times.items())
        yield f"`{name}` in `benchmarks/speed/cases.py`", measured
