"""theory-checks report"""

from pathlib import Path

import click

from theory_checks.errors import UsageError
lazy from theory_checks.report import load
lazy from theory_reports.storage import save_views


@click.command()
@click.argument("results", type=click.Path(path_type=Path), metavar="RESULTS.json")
@click.option(
    "--out", type=click.Path(path_type=Path, file_okay=False), metavar="DIR", help="[default: beside the results]"
)
@click.option("--chart", nargs=2, metavar="NAME FILE", help="Save one chart as .svg, .pdf or .png, and nothing else.")
@click.option("--list-charts", is_flag=True, help="Show the names of the charts.")
def report(results: Path, out: Path | None, chart: tuple[str, str] | None, list_charts: bool) -> None:
    """Rebuild the report from a results file."""
    loaded = load(results)
    try:
        if list_charts:
            click.echo("\n".join(loaded.chart_names()))
        elif chart:
            loaded.save_chart(*chart)
        else:
            folder = out or (results if results.is_dir() else results.parent)
            save_views(loaded.marked_document, folder)
            click.echo(f"Report: {folder / 'report.html'}")
    except (OSError, ValueError) as error:
        raise UsageError(str(error)) from error
