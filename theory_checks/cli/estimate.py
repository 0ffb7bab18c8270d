"""theory-checks estimate"""

from pathlib import Path
from typing import Any

import click

from theory_checks.cli.options import out_option, save_and_exit
from theory_checks.cli.summarize import file_options
lazy from theory_checks.estimation.estimate import estimate as estimate_parameters


@click.command()
@click.option("--column", required=True, metavar="COLUMN", help="The observations.")
@click.option(
    "--family",
    required=True,
    metavar="NAME",
    help="normal, bernoulli, binomial, poisson, exponential, gamma, or uniform (from 0).",
)
@click.option("--trials", type=click.IntRange(min=1), help="For the binomial: the trials behind each count.")
@click.option("--level", type=float, help="Nominal coverage.  [default: 0.95]")
@click.option("--seed", metavar="N|random", help="The simulation's seed.  [default: 0]")
@click.option("--max-calls", type=int, help="The most samples to simulate for each estimate.  [default: 64000]")
@click.option("--time-budget", type=float, metavar="SECONDS", help="The most time to spend on each estimate.")
@file_options
@out_option
def estimate(file: Path, out: Path, **arguments: Any) -> None:
    """Fit a family to a column of data, and say how far to trust the estimates.

    Gives the maximum likelihood and moment estimates with standard errors, then simulates their bias and coverage
    at this sample size and the fitted parameters. FILE may be CSV, TSV, Excel, Parquet, Stata or R.
    """
    save_and_exit(estimate_parameters(file, **arguments), out)
