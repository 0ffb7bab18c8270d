"""theory-checks study"""

from pathlib import Path
from typing import Any

import click
lazy import pandas as pd

from theory_checks.cli.options import design_options, run_options, run_spec
from theory_checks.errors import UsageError
lazy from theory_checks.arguments import import_object
lazy from theory_checks.cli.factors import parse_claims, parse_factors, parse_lists
lazy from theory_checks.cli.notation import parse_design, parse_values
lazy from theory_checks.introspection import describe_exception
lazy from theory_checks.studies.spec import StudySpec


@click.command()
@click.argument("methods", nargs=-1, required=True, metavar="[NAME=]module:function...")
@design_options
@click.option("--n", "sizes", multiple=True, metavar="N,N,...", help="Sample sizes, unless the scenarios have them.")
@click.option("--scenario", "rows", multiple=True, metavar="'n=50, effect=0'", help="One scenario; it may be repeated.")
@click.option("--scenarios", metavar="FILE.csv|module:object", help="A table of scenarios, or a list of dicts.")
@click.option(
    "--method-parameter",
    "method_parameters",
    multiple=True,
    metavar="NAME=A,B",
    help="Values to pass to the methods that take NAME.",
)
@click.option("--measure", "measures", multiple=True, metavar="[NAME=]module:function", help="A measure of your own.")
@click.option(
    "--cache",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keep fits here, and make only those that are missing.",
)
@click.option("--replications", type=int, default=1000, help="Samples in each scenario.  [default: 1000]")
@click.option("--reference", metavar="NAME", help="The method to compare with.  [default: the first]")
@click.option("--null", type=float, default=0.0, help="Power is the share of intervals that exclude it.  [default: 0]")
@run_options
def study(
    methods: tuple[str, ...],
    family: str | None,
    known: tuple[str, ...],
    model: str | None,
    target: str | None,
    claims: tuple[str, ...],
    returns: str,
    sizes: tuple[str, ...],
    rows: tuple[str, ...],
    scenarios: str | None,
    method_parameters: tuple[str, ...],
    measures: tuple[str, ...],
    cache: Path | None,
    replications: int,
    reference: str | None,
    null: float,
    **options: Any,
) -> None:
    """Run several methods on the same samples, in every combination of the listed values.

    To judge a claim in some scenarios only, write --claim 'power(effect=[0.5, 1])'.
    """
    spec = StudySpec(
        methods=_parse_named_paths("methods", methods),
        **parse_design(family, known, model, target),
        n=parse_values(",".join(sizes)) if sizes else None,
        scenarios=_read_scenarios(rows, scenarios),
        method_parameters=parse_lists("--method-parameter", method_parameters),
        measures=_parse_named_paths("measures", measures),
        cache=cache,
        replications=replications,
        claims=parse_claims(claims),
        returns=returns,
        reference=reference,
        null=null,
    )
    run_spec(spec, **options)


def _read_scenarios(rows: tuple[str, ...], source: str | None) -> Any:
    if source is None:
        return [parse_factors("--scenario", row) for row in rows] or None
    if rows:
        raise UsageError("Give either --scenarios or --scenario.")
    if not source.lower().endswith(".csv"):
        return import_object(source)
    try:
        return pd.read_csv(Path(source), float_precision="round_trip", keep_default_na=False, na_values=[""])
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read --scenarios {source}: {describe_exception(error)}.") from None


def _parse_named_paths(noun: str, arguments: tuple[str, ...]) -> dict[str, str]:
    import_paths = {}
    for argument in arguments:
        name, _, import_path = argument.rpartition("=")
        import_paths[name or import_path.rpartition(":")[2]] = import_path
    if len(import_paths) < len(arguments):
        raise UsageError(f"Two {noun} have one name. Write NAME=module:function.")
    return import_paths
