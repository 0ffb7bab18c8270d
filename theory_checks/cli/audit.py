"""theory-checks audit"""

from typing import Any

import click

from theory_checks.cli.options import design_options, run_options, run_spec, search_options
lazy from theory_checks.arguments import resolve_subject
lazy from theory_checks.audits.spec import AuditSpec
lazy from theory_checks.cli.notation import parse_design, parse_keyword, parse_values


@click.command()
@click.argument("estimator", metavar="module:function")
@design_options
@click.option("--n", "sizes", metavar="LOW..HIGH", help="Sample sizes.  [default: 10..200]")
@click.option("--kwarg", "keywords", multiple=True, metavar="NAME=VALUE", help="A keyword argument for the estimator.")
@click.option("--reference", metavar="module:function", help="A second estimator, run on the same samples.")
@click.option("--name", metavar="TEXT", help="What the report calls the estimator. No --kwarg value is then published.")
@search_options
@run_options
def audit(
    estimator: str,
    family: str | None,
    model: str | None,
    target: str | None,
    known: tuple[str, ...],
    sizes: str | None,
    claims: tuple[str, ...],
    keywords: tuple[str, ...],
    returns: str,
    reference: str | None,
    name: str | None,
    first_point: tuple[str, ...],
    **options: Any,
) -> None:
    """Test claims about an estimator, or survey what holds."""
    spec = AuditSpec(
        estimator=resolve_subject(estimator, dict(map(parse_keyword, keywords))),
        **parse_design(family, known, model, target),
        n=parse_values(sizes) if sizes else None,
        claims=claims or None,
        returns=returns,
        reference=reference,
        name=name,
        first_point=first_point,
    )
    run_spec(spec, **options)
