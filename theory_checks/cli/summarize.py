"""theory-checks summarize"""

from pathlib import Path
from typing import Any

import click

from theory_checks.cli.options import baseline_option, combine_options, judging_options, out_option, save_and_exit
lazy from theory_checks.api import summarize as summarize_table
lazy from theory_checks.cli.factors import parse_claims, parse_lists

file_options = combine_options(
    click.argument("file", type=click.Path(path_type=Path)),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, or the object in an R file."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where the file leaves it open."),
    click.option("--encoding", metavar="NAME", help="Of a text file.  [default: UTF-8, or its byte-order mark]"),
)


@click.command()
@click.option("--estimate", multiple=True, metavar="COLUMN", help="In a wide table, one for each method.")
@click.option("--true", multiple=True, metavar="VALUE_OR_COLUMN", help="The estimand's true value.")
@click.option("--se", multiple=True, metavar="COLUMN", help="Standard errors; one for each --estimate.")
@click.option("--variance", multiple=True, metavar="COLUMN", help="Variances, in place of --se.")
@click.option("--df", multiple=True, metavar="VALUE_OR_COLUMN", help="Degrees of freedom, for t intervals.")
@click.option("--lower", multiple=True, metavar="COLUMN", help="Lower confidence limits.")
@click.option("--upper", multiple=True, metavar="COLUMN", help="Upper confidence limits.")
@click.option("--pvalue", multiple=True, metavar="COLUMN", help="P-values. Alone, they need no --estimate or --true.")
@click.option("--method", multiple=True, metavar="COLUMN", help="Which method a row belongs to. It may be repeated.")
@click.option("--by", multiple=True, metavar="COLUMN", help="A column that tells scenarios apart.")
@click.option("--replication", metavar="COLUMN", help="Which data set a row came from. It pairs the methods.")
@click.option("--where", multiple=True, metavar="COLUMN=A,B", help="Read only the rows that have these values.")
@click.option("--reference", metavar="METHOD", help="The method to compare with.  [default: the first]")
@click.option(
    "--claim", "claims", multiple=True, metavar="NAME", help="What must hold of every method in every scenario."
)
@click.option("--null", type=float, default=0.0, help="Power is the share of intervals that exclude it.  [default: 0]")
@judging_options
@baseline_option
@file_options
@out_option
def summarize(file: Path, out: Path, where: tuple[str, ...], claims: tuple[str, ...], **arguments: Any) -> None:
    """Judge estimators from a file of simulation results.

    FILE has one row for each replication. It may be CSV, TSV, Excel, Parquet, Stata or R. A study's own
    replications.csv.gz needs no column to be named.
    """
    report = summarize_table(file, where=parse_lists("--where", where), claims=parse_claims(claims), **arguments)
    save_and_exit(report, out)
