"""The command line. Commands import what they need when they run, so that --help is instant."""

import io
import sys
from typing import Any

import click

from theory_checks.cli.audit import audit
from theory_checks.cli.baseline import baseline
from theory_checks.cli.detectable_effect import detectable_effect
from theory_checks.cli.estimate import estimate
from theory_checks.cli.listing import listing
from theory_checks.cli.options import archive_old_report
from theory_checks.cli.replay import replay
from theory_checks.cli.report import report
from theory_checks.cli.sample_size import sample_size
from theory_checks.cli.study import study
from theory_checks.cli.summarize import summarize
from theory_checks.cli.verify import verify
from theory_checks.errors import UsageError
from theory_checks.simulation.workers.forkserver import start_server

_SIMULATING_COMMANDS = ("audit", "detectable-effect", "replay", "sample-size", "study", "verify")


class _UsageException(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def resolve_command(self, context: click.Context, arguments: list[str]) -> Any:
        name, command, rest = super().resolve_command(context, arguments)
        if command and not context.resilient_parsing:
            archive_old_report(command, context, rest)
        return name, command, rest

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except UsageError as error:
            raise _UsageException(str(error)) from error


@click.group(
    cls=_Commands,
    commands=[
        verify,
        audit,
        study,
        summarize,
        sample_size,
        detectable_effect,
        estimate,
        replay,
        report,
        baseline,
        listing,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="theory-checks")
def main() -> None:
    """Property-based verification for statistical estimators.

    Exit status: 0 everything claimed holds; 1 a claim is refuted, or the estimator broke; 2 a wrong call;
    3 something claimed is undecided or does not apply.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if click.get_current_context().invoked_subcommand in _SIMULATING_COMMANDS:
        start_server()
