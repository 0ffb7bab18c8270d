"""What it costs to call R, and to read an Estimate."""

import shutil
from timeit import repeat

import numpy as np
import pandas as pd

import theory_checks as tc
from theory_checks.methods.outputs import read_output

CALLS = 200
EVERYTHING = frozenset({"estimate", "se", "low", "high", "pvalue"})


def seconds(call):
    return min(repeat(call, number=CALLS, repeat=7)) / CALLS


def r_calls():
    """R's own work is timed by a loop inside R."""
    if not shutil.which("Rscript"):
        return
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    frame = pd.DataFrame({"y": x, "x": rng.normal(size=200), "g": pd.Categorical(rng.choice(["a", "b"], 200))})
    for label, work, data in [
        ("`mad` of 200 numbers", "mad(x)", x),
        ("`t.test`", "t.test(x)", x),
        ("`lm` and its `vcov`, on a data frame of 200 × 3", "{ fit <- lm(y ~ x + g, x); vcov(fit); fit }", frame),
    ]:
        loop = tc.r(f"function(x) min(replicate(7, system.time(for (i in 1:{CALLS}) {work})[['elapsed']])) / {CALLS}")
        function = tc.r(f"function(x) {work.replace('vcov(fit); ', '')}")
        own, ours = loop(data), seconds(lambda f=function, data=data: f(data, rng=rng))
        yield f"a call to R: {label}", f"{(ours - own) * 1e3:.2f} ms more than R's own work"


def estimates():
    cost = seconds(lambda: read_output(tc.Estimate(0.5, 0.1, (0.3, 0.7), 0.01), "estimate", 0.95, EVERYTHING))
    yield "building and reading a `tc.Estimate` with every part", f"{cost * 1e6:.1f} µs"
