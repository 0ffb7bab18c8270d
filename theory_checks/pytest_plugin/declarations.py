"""Find the audits behind a test's name: alone or in lists and dicts, with or without marks."""

import sys
from collections import deque
from collections.abc import Iterator, ValuesView
from types import GeneratorType
from typing import Any, NamedTuple

import pytest

from theory_checks.errors import UsageError
from theory_checks.introspection import get_function_name

_MAX_NESTING_DEPTH = 4
"""The depth to which nested containers are searched for audits. A convention."""


class Theorems:
    """The theorems as tests, one for each check: `test_theorems = Theorems()`. Its arguments are `tc.verify`'s."""

    def __init__(self, use: Any = None, **keywords: Any) -> None:
        names = ("model", "mle", "n", "returns", "failed")
        self.arguments = {"use": use} | {name: keywords.pop(name) for name in names if name in keywords}
        self.settings = keywords


class DeclarationEntry(NamedTuple):
    declaration: Any
    keys: tuple[str, ...] = ()
    """Its index or key in each enclosing container."""
    marks: tuple[pytest.MarkDecorator, ...] = ()

    def format_name(self, name: str, *suffixes: str) -> str:
        """Return a name like that of a case of a parametrized test."""
        parts = [*self.keys, *suffixes]
        return f"{name}[{'-'.join(parts)}]" if parts else name


def find_declarations(obj: Any, collector: Any) -> list[DeclarationEntry]:
    """Return the audits in `obj`, an attribute of a test module. The list is empty for any other object."""
    if type(obj) in (GeneratorType, map) and _imports_theory_checks(collector.obj):
        raise UsageError("A generator is not collected. Put audits in a list, or give it a name that is not a test's.")
    # These classes are not imported, which is slow. If their modules are not loaded, no instance can exist.
    declaration_types = Theorems, getattr(sys.modules.get("theory_checks.api"), "Declaration", Theorems)
    report = getattr(sys.modules.get("theory_checks.report"), "Report", ())
    depth = _MAX_NESTING_DEPTH if "theory_checks.report" in sys.modules else 1
    leaves = list(_flatten_entry(DeclarationEntry(obj), depth))
    if any(issubclass(type(x.declaration), report) for x in leaves):
        raise UsageError("This is a report, which pytest does not check. Write tc.Audit in place of tc.audit.")
    entries = [x for x in leaves if issubclass(type(x.declaration), declaration_types)]
    if entries and len(entries) < len(leaves):
        raise UsageError("It mixes audits with other values. Keep only audits, or give it a name that is not a test's.")
    if len({x.format_name("") for x in entries}) < len(entries):
        raise UsageError("Its audits need names that differ. Put them in a list, or in a dict with distinct keys.")
    return entries


def _flatten_entry(entry: DeclarationEntry, depth: int) -> Iterator[DeclarationEntry]:
    obj, keys, marks = entry
    kind = type(obj)  # isinstance would make a lazy proxy load its object.
    if kind is pytest.MarkDecorator and obj.args:
        # `pytest.mark.slow(audit)` takes the audit, which is no function, for the mark's last argument.
        mark = getattr(pytest.mark, obj.name).with_args(*obj.args[:-1], **obj.kwargs)
        yield from _flatten_entry(DeclarationEntry(obj.args[-1], keys, (mark, *marks)), depth)
    elif depth and issubclass(kind, dict | list | tuple | deque | ValuesView | set | frozenset):
        for key, x in obj.items() if issubclass(kind, dict) else enumerate(obj):
            yield from _flatten_entry(DeclarationEntry(x, (*keys, _format_key(key, kind)), marks), depth - 1)
    else:
        yield entry


def _format_key(key: Any, container_type: type) -> str:
    if issubclass(container_type, set | frozenset):
        return ""  # A set has no order, so an index would not identify a member.
    return get_function_name(key) if callable(key) else str(key)


def _imports_theory_checks(module: object) -> bool:
    return any(value is sys.modules["theory_checks"] for value in vars(module).values())
