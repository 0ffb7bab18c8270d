"""Parse the command line's notation for factors, such as `n=50, effect=[0.5, 1]`. It is never evaluated."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from theory_checks.cli.notation import parse_keyword
from theory_checks.errors import UsageError


def parse_factors(option: str, text: str) -> dict[str, Any]:
    """Parse keyword arguments. A value is a Python literal or a bare word."""
    with suppress(SyntaxError, ValueError, TypeError):
        call = ast.parse(f"factors({text})", mode="eval").body
        if isinstance(call, ast.Call) and call.keywords and not call.args and all(x.arg for x in call.keywords):
            return {str(keyword.arg): _parse_node(keyword.value) for keyword in call.keywords}
    raise UsageError(f"Cannot read {option} {text!r}. Write it as in \"n=50, shape='long tail', effect=[0.5, 1]\".")


def parse_lists(option: str, texts: Sequence[str]) -> dict[str, list[Any]]:
    """Parse `name=value`, `name=value,value` and `name=[value, value]`. A name may be repeated."""
    lists: dict[str, list[Any]] = {}
    for text in texts:
        name, equals, values = map(str.strip, text.partition("="))
        if not (name and equals):
            raise UsageError(f"Cannot read {option} {text!r}. Write it as name=value, or name=value,value.")
        try:
            parsed = parse_factors(option, f"values=[{values}]")["values"]
        except UsageError:
            parsed = values.split(",")
        lists.setdefault(name, []).extend(parsed[0] if len(parsed) == 1 and isinstance(parsed[0], list) else parsed)
    return lists


def parse_claims(texts: Sequence[str]) -> dict[str, Any]:
    """Parse claims such as `coverage` and `power(effect=[0.5, 1])`."""
    claims: dict[str, Any] = {}
    for text in texts:
        name = text
        factors = None
        if match := re.fullmatch(r"([^(]+)\((.*)\)", text, re.DOTALL):
            name = match[1].strip()
            factors = parse_factors("--claim", match[2])
        if claims.setdefault(name, factors) != factors:
            raise UsageError(f"--claim {name} is given twice. List its values once, as in 'power(effect=[0.5, 1])'.")
    return claims


def _parse_node(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return parse_keyword(f"name={node.id}")[1]
    if isinstance(node, ast.List):
        return list(map(_parse_node, node.elts))
    return ast.literal_eval(node)
