"""Parse the command line's notation for ranges, families and keywords. It is never evaluated."""

import ast
import re
from math import inf, nan
from typing import Any

from theory_checks.arguments import import_object
from theory_checks.errors import UsageError
from theory_checks.models.iid import iid
from theory_checks.models.model import Model

_CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "inf": inf, "-inf": -inf, "nan": nan}
_EXAMPLE = "gamma(a=0.5..20, scale=1e-3..1e3)"


def parse_values(text: str) -> Any:
    """`2..50` is a range, `[1, 2]` or `1,2` is a set of values, and `3` is fixed."""
    try:
        if ".." in text:
            return tuple(map(_parse_number, text.split("..")))
        if "," in text or "[" in text:
            return list(map(_parse_number, text.strip("[] ").split(",")))
        return _parse_number(text)
    except ValueError:
        raise UsageError(
            f"{text.strip()!r} is not a number, a range such as 2..50, or a list such as [1, 2]."
        ) from None


def parse_family(text: str, known: tuple[str, ...] = ()) -> Model:
    match = re.fullmatch(r"\s*(\w+)\s*(?:\((.*)\))?\s*", text, re.DOTALL)
    if not match:
        raise UsageError(f"Cannot read the family {text!r}. Write it as {_EXAMPLE}.")
    parameters = {}
    for item in filter(str.strip, re.split(r",(?![^\[]*\])", match[2] or "")):
        name, equals, values = (part.strip() for part in item.partition("="))
        if not equals or not name.isidentifier() or name in parameters or name == "known":
            raise UsageError(f"Cannot read {item.strip()!r} in the family. Name each parameter once, as in {_EXAMPLE}.")
        parameters[name] = parse_values(values)
    return iid(match[1], known=known, **parameters)


def parse_keyword(text: str) -> tuple[str, Any]:
    """A Python literal, or else a bare word as text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not name.isidentifier():
        raise UsageError(f"Cannot read --kwarg {text!r}. Write it as name=value, for example floc=0.")
    if value.lower() in _CONSTANTS:
        return name, _CONSTANTS[value.lower()]
    try:
        return name, ast.literal_eval(value)
    except ValueError, SyntaxError, TypeError:
        if re.fullmatch(r"[\w.-]+", value):
            return name, value
        raise UsageError(f"--kwarg {name} must be a literal or a word. {value!r} would have to be evaluated.") from None


def parse_design(family: str | None, known: tuple[str, ...], model: str | None, target: str | None) -> dict[str, Any]:
    """Return the model and the target as arguments of a spec. `target` is a name, a number or an import path."""
    if bool(family) == bool(model) or (known and model):
        raise UsageError("Give either --family, with any --known, or --model.")
    design: dict[str, Any] = {"target": target, "model_path": model}
    design["model"] = import_object(model) if model else parse_family(str(family), known)
    if target and ":" in target:
        design["target"] = import_object(target)
        design["target_path"] = target
    elif target and re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", target):
        design["target"] = parse_values(target)
    return design


def _parse_number(text: str) -> float:
    return int(text) if re.fullmatch(r"\s*[-+]?\d+\s*", text) else float(text)
