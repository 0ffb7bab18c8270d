"""The pytest plugin. It loads in every pytest run, so nothing heavy is imported until a check is collected."""

from contextlib import suppress

import pytest

from theory_checks.errors import UsageError
from theory_checks.pytest_plugin.calls import CallHooks
from theory_checks.pytest_plugin.collection import Collection
from theory_checks.pytest_plugin.declarations import Theorems
from theory_checks.pytest_plugin.project import archive_pytest_report
from theory_checks.pytest_plugin.result_collector import ResultCollector

__all__ = ["Theorems"]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("theory-checks")
    group.addoption("--theory-out", metavar="DIR", help="Where the report goes (default: theory-report).")
    group.addoption("--theory-seed", metavar="N|random", help="The seed of every check.")
    group.addoption("--theory-baseline", metavar="FILE", help="A results.json whose failures are known.")
    group.addoption("--theory-profile", metavar="NAME", help="quick, default or thorough.")
    group.addoption(
        "--theory-save-messages",
        action="store_true",
        default=None,
        help="Include exception and warning messages in the report.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Archive the previous report now: a broken conftest.py or an unknown option ends the run before other hooks."""
    with suppress(UsageError):  # It is raised again when the session starts.
        archive_pytest_report(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "theory: a statistical claim, checked by theory-checks")
    config.addinivalue_line("markers", "no_theory: theory-checks leaves the calls in this test alone")
    collection = Collection(config)
    config.pluginmanager.register(collection, "theory-checks-collection")
    config.pluginmanager.register(CallHooks(collection), "theory-checks-calls")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(ResultCollector(collection), "theory-checks-results")
