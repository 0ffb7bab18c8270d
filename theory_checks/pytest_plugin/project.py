"""The project's configuration and output directory, with pytest's command-line options applied."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pytest

from theory_checks.gate.config import find_config, read_unvalidated_config, resolve_settings
from theory_checks.gate.output_directory import DEFAULT_OUTPUT_DIRECTORY, archive_previous_report
from theory_reports.output_directory import kind_in
lazy from theory_checks.gate.gate import Gate

_INFORMATIONAL_OPTIONS = (
    *("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"),
    *("help", "version", "markers", "cacheshow"),
)


class Project:
    """The validated configuration. Creating one imports pydantic, so a run without checks never does."""

    def __init__(self, pytest_config: pytest.Config, random_seed: int) -> None:
        option = pytest_config.option
        config = find_config(pytest_config.rootpath)
        settings = {
            "seed": option.theory_seed,
            "profile": option.theory_profile,
            "save_messages": option.theory_save_messages,
        }
        resolve_settings(config, **settings)  # Raises UsageError for an invalid option.
        self.output_directory = get_output_directory(pytest_config, option)
        baseline = _get_baseline_option(pytest_config, option)
        self.gate = Gate.load(baseline, settings | {"config": config}, self.output_directory)
        self._command_line_settings = {name: value for name, value in settings.items() if value is not None}
        self._random_seed = random_seed

    def override_settings(self, declared_settings: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments for `resolve_settings`: `declared_settings`, overridden by the command line."""
        settings = {"config": self.gate.config} | declared_settings | self._command_line_settings
        if settings.get("seed", self.gate.config.settings.get("seed")) == "random":
            settings["seed"] = self._random_seed  # Every xdist worker has the same value.
        return settings


def is_informational_run(option: Namespace) -> bool:
    """Whether pytest runs no test, as with --collect-only or --help."""
    return any(getattr(option, name, None) for name in _INFORMATIONAL_OPTIONS)


def get_output_directory(config: pytest.Config, option: Namespace) -> Path:
    if option.theory_out:
        return config.invocation_params.dir / option.theory_out
    return read_unvalidated_config(config.rootpath).get("out", config.rootpath / DEFAULT_OUTPUT_DIRECTORY)


def archive_any_report(config: pytest.Config, option: Namespace) -> None:
    """Archive the report in the output directory, whichever command wrote it."""
    if is_informational_run(option):
        return
    baselines = [_get_baseline_option(config, option), read_unvalidated_config(config.rootpath).get("baseline")]
    arguments = map(str, config.invocation_params.args)
    archive_previous_report(get_output_directory(config, option), baselines, arguments)


def archive_pytest_report(config: pytest.Config, option: Namespace) -> None:
    """Archive pytest's own previous report. Another command's stays, since this run may have no checks."""
    if option.theory_out or kind_in(get_output_directory(config, option)) == "pytest":
        archive_any_report(config, option)


def _get_baseline_option(config: pytest.Config, option: Namespace) -> Path | None:
    return config.invocation_params.dir / option.theory_baseline if option.theory_baseline else None
