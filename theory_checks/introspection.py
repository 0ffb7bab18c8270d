"""Inspect users' code: where it comes from, its signature, its name, and where it raised an exception."""

import inspect
import re
import sysconfig
from annotationlib import Format
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from traceback import walk_tb
from types import FrameType
from typing import Any

from theory_reports.failures import mark_exception

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_MAX_MESSAGE_LENGTH = 200
_ROOT = r"(?:file://)?(?:[A-Za-z]:[\\/]+|/)"
_QUOTED_PATH = re.compile(rf"""(?<=['"]){_ROOT}[^'"]*[\\/]""")
_BARE_PATH = re.compile(rf"""(?<![\w.)\]/…]){_ROOT}(?:[^\s'"\\/:*?<>|()]+[\\/]+)+""")
_HOME = re.compile(r"(?:/home|/Users|[A-Za-z]:\\+Users)[\\/]+[^\s'\"\\/]+(?![^'\"]*[\\/])")
_OPTION_WORD = re.compile(r"(?=.{,15}$)[A-Za-z]+([_-][A-Za-z]+)*\d?")
_SECRET = re.compile(
    r"passw|passphrase|passcode|pwd|secret|token(?!s)|credential|apikey|login|cookie|bearer|oauth|authoriz|username"
    r"|(?<![a-z])(pass|pw|pin|key|auth|creds?|salt|dsn|ur[il]|conn|connection|host|user|account|session)(?![a-z])"
)


def get_package_name(module: str) -> str:
    return module.partition(".")[0]


@lru_cache(maxsize=4096)
def is_installed(location: str) -> bool:
    """Whether a file or directory belongs to the standard library or to an installed package."""
    path = Path(location)
    return "site-packages" in path.parts or "dist-packages" in path.parts or path.is_relative_to(_STANDARD_LIBRARY)


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature without evaluating its annotations, which may name a `TYPE_CHECKING` import."""
    return inspect.signature(function, annotation_format=Format.STRING)


def is_publishable(keyword: str, value: Any) -> bool:
    """Whether a bound argument may appear in a report: a number or a short option word, with no hint of a secret."""
    if _SECRET.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", keyword).lower()):
        return False
    if isinstance(value, str):
        return bool(_OPTION_WORD.fullmatch(value)) and not _SECRET.search(value.lower())
    return value is None or isinstance(value, int | float)


def get_function_name(function: Any, with_values: bool = True) -> str:
    """Return a short name, the same in every process. A withheld argument of a `partial` shows only its keyword."""
    if isinstance(function, partial):
        options = []
        for keyword, value in function.keywords.items():
            is_shown = with_values and value is not None and is_publishable(keyword, value)
            options.append(f"{keyword}={value!r}" if is_shown else keyword)
        return f"{get_function_name(function.func, with_values)}({', '.join(options)})"
    owner = getattr(getattr(function, "__self__", None), "name", None)
    name = getattr(function, "__name__", type(function).__name__).replace("<lambda>", "lambda")
    return f"{owner}.{name}" if isinstance(owner, str) else name


def describe_exception(error: BaseException, location: str | None = None) -> str:
    """Describe an exception or a warning, with the first line of its message marked as private.

    See `theory_reports.failures`. `location` defaults to that of the innermost frame of the traceback.
    """
    first_line = next(iter(str(error).strip().splitlines()), "").encode(errors="replace").decode()
    if location is None:
        location = locate_exception(error)
    return mark_exception(type(error).__name__, first_line[:_MAX_MESSAGE_LENGTH], location)


def locate_exception(error: BaseException) -> str:
    frames = list(walk_tb(error.__traceback__))
    return format_location(*frames[-1]) if frames else ""


def format_location(frame: FrameType, line_number: int) -> str:
    """Name a function, its file without the directory, and a line. Empty for a frame of this package."""
    if get_package_name(str(frame.f_globals.get("__name__"))) == __package__:
        return ""
    file_name = Path(frame.f_code.co_filename).name.encode(errors="replace").decode()
    return f" in {frame.f_code.co_name} ({file_name}, line {line_number})"


def remove_paths(text: str) -> str:
    """Remove home directories, and the directory part of each absolute path."""
    text = _HOME.sub("~", text)
    text = _QUOTED_PATH.sub("…/", text)
    return _BARE_PATH.sub("…/", text)
