"""theory-checks sample-size"""

from typing import Any

import click

from theory_checks.cli.options import combine_options, model_options, returns_option
lazy from theory_checks import api
lazy from theory_checks.arguments import resolve_subject
lazy from theory_checks.cli.notation import parse_design, parse_keyword, parse_values

power_options = combine_options(
    click.option("--power", type=float, help="The power to reach.  [default: 0.8]"),
    click.option("--alpha", type=float, help="The test's level.  [default: 0.05]"),
    returns_option,
    click.option("--kwarg", "keywords", multiple=True, metavar="NAME=VALUE", help="A keyword argument for the test."),
    click.option("--max-calls", type=int, default=4500, help="The calls to make in all.  [default: 4500]"),
    click.option("--allow-failures", type=float, metavar="SHARE", help="The share of fits that may fail."),
    click.option("--seed", metavar="N|random", help="The run's seed.  [default: 0]"),
)


@click.command("sample-size")
@click.argument("test", metavar="module:function")
@model_options
@click.option("--n", "sizes", required=True, metavar="LOW..HIGH", help="The range to search.")
@power_options
def sample_size(
    test: str, family: str | None, model: str | None, sizes: str, keywords: tuple[str, ...], **arguments: Any
) -> None:
    """Find the sample size at which a test reaches a power. The exit status is 3 if the range does not hold it."""
    subject = resolve_subject(test, dict(map(parse_keyword, keywords)))
    design = parse_design(family, (), model, None)
    result = api.sample_size(subject, model=design["model"], n=parse_values(sizes), **arguments)
    click.echo(result.reason)
    raise SystemExit(0 if result else 3)
