"""Errors that name their cause."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import StrEnum
from importlib.util import find_spec

from theory_reports.failures import show_messages


class StopReason(StrEnum):
    """Why a run stopped early. The values are the text of `Document.interrupted`."""

    OUT_OF_TIME = "The time budget ran out."
    INTERRUPTED = "The run was interrupted."


class UsageError(ValueError):
    """A wrong call or bad input. The message names the cause and the correction."""

    def __init__(self, message: str) -> None:
        super().__init__(show_messages(message))


def build_unknown_name_error(kind: str, name: object, choices: Iterable[str]) -> UsageError:
    """An error that suggests the nearest choice, and lists them all when they are few."""
    choices = list(choices)
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    suggestion = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" The choices are: {', '.join(choices)}." if 0 < len(choices) <= 30 else ""
    return UsageError(f"Unknown {kind} {name!r}.{suggestion}{listing}")


def require_extra(extra: str, module: str, purpose: str) -> None:
    if not find_spec(module):
        raise UsageError(f"{purpose} needs the extra {extra!r}. Install it: pip install 'theory-checks[{extra}]'")


class NotApplicableError(Exception):
    """A condition of the claim does not hold. The message names the condition."""


class ModelError(Exception):
    """The model, not the estimator, is at fault."""
