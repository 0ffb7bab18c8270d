"""Time `summarize` on a large CSV file, as a ratio to pandas.read_csv in the same run.

python benchmarks/summarize.py [--rows 1000000] [--scenarios 10]
"""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd

import theory_checks as tc

METHODS = ["ols", "ridge", "huber", "median"]
COLUMNS = {"estimate": "b", "true": 0.5, "se": "se", "method": "method", "by": "scenario", "replication": "dataset"}
CLAIMS = ["unbiased", "standard-error", "coverage", "no-worse"]


def study(rows: int, scenarios: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    levels = [range(scenarios), range(rows // scenarios // len(METHODS)), METHODS]
    frame = pd.MultiIndex.from_product(levels, names=["scenario", "dataset", "method"]).to_frame(index=False)
    return frame.assign(b=rng.normal(0.5, 0.1, len(frame)), se=np.sqrt(rng.chisquare(99, len(frame)) / 99) / 10)


def seconds(task: Callable[[], object]) -> float:
    """CPU time, with that of child processes."""

    def once() -> float:
        start = sum(os.times()[:4])
        task()
        return sum(os.times()[:4]) - start

    return min(once() for _ in range(3))


def command(file: Path) -> None:
    options = [f"--{name}={value}" for name, value in (COLUMNS | {"out": file.parent / "report"}).items()]
    program = "from theory_checks.cli.summarize import summarize; summarize()"
    subprocess.run([sys.executable, "-c", program, file, *options], check=True, capture_output=True)


@click.command()
@click.option("--rows", default=1_000_000)
@click.option("--scenarios", default=10)
def main(rows: int, scenarios: int) -> None:
    with TemporaryDirectory() as folder:
        file = Path(folder) / "study.csv"
        study(rows, scenarios).to_csv(file, index=False)
        base = seconds(lambda: pd.read_csv(file))
        print(f"{rows:,} rows, {file.stat().st_size / 1e6:.0f} MB. pandas.read_csv takes {base:.2f} s. Least CPU of 3:")
        tasks = {
            "tc.summarize": lambda: tc.summarize(file, **COLUMNS),
            "tc.summarize, four claims": lambda: tc.summarize(file, **COLUMNS, reference="ols", claims=CLAIMS),
            "the command, with start-up and the report": lambda: command(file),
        }
        for name, task in tasks.items():
            taken = seconds(task)
            print(f"{name:<42} {taken:5.2f} s {taken / base:5.1f} × read_csv")


if __name__ == "__main__":
    main()
