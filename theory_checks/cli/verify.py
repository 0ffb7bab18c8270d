"""theory-checks verify"""

from typing import Any

import click

from theory_checks.cli.options import model_options, returns_option, run_options, run_spec, search_options
from theory_checks.errors import UsageError
lazy from theory_checks.cli.notation import parse_design, parse_values
lazy from theory_checks.theorems.spec import build_verification_spec


@click.command()
@click.option(
    "-k", "selection", metavar="TEXT", help="Only the checks whose id contains TEXT; `and`, `or`, `not` work."
)
@model_options
@click.option("--known", multiple=True, metavar="NAME", help="A parameter of the family that the MLE is told.")
@click.option("--mle", metavar="module:function", help="The model's maximum likelihood estimator.")
@click.option("--n", "sizes", metavar="LOW..HIGH", help="The model's sample sizes.  [default: 20..200]")
@returns_option
@click.option("--use", multiple=True, metavar="NAME=module:function", help="Check yours in place of a bundled one.")
@search_options
@run_options
def verify(
    selection: str | None,
    family: str | None,
    model: str | None,
    known: tuple[str, ...],
    mle: str | None,
    sizes: str | None,
    returns: str,
    use: tuple[str, ...],
    first_point: tuple[str, ...],
    **options: Any,
) -> None:
    """Check the theorems of point estimation, on your model or on the bundled families."""
    design = parse_design(family, known, model, None) if family or model or known else {}
    spec = build_verification_spec(
        **design,
        mle=mle,
        n=parse_values(sizes) if sizes else None,
        returns=returns,
        use=_parse_replacements(use),
        selection=selection,
        first_point=first_point,
    )
    run_spec(spec, **options)


def _parse_replacements(use: tuple[str, ...]) -> dict[str, str]:
    import_paths = {}
    for text in use:
        name, equals, import_path = text.partition("=")
        if not equals or name in import_paths:
            raise UsageError(
                f"Cannot read --use {text!r}. Give each name once, as in sample_variance=my_module:my_var."
            )
        import_paths[name] = import_path
    return import_paths
