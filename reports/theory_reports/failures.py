"""The kinds of failed fit, and the markup that keeps exception messages out of saved files.

An exception's description is interpolated into reasons and notes at every layer, and crosses process boundaries as
text. It therefore carries its own delimiters, which are resolved once, where the text is displayed or saved.
"""

import re
from enum import StrEnum


class FailureKind(StrEnum):
    """Why a fit failed. `missing` is NaN, `invalid` is out of range, and `crashed` includes a timeout."""

    RAISED = "raised"
    UNREADABLE = "unreadable"
    MISSING = "missing"
    INVALID = "invalid"
    CRASHED = "crashed"


# Unicode reserves these noncharacters for a program's internal use.
START = "\ufdd0"
_SEPARATOR = "\ufdd1"
_END = "\ufdd2"
_DELIMITERS = dict.fromkeys(map(ord, START + _SEPARATOR + _END))
# The closing delimiters are optional, so that a truncated description is withheld too.
_MARKED = re.compile(
    f"{START}(?P<type>[^:{_SEPARATOR}]*)(?P<message>[^{_SEPARATOR}]*){_SEPARATOR}?(?P<location>[^{_END}]*){_END}?"
)


def mark_exception(type_name: str, message: str, location: str = "") -> str:
    """Describe an exception or a warning, with delimiters around its `message`."""
    suffix = f": {message.translate(_DELIMITERS)}" if message else ""
    return f"{START}{type_name}{suffix}{_SEPARATOR}{location}{_END}"


def show_messages(text: str) -> str:
    """Return `text` for Python and the terminal: each exception's type and message."""
    return _MARKED.sub(r"\g<type>\g<message>", text)


def withhold_messages(text: str) -> str:
    """Return `text` for a saved file: each exception's type and location."""
    return _MARKED.sub(r"\g<type>\g<location>", text)


def publish_messages(text: str) -> str:
    """Return `text` for a saved file under `save_messages`: each exception's type, message and location."""
    return _MARKED.sub(r"\g<type>\g<message>\g<location>", text)
