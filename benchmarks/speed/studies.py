"""`tc.study` beside the loop that a methodologist would write, and beside SimDesign."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.speed import comparison, peers
from benchmarks.speed.commands import clocked, measure
from benchmarks.speed.throughput import seconds

REPLICATIONS = {"location": 5000, "matrix": 2500, "formula": 50}
FITS_IN_A_REPLICATION = 3 * len(comparison.SIZES) * len(comparison.DEGREES)
TEN_MILLION = """
import sys, theory_checks as tc

def mean(x):
    return x[0], 1.0

methods = {"first": mean, "again": lambda x: mean(x[1:])}
model = tc.iid("norm", loc=[0, 1, 2, 3, 4])
tc.study(methods, model=model, target="loc", n=2, returns="estimate-se", replications=int(sys.argv[1])).table()
"""


def processor_time():
    for design, replications in REPLICATIONS.items():
        runs = (partial(way, design, replications, 0) for way in (comparison.study, comparison.loop))
        (ours, theirs), fits = (seconds(run, 3) for run in runs), replications * FITS_IN_A_REPLICATION
        measured = f"{ours:.2f} s, against {theirs:.2f} s for a loop: {ours / theirs:.2f} ×"
        if design == "location" and (r := peers.r_seconds(Path(__file__).with_name("comparison.R"), replications)):
            measured += f". SimDesign takes {r:.1f} s"
        yield f"the CPU time of a study of {fits:,} fits, at {1e6 * theirs / fits:,.0f} µs each", measured


def with_workers():
    """By the clock, after the imports. The ways take turns, since the machine's speed drifts."""
    for design, replications in REPLICATIONS.items():
        ways = [(comparison.loop, 1), (comparison.loop, 2), (comparison.study, 1), (comparison.study, 2)]
        runs = [partial(way, design, 4 * replications, workers) for way, workers in ways]
        loop, pooled, one, two = map(min, zip(*([clocked(run) for run in runs] for _ in range(3)), strict=True))
        fits = 4 * replications * FITS_IN_A_REPLICATION
        measured = f"loop {loop:.1f} s; one worker {one:.1f} s, {loop / one:.2f} ×; two {two:.1f} s, {loop / two:.2f} ×"
        measured += f"; the loop in a pool of two {pooled:.1f} s, {loop / pooled:.2f} ×"
        yield f"the speed of a study of {fits:,} fits, at {1e6 * loop / fits:,.0f} µs each", measured


def whole_scripts():
    for design, replications in REPLICATIONS.items():
        for workers in (1, 2):
            arguments = design, str(2 * replications), str(workers)
            ours, theirs = (measure(sys.executable, comparison.__file__, x, *arguments)[0] for x in ("study", "loop"))
            work = f"a script with {2 * replications * FITS_IN_A_REPLICATION:,} {design} fits, `workers={workers}`"
            yield work, f"{ours:.1f} s, against {theirs:.1f} s for a loop: {ours / theirs:.2f} ×"


def memory():
    (_, small), (taken, large) = (measure(sys.executable, "-c", TEN_MILLION, str(x)) for x in (100, 10**6))
    each = (large - small) * 2**20 / 10**7
    yield "ten million fits, each an estimate and its SE", f"{taken:.0f} s and {large:,.0f} MB: {each:.0f} bytes a fit"
