"""Collect declared audits as tests, and keep a manifest of what exists and what is selected."""

import os
import shlex
from collections.abc import Generator
from functools import cached_property
from typing import Any, TypedDict

import pytest

from theory_checks.errors import UsageError
from theory_checks.gate.output_directory import format_path
from theory_checks.pytest_plugin.declarations import find_declarations
from theory_checks.pytest_plugin.project import Project, archive_any_report
from theory_reports.output_directory import REPLAY_FOLDER
lazy from theory_checks.pytest_plugin.items import GroupRunner
lazy from theory_reports.document import Document

SEED_KEY = "theory_checks_seed"
CHANNEL_KEY = "theory_checks_channel"
_RANDOM_SEED_LIMIT = 10**9


class Manifest(TypedDict):
    """What pytest collected, in plain values that an xdist worker can send to its controller."""

    imported_files: list[str]
    """The test files that were imported."""
    tests: list[str]
    """The test functions that exist, whether or not they are selected."""
    declared: dict[str, str]
    """The file::name behind each check's id, whether or not it is selected."""
    selected: dict[str, tuple[str, str]]
    """The check's id and its group, by pytest's node id."""
    interrupted: dict[str, list[str]]
    """The results as JSON of each interrupted test, of which pytest makes no report."""


class Collection:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.manifest = Manifest(imported_files=[], tests=[], declared={}, selected={}, interrupted={})
        self._is_report_archived = False
        self._worker_input = getattr(config, "workerinput", {})
        self.random_seed: int = self._worker_input.get(SEED_KEY, int.from_bytes(os.urandom(4)) % _RANDOM_SEED_LIMIT)

    @cached_property
    def project(self) -> Project:
        return Project(self.config, self.random_seed)

    @cached_property
    def runner(self) -> GroupRunner:
        return GroupRunner(self.project, self.config, self.format_command, self.record_interrupted)

    def archive_report_once(self) -> None:
        """Archive the previous report, once it is known that this run has checks."""
        if not self._is_report_archived:
            archive_any_report(self.config, self.config.option)
        self._is_report_archived = True

    def record_interrupted(self, node_id: str, documents: list[Document]) -> None:
        """Keep the partial results of an interrupted test for the merged report."""
        self.manifest["interrupted"][node_id] = [document.model_dump_json() for document in documents]
        if CHANNEL_KEY in self._worker_input:
            self._worker_input[CHANNEL_KEY].send({"interrupted": self.manifest["interrupted"]})

    def get_node_name(self, item: pytest.Item) -> str:
        """Return a test's file and name, without what xdist may add to its node id."""
        names = [x.name for x in item.listchain() if isinstance(x, pytest.Class | pytest.Item)]
        return "::".join([format_path(item.path, self.config.rootpath), *names])

    def format_command(self, item: pytest.Item, seed: int | None) -> str:
        """Return the shell command that repeats a test."""
        option = self.config.option
        working_directory = self.config.invocation_params.dir
        test_name = self.get_node_name(item).partition("::")[2]
        arguments = ["pytest", f"{format_path(item.path, working_directory)}::{test_name}"]
        if seed is not None:
            arguments.append(f"--theory-seed={seed}")
        if option.theory_profile:
            arguments.append(f"--theory-profile={option.theory_profile}")
        if option.theory_baseline:
            arguments.append(
                f"--theory-baseline={format_path(working_directory / option.theory_baseline, working_directory)}"
            )
        return shlex.join([*arguments, f"--theory-out={REPLAY_FOLDER}"])

    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> Any:
        is_test = name.startswith("test_") or collector.funcnamefilter(name)
        if self._is_narrowed and (is_test or issubclass(type(obj), type)) and callable(obj):
            self.manifest["tests"].append(f"{format_path(collector.path, self.config.rootpath)}::{name}")
        if not is_test:
            return None
        items = []
        try:
            for entry in find_declarations(obj, collector):
                self.archive_report_once()
                node = f"{format_path(collector.path, self.config.rootpath)}::{entry.format_name(name)}"
                items += self.runner.create_items(collector, name, node, entry)
        except UsageError as error:
            raise collector.CollectError(f"{name}: {error}") from None
        for item in items:
            if (other := self.manifest["declared"].setdefault(item.check.id, item.node)) != item.node:
                raise collector.CollectError(f"{item.node} and {other} both check {item.check.id}. Keep one of them.")
        return items or None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function):
            self.manifest["tests"].append(self.get_node_name(item))

    @cached_property
    def _is_narrowed(self) -> bool:
        """Whether pytest collects only some tests of a file. The others must then be recorded by name."""
        return self.config.getoption("lf", False) or any("::" in x for x in self.config.args)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(collector, pytest.Module) and report.passed and _is_imported(collector):
            self.manifest["imported_files"].append(format_path(collector.path, self.config.rootpath))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self.manifest["declared"]:
            self.manifest["selected"] = self.runner.select_items(session.items)
        if CHANNEL_KEY in self._worker_input:
            self._worker_input[CHANNEL_KEY].send(self.manifest)


def _is_imported(module: pytest.Module) -> bool:
    """--lf reports a file as collected without importing it. Only pytest's private `_obj` shows the difference."""
    return "_obj" in vars(module)
