"""theory-checks list"""

import click

lazy from theory_checks.claims.registry import CLAIMS
lazy from theory_checks.theorems.catalogue import THEOREMS
lazy from theory_checks.theorems.catalogue.pieces import PIECE_THEOREMS
lazy from theory_checks.theorems.families import FAMILIES
lazy from theory_checks.theorems.terms import replaceable


@click.command("list")
def listing() -> None:
    """Show the theorems, the names for --use, and the claims."""
    sections = {
        "Theorems (verify -k)": {
            x.id: f"{x.statement} [{', '.join(family.name for family in FAMILIES if not x.unmet(family))}]"
            for x in THEOREMS
        },
        "Further theorems on your own model (verify --model)": {x.id: x.statement for x in PIECE_THEOREMS},
        "Estimators (verify --use)": {
            name: f"one sample in; {', '.join(x)} out" for name, x in replaceable(FAMILIES).items()
        },
        "Claims (audit --claim)": {name: claim.statement for name, claim in CLAIMS.items()},
    }
    page = click.HelpFormatter(max_width=120)
    for title, rows in sections.items():
        with page.section(title):
            page.write_dl(list(rows.items()), col_max=36)
    click.echo(page.getvalue(), nl=False)
