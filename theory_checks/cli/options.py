"""The options that the commands share, and the code that runs a plan and writes its report."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, NoReturn

import click
lazy from rich.console import Console

from theory_checks.gate.config import read_unvalidated_config
from theory_checks.gate.output_directory import (
    DEFAULT_OUTPUT_DIRECTORY,
    archive_previous_report,
    build_write_error,
    format_path,
)
from theory_reports.output_directory import REPLICATIONS, REPORT_FILES
lazy from theory_checks.api import Spec
lazy from theory_checks.gate.config import IGNORED, find_config, resolve_settings
lazy from theory_checks.gate.gate import Gate
lazy from theory_checks.report import Report
lazy from theory_checks.running.runner import run_plan
lazy from theory_reports.terminal import show

Decorator = Callable[[Any], Any]


def combine_options(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


class _OutputOption(click.Option):
    """The --out option of a command that writes a report."""


def archive_old_report(command: click.Command, parent: click.Context, arguments: list[str]) -> None:
    """Archive the report in --out before the options are checked, so that a wrong call leaves no stale report."""
    if not any(isinstance(parameter, _OutputOption) for parameter in command.params):
        return
    lenient = click.Context(command, parent, resilient_parsing=True, ignore_unknown_options=True)
    parsed, _, _ = command.make_parser(lenient).parse_args(list(arguments))
    if not set(arguments) & set(parent.help_option_names):
        table = read_unvalidated_config(Path.cwd())
        out = parsed.get("out") or (None if "config" in parsed else table.get("out")) or DEFAULT_OUTPUT_DIRECTORY
        writes = [*REPORT_FILES, REPLICATIONS] if command.name == "study" else REPORT_FILES
        archive_previous_report(
            Path(format_path(out)), [parsed.get("baseline"), table.get("baseline")], arguments, writes
        )


def _get_default_output_directory() -> Path:
    config = click.get_current_context().params.get("config") or find_config()
    return Path(format_path(config.out or DEFAULT_OUTPUT_DIRECTORY))


def _require_writable(context: click.Context, parameter: click.Parameter, directory: Path) -> Path:
    """Fail before the run if `directory` cannot be written, so that no results are lost."""
    nearest_existing = next(path for path in (directory.absolute(), *directory.absolute().parents) if path.exists())
    click.Path(file_okay=False, writable=True).convert(nearest_existing, parameter, context)
    return directory


out_option = click.option(
    "--out",
    cls=_OutputOption,
    type=click.Path(path_type=Path),
    default=_get_default_output_directory,
    callback=_require_writable,
    metavar="DIR",
    help="Where the report goes.  [default: theory-report]",
)


def _parse_thresholds(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    pairs = [text.rpartition("=") for text in texts]
    limits = {claim: click.FLOAT(value, parameter, context) for claim, _, value in pairs}
    if "" in limits and len(limits) > 1:
        raise click.BadParameter("give one number, or CLAIM=NUMBER for each claim.")
    return limits.get("", limits or None)


def _parse_levels(context: click.Context, parameter: click.Parameter, levels: tuple[float, ...]) -> Any:
    return levels[0] if len(levels) == 1 else list(levels) or None


_BY_CLAIM: dict[str, Any] = {"multiple": True, "callback": _parse_thresholds, "metavar": "[CLAIM=]NUMBER"}

model_options = combine_options(
    click.option("--family", help="A scipy.stats distribution: 'gamma(a=0.5..20, scale=1e-3..1e3)'."),
    click.option("--model", metavar="module:object", help="In place of a family: a tc.model or a tc.iid."),
)

returns_option = click.option(
    "--returns", default="estimate", metavar="KIND", help="estimate, estimate-se, interval, p-value or draws."
)

design_options = combine_options(
    model_options,
    click.option(
        "--known", multiple=True, metavar="NAME", help="A parameter of the family that the estimator is told."
    ),
    click.option("--target", help="A moment's or a parameter's name, parameters, a number, or module:function."),
    click.option(
        "--claim",
        "claims",
        multiple=True,
        metavar="NAME",
        help="What must hold, or a tc.expectation as module:object. Without any, only measure.",
    ),
    returns_option,
)

judging_options = combine_options(
    click.option("--tolerance", **_BY_CLAIM, help="What a claim forgives, in its own unit."),
    click.option("--margin", **_BY_CLAIM, help="What a pass guarantees, in the same unit."),
    click.option("--false-alarm", type=float, help="The chance that correct code fails.  [default: 1e-6; tables 1e-3]"),
    click.option("--mcse", type=click.Choice(["robust", "simsum"]), help="simsum gives Stata's Monte Carlo errors."),
    click.option("--rtol", type=float, help="The estimator's relative numerical accuracy."),
    click.option("--atol", type=float, help="The estimator's absolute numerical accuracy."),
    click.option("--level", type=float, help="Nominal coverage.  [default: 0.95]"),
    click.option(
        "--alpha",
        type=float,
        multiple=True,
        callback=_parse_levels,
        help="A test's level; it may be repeated.  [default: 0.05]",
    ),
    click.option("--power", type=float, help="What the claim power asks for.  [default: 0.8]"),
    click.option("--allow-failures", type=float, metavar="SHARE", help="The share of fits that may fail."),
)

running_options = combine_options(
    click.option("--seed", metavar="N|random", help="The run's seed.  [default: 0]"),
    click.option("--workers", type=int, help="Worker processes; 0 runs in this one.  [default: the cores, up to 8]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this dask scheduler."),
    click.option("--time-budget", type=float, metavar="SECONDS", help="Stop then, leaving the rest inconclusive."),
    click.option("--call-timeout", type=float, metavar="SECONDS", help="When a call counts as hung.  [default: 60]"),
)
search_options = combine_options(
    click.option("--profile", metavar="NAME", help="quick, default or thorough."),
    click.option("--first-point", "first_point", multiple=True, metavar="n=2,scale=1", help="A point to try first."),
    click.option("--points", type=int, help="Points to try for each claim.  [default: 25]"),
    click.option("--max-calls", type=int, help="The budget of calls at one point."),
    click.option("--max-observations", type=int, help="The budget of observations at one point."),
)


def _resolve_config(context: click.Context, parameter: click.Parameter, is_set: bool) -> Any:
    if not is_set:
        return None
    return IGNORED


baseline_option = click.option("--baseline", metavar="RESULTS.json", help="An earlier run, whose failures are known.")

_config_option = click.option(
    "--no-config", "config", is_flag=True, is_eager=True, callback=_resolve_config, help="Ignore [tool.theory-checks]."
)


def _add_resume_option(command: Any) -> Any:
    """Add --resume. Progress is saved beside the report even without it, since any run may be cut short."""

    @wraps(command)
    def with_journal(*, out: Path, resume: bool, **options: Any) -> Any:
        return command(out=out, journal=out, resume=out if resume else None, **options)

    return click.option("--resume", is_flag=True, help="Continue the unfinished run that --out holds.")(with_journal)


_save_messages_option = click.option(
    "--save-messages", is_flag=True, default=None, help="Include exception and warning messages in the saved files."
)

run_options = combine_options(
    judging_options,
    running_options,
    baseline_option,
    _save_messages_option,
    _config_option,
    out_option,
    _add_resume_option,
)


def run_spec(spec: Spec, out: Path, baseline: str | None, **settings: Any) -> NoReturn:
    """Run `spec` under the project's waivers and baseline, write the report to `out`, and exit."""
    gate = Gate.load(baseline, settings, out)
    plan = gate.prepare_plan(spec.build_plan(resolve_settings(**settings)))
    document, cells = run_plan(plan, gate, progress_in_logs=True)
    document = gate.add_checks_missing_from(plan, document)
    save_and_exit(Report(document, plan, cells), out)


def save_and_exit(report: Report, out: Path) -> NoReturn:
    """Print the verdicts, write the files, and exit with the run's status."""
    try:
        report.save(out)
    except OSError as error:
        raise build_write_error(out, error) from error
    finally:
        show(report.document, Console())
    click.echo(f"Report: {out / 'report.html'}")
    raise SystemExit(report.status)
