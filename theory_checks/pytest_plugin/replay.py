"""Find a declaration again as pytest found it, with the project's conftest.py, import mode and paths."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import pytest

from theory_checks.checks import Plan
from theory_checks.errors import UsageError
from theory_checks.introspection import remove_paths
from theory_checks.pytest_plugin.declarations import find_declarations
from theory_checks.pytest_plugin.items import plan_declaration, register_pickle_by_value_if_needed

_MAX_OUTPUT_LINES = 12


class _DeclarationFinder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.declaration: Any = None
        self.path: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Module, name: str, obj: object) -> list[pytest.Item]:
        if name != self.name.partition("[")[0]:
            return []
        for entry in find_declarations(obj, collector):
            if entry.format_name(name) == self.name:
                self.declaration = entry.declaration
                self.path = sys.path.copy()
                register_pickle_by_value_if_needed(collector)
        return []


def load_plan_from_pytest(node: str, settings: dict[str, Any]) -> Plan:
    file, _, name = node.partition("::")
    # The file is named from pytest's rootdir, which is the working directory or one above it.
    path = next((x / file for x in (Path.cwd(), *Path.cwd().parents) if (x / file).is_file()), None)
    if path is None:
        raise UsageError(f"Cannot find {file}. Run replay inside the project that was tested.")
    finder = _DeclarationFinder(name)
    output = io.StringIO()
    with redirect_stdout(output), redirect_stderr(output):
        # pytest would warn that this package is imported too early to be rewritten, and warnings may be errors.
        pytest.main([str(path), "--collect-only", "--assert=plain", "-q", "--tb=short"], plugins=[finder])
    if finder.declaration is None:
        pytest_output = "\n".join(remove_paths(output.getvalue()).strip().splitlines()[-_MAX_OUTPUT_LINES:])
        raise UsageError(f"pytest finds no audit called {name} in {file}. It said:\n{pytest_output}")
    # pytest has removed its `pythonpath` entries from sys.path, and workers need them.
    sys.path[:] = finder.path
    return plan_declaration(finder.declaration, node, **settings)
