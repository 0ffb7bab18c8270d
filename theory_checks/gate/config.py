"""Read [tool.theory-checks], and resolve settings from the defaults, a profile, that table and the call, in that order.

Every pytest run imports this module, so it imports no heavy package.
"""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from pathlib import Path
from typing import Any

from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.gate.output_directory import format_path
lazy from theory_checks.settings import Settings

# No profile changes a tolerance or a margin, so a verdict at a point means the same in each. The values are
# conventions: `thorough` allows more points, calls and observations, and `quick` fewer points.
PROFILES: dict[str, dict[str, int]] = {
    "quick": {"points": 8},
    "default": {},
    "thorough": {"points": 100, "max_calls": 2_048_000, "max_observations": 8_000_000_000},
}
CHECK_ID_PATTERN = re.compile(r"([\w-]+)\[(.+)\]", re.DOTALL)

_PATH_KEYS = ("out", "baseline")
_PROJECT_KEYS = ("profile", *_PATH_KEYS, "waivers")
_PER_RUN_SETTINGS = ("resume", "journal")


@dataclass(frozen=True)
class WaiverSpec:
    """One table of [[tool.theory-checks.waivers]]."""

    id: str
    reason: str
    expires: date | None = None
    """The last day on which the waiver applies."""
    errors: bool = False
    """Whether the waiver also covers the verdict `error`."""
    refuted: bool = True
    """Whether the waiver covers a refutation. In the configuration, the default is false if `errors` is true."""


@dataclass(frozen=True)
class Config:
    """A project's [tool.theory-checks]. `Config()` stands for a project without one."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    profile: str = "default"
    out: Path | None = None
    baseline: Path | None = None
    waivers: Mapping[str, WaiverSpec] = field(default_factory=dict)
    is_ignored: bool = False
    """The run was given --no-config, so its replay command needs that option too."""

    def is_quick(self, profile: str | None) -> bool:
        """Whether a run with `profile` evaluates fewer points than the project's own profile."""
        return profile == "quick" and self.profile != "quick"


IGNORED = Config(is_ignored=True)


def resolve_settings(config: Config | None = None, profile: str | None = None, **overrides: Any) -> Settings:
    """Return the settings of one run. `config` defaults to that of the working directory's project."""
    config = config or find_config()
    profile = profile or config.profile
    if profile not in PROFILES:
        raise build_unknown_name_error("profile", profile, PROFILES)
    given = {name: value for name, value in overrides.items() if value is not None}
    return Settings().updated(**{**PROFILES[profile], **config.settings, **given})


def find_config(start: Path | None = None) -> Config:
    """Read and validate the nearest pyproject.toml, in `start` or above it."""
    file = _find_project_file(start or Path.cwd())
    if file is None:
        return Config()
    try:
        tools = _read_tool_tables(file)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {format_path(file)}: {getattr(error, 'strerror', error)}.") from None
    if "theory_checks" in tools:
        raise UsageError(f"{format_path(file)} has [tool.theory_checks]. The table is called [tool.theory-checks].")
    try:
        return _parse_config(tools.get("theory-checks", {}), file.parent)
    except UsageError as error:
        raise UsageError(f"In [tool.theory-checks] of {format_path(file)}: {error}") from None


def read_unvalidated_config(start: Path) -> dict[str, Any]:
    """Return [tool.theory-checks] with `out` and `baseline` as paths, or an empty dict if it cannot be read."""
    if file := _find_project_file(start):
        with suppress(OSError, ValueError, LookupError, TypeError):
            table = dict(_read_tool_tables(file)["theory-checks"])
            paths = {key: table.pop(key, None) for key in _PATH_KEYS}
            return table | {key: file.parent / path for key, path in paths.items() if isinstance(path, str)}
    return {}


def _find_project_file(start: Path) -> Path | None:
    candidates = (directory / "pyproject.toml" for directory in (start, *start.parents))
    return next(filter(Path.is_file, candidates), None)


def _read_tool_tables(file: Path) -> dict[str, Any]:
    return tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {})


def _parse_config(table: Any, directory: Path) -> Config:
    if not isinstance(table, dict):
        raise UsageError("Write it as one table.")
    setting_keys = [name.replace("_", "-") for name in Settings.model_fields if name not in _PER_RUN_SETTINGS]
    valid_keys = [*_PROJECT_KEYS, *setting_keys]
    for key, value in table.items():
        if key.replace("_", "-") not in valid_keys:
            raise build_unknown_name_error("key", key, valid_keys)
        if "_" in key and key.replace("_", "-") in table:
            raise UsageError(f"{key} is set twice, once with hyphens.")
        if key in ("profile", *_PATH_KEYS) and not isinstance(value, str):
            raise UsageError(f"{key} must be text in quotes, not {value!r}.")
    config = Config(
        settings={key.replace("-", "_"): value for key, value in table.items() if key not in _PROJECT_KEYS},
        profile=table.get("profile", "default"),
        waivers=_parse_waivers(table.get("waivers", [])),
        **{key: directory / table[key] for key in _PATH_KEYS if key in table},
    )
    resolve_settings(config)  # Raises UsageError for an invalid value.
    return config


def _parse_waivers(tables: Any) -> dict[str, WaiverSpec]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError("Write each waiver as a table of its own, headed [[tool.theory-checks.waivers]].")
    waivers: dict[str, WaiverSpec] = {}
    for waiver in map(_parse_waiver, tables):
        if waiver.id in waivers:
            raise UsageError(f"{waiver.id} has two waivers.")
        waivers[waiver.id] = waiver
    return waivers


def _parse_waiver(table: dict[str, Any]) -> WaiverSpec:
    valid_keys = [x.name for x in fields(WaiverSpec)]
    if unknown_keys := table.keys() - valid_keys:
        raise build_unknown_name_error("key of a waiver", min(unknown_keys), valid_keys)
    check_id = table.get("id")
    if not isinstance(check_id, str) or not CHECK_ID_PATTERN.fullmatch(check_id):
        raise UsageError(
            f"A waiver needs the id of a result, such as unbiased[tests/test_var.py::test_variance], not {check_id!r}."
        )
    reason = table.get("reason")
    if not isinstance(reason, str) or not reason.strip():
        raise UsageError(f"The waiver for {check_id} needs a reason.")
    errors = table.get("errors", False)
    refuted = table.get("refuted", not errors)
    for key, value in {"errors": errors, "refuted": refuted}.items():
        if not isinstance(value, bool):
            raise UsageError(f"In the waiver for {check_id}, {key} must be true or false, not {value!r}.")
    expires = _parse_expiry_date(table["expires"], check_id) if "expires" in table else None
    return WaiverSpec(check_id, reason, expires, errors, refuted)


def _parse_expiry_date(value: object, check_id: str) -> date:
    try:
        return datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise UsageError(f"The waiver for {check_id} expires on {value!r}. Write a date as year-month-day.") from None
