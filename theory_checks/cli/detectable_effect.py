"""theory-checks detectable-effect"""

from typing import Any

import click

from theory_checks.cli.options import model_options
from theory_checks.cli.sample_size import power_options
lazy from theory_checks import api
lazy from theory_checks.arguments import resolve_subject
lazy from theory_checks.cli.notation import parse_design, parse_keyword


@click.command("detectable-effect")
@click.argument("test", metavar="module:function")
@model_options
@click.option("--n", required=True, type=int, help="The sample size.")
@click.option("--parameter", required=True, metavar="NAME", help="The parameter whose range is searched.")
@power_options
def detectable_effect(
    test: str, family: str | None, model: str | None, keywords: tuple[str, ...], **arguments: Any
) -> None:
    """Find the effect at which a test reaches a power. The exit status is 3 if the range does not hold it."""
    subject = resolve_subject(test, dict(map(parse_keyword, keywords)))
    design = parse_design(family, (), model, None)
    result = api.find_detectable_effect(subject, model=design["model"], **arguments)
    click.echo(result.reason)
    raise SystemExit(0 if result else 3)
