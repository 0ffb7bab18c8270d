"""Archive the previous report when a run starts, so that a failed run leaves no stale report.

This precedes the validation of options and configuration, in every pytest run, so it imports no heavy package.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from theory_checks.errors import UsageError
from theory_reports import output_directory
from theory_reports.output_directory import REPLICATIONS, REPORT_FILES, RESULTS

DEFAULT_OUTPUT_DIRECTORY = "theory-report"


def archive_previous_report(
    directory: Path, baselines: Iterable[Any], arguments: Iterable[str] = (), writes: Iterable[str] = REPORT_FILES
) -> None:
    """Archive the report in `directory`, and raise UsageError if the files in `writes` would replace any other file.

    The `baselines` stay in place, as does any file named in the command-line `arguments`, which the run may read.
    """
    baseline_files = {_resolve_path(Path(x) / RESULTS if os.path.isdir(x) else x) for x in baselines if x}
    argument_files = {_resolve_path(x) for argument in arguments for x in (argument, argument.partition("=")[2])}
    input_files = baseline_files | argument_files
    existing_names = [name for name in (*REPORT_FILES, REPLICATIONS) if os.path.exists(directory / name)]
    kept_names = [name for name in existing_names if _resolve_path(directory / name) in input_files]
    if REPLICATIONS in kept_names and output_directory.is_ours(directory / REPLICATIONS):
        raise _build_input_overwrite_error(directory / REPLICATIONS)  # The study's report is still valid, so it stays.
    try:
        for file in input_files:
            if os.path.dirname(file) == _resolve_path(directory):
                output_directory.protect_input(Path(file))
        output_directory.archive_report(directory, keep=kept_names)
        output_directory.refuse_others_files(directory, writes)
    except OSError as error:
        raise build_write_error(directory, error) from None
    if RESULTS in kept_names and _resolve_path(directory / RESULTS) in baseline_files:
        raise build_baseline_overwrite_error(directory / RESULTS)
    if RESULTS in kept_names and output_directory.is_ours(directory / RESULTS):
        raise _build_input_overwrite_error(directory / RESULTS)


def _build_input_overwrite_error(path: Path) -> UsageError:
    return UsageError(
        f"This run's report would replace its input, {format_path(path)}. Choose another directory with --out."
    )


def build_baseline_overwrite_error(path: str | os.PathLike[str]) -> UsageError:
    return UsageError(
        f"This run would overwrite its baseline, {format_path(path)}, and so accept its own new failures next time. "
        "Keep the baseline outside the output directory, and update it with `theory-checks baseline`."
    )


def build_write_error(path: Path, error: OSError) -> UsageError:
    if error.strerror:
        return UsageError(f"Cannot write to {format_path(path)}: {error.strerror}.")
    return UsageError(str(error))


def format_path(path: str | os.PathLike[str], start: Path | None = None) -> str:
    """Format `path` for a message or a command, relative to `start` (default: the working directory)."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # `path` is on another drive.
        return Path(path).name


def _resolve_path(path: str | os.PathLike[str]) -> str:
    return os.path.normcase(os.path.realpath(path))
