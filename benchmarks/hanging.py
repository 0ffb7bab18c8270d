"""Audit an estimator that hangs, many times, and see how long after its time budget each run ends.

python benchmarks/hanging.py [--runs 50] [--time-budget 4] [--at-once 1]
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import inf
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

ALLOWED_SECONDS = 6
"""From the end of the budget to the end of the command, whose report is written by then."""
ESTIMATORS = """
import itertools, os, subprocess, time

# The command imports this module just before its budget starts.
os.makedirs("started", exist_ok=True)

def sleeps(x):
    time.sleep(600)

def spins_in_c(x):
    return x.mean() if x[0] < 2.5 else sum(itertools.count())

def waits_for_a_process(x):
    return x.mean() if x[0] < 2.5 else subprocess.run(["sleep", "600"])
"""
NAMES = ["sleeps", "spins_in_c", "waits_for_a_process"]


def overrun(seed: int, budget: float) -> float:
    """The output is read to its end, so a process that is left behind counts as a run that has not ended."""
    command = [sys.executable, "-m", "theory_checks", "audit", f"hanging:{NAMES[seed % len(NAMES)]}"]
    command += ["--family", "norm()", "--target", "mean", "--claim", "unbiased", "--claim", "consistent"]
    command += ["--seed", str(seed), "--time-budget", str(budget)]
    # Every other run replaces hung workers while it goes on.
    command += ["--call-timeout", "1"] if seed % 2 else []
    with TemporaryDirectory() as folder:
        Path(folder, "hanging.py").write_text(ESTIMATORS)
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=budget + 60)
        except subprocess.TimeoutExpired:
            return inf
        if done.returncode not in (1, 3) or not Path(folder, "theory-report", "results.json").exists():
            raise click.ClickException(f"Seed {seed} ended with status {done.returncode}:\n{done.stderr}")
        return time.time() - Path(folder, "started").stat().st_mtime - budget


@click.command(help=__doc__)
@click.option("--runs", default=50, show_default=True)
@click.option("--time-budget", default=4.0, show_default=True)
@click.option("--at-once", default=1, show_default=True, help="Runs at the same time.")
def main(runs: int, time_budget: float, at_once: int) -> None:
    with ThreadPoolExecutor(at_once) as threads:
        overruns = list(threads.map(partial(overrun, budget=time_budget), range(runs)))
    in_time = sum(seconds <= ALLOWED_SECONDS for seconds in overruns)
    click.echo(
        f"{in_time} of {runs} runs ended within {ALLOWED_SECONDS} s of their budget "
        f"(median {median(overruns):.1f} s, longest {max(overruns):.1f} s)."
    )
    sys.exit(in_time < runs)


if __name__ == "__main__":
    main()
