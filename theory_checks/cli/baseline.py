"""theory-checks baseline"""

from pathlib import Path

import click

from theory_checks.errors import UsageError
lazy from theory_checks.gate.config import find_config
lazy from theory_checks.gate.merging import merge_into_baseline
lazy from theory_checks.gate.output_directory import DEFAULT_OUTPUT_DIRECTORY, build_write_error, format_path
lazy from theory_checks.report import load
lazy from theory_reports.failures import withhold_messages
lazy from theory_reports.formatting import counted, plain
lazy from theory_reports.storage import RESULTS, write_atomically


@click.command()
@click.argument("file", type=click.Path(path_type=Path), required=False, metavar="[BASELINE.json]")
@click.option(
    "--from", "source", type=click.Path(path_type=Path), metavar="RESULTS.json", help="[default: the last report]"
)
def baseline(file: Path | None, source: Path | None) -> None:
    """Accept the last run's results into a baseline.

    Checks that the run left out stay in the baseline. Without a file, it is the one in [tool.theory-checks].
    """
    config = find_config()
    if not (file := file or config.baseline):
        raise UsageError("Name the baseline's file, here or as `baseline` in [tool.theory-checks].")
    file = file / RESULTS if file.is_dir() else file
    run = load(source or format_path(config.out or DEFAULT_OUTPUT_DIRECTORY)).marked_document
    old = load(format_path(file)).marked_document if file.exists() else None
    new = merge_into_baseline(old, run).resolve_messages(withhold_messages)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file.resolve(), new.model_dump_json().encode())
    except OSError as error:
        raise build_write_error(file, error) from None
    before, after = ({x.id: x.verdict.value for x in y.results} if y else {} for y in (old, new))
    worse = {x.id for x in run.changes or [] if x.kind == "worse"}
    for name in before | after:
        if before.get(name, "pass") != after.get(name) or name in worse:
            verdicts = f"{before.get(name, 'absent')} -> {after.get(name, 'removed')}"
            click.echo(plain(f"{name}: {verdicts}{', worse' if name in worse else ''}"))
    ran = len(after.keys() & {x.id for x in run.results})
    click.echo(f"{format_path(file)} has {counted(len(after), 'check')}: {ran} from this run, {len(after) - ran} kept.")
