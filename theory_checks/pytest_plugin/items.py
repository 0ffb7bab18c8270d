"""One test for each check. The selected checks of a group run once, together, when the first of them is called."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import cloudpickle
import pytest

from theory_checks.api import Declaration
from theory_checks.checks import Check, Plan
from theory_checks.errors import UsageError
from theory_checks.gate.config import resolve_settings
from theory_checks.pytest_plugin.declarations import DeclarationEntry, Theorems
from theory_checks.pytest_plugin.documents import format_failure, was_interrupted
from theory_checks.pytest_plugin.project import Project
from theory_checks.recipe import get_origin, record_origins
from theory_checks.running.runner import create_executor, run_plan
from theory_checks.simulation.workers.executor import Executor, InlineExecutor
from theory_reports.document import Document, Verdict
from theory_reports.failures import show_messages
from theory_reports.overview import Overview
lazy from theory_checks.pytest_plugin.scheduling import uses_loadgroup
lazy from theory_checks.theorems.spec import build_verification_spec

_FUNCTION_ONLY_MARKS = ("usefixtures", "parametrize")


def plan_declaration(declaration: Declaration | Theorems, node: str, **settings: Any) -> Plan:
    """Plan a declaration. Its checks are named after `node`, its file::name, so that their ids are unique."""
    if isinstance(declaration, Declaration):
        plan = declaration.plan(**settings)
    else:
        plan = build_verification_spec(**declaration.arguments).build_plan(resolve_settings(**settings))
        if "model" not in declaration.arguments:
            return plan
    is_multi_subject = len({check.subject for check in plan.checks}) > 1
    checks = [replace(x, subject=f"{node}/{x.subject}" if is_multi_subject else node, group=node) for x in plan.checks]
    return replace(plan, checks=checks, estimators={f"{name} in {node}": x for name, x in plan.estimators.items()})


def register_pickle_by_value_if_needed(module: pytest.Module) -> None:
    """In pytest's importlib mode a test file is not on the path, so a spawned worker could not import it."""
    if module.config.getoption("importmode") == "importlib":
        cloudpickle.register_pickle_by_value(module.obj)


class CheckItem(pytest.Item):
    def __init__(self, *, runner: GroupRunner, plan: Plan, check: Check, node: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.runner = runner
        self.plan = plan
        self.check = check
        self.node = node
        self.group = f"{node}:{check.group}"
        self.theory_document: Document | None = None

    def runtest(self) -> None:
        document = self.runner.get_document(self)
        self.theory_document = document
        if message := format_failure(document):
            pytest.fail(message, pytrace=False)
        [entry] = Overview(document).entries
        if entry.result.verdict != Verdict.PASS and entry.result.gated:
            reason = entry.result.waiver.reason if entry.result.waiver else show_messages(entry.result.reason)
            pytest.xfail(f"{entry.label}: {reason}")

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name


class GroupRunner:
    """Creates the items of each declaration, and runs each group of them once."""

    def __init__(
        self,
        project: Project,
        config: pytest.Config,
        format_command: Callable[..., str],
        record_interrupted: Callable[[str, list[Document]], None],
    ) -> None:
        self.record_interrupted = record_interrupted
        self.project = project
        self.config = config
        self.format_command = format_command
        self._groups: dict[str, list[CheckItem]] = {}
        self._outcomes: dict[str, Document | UsageError] = {}

    def create_items(self, module: pytest.Collector, name: str, node: str, entry: DeclarationEntry) -> list[CheckItem]:
        declaration = entry.declaration
        marks = entry.marks
        if not isinstance(module, pytest.Module):
            raise UsageError("An audit is collected only at the top of a module, not in a class.")
        inherited = [mark.name for mark in module.iter_markers() if mark.name in _FUNCTION_ONLY_MARKS]
        direct = [mark.name for mark in marks if mark.name in (*_FUNCTION_ONLY_MARKS, "filterwarnings")]
        if unsupported_marks := inherited + direct:
            raise UsageError(
                f"The mark {unsupported_marks[0]} does not apply to a declared audit. Call tc.audit in a test function."
            )
        if getattr(declaration, "baseline", None) is not None:
            raise UsageError("Under pytest, the baseline comes from --theory-baseline or [tool.theory-checks].")
        plan = self.project.gate.prepare_plan(
            plan_declaration(declaration, node, **self.project.override_settings(declaration.settings))
        )
        if not any(check.gated for check in plan.checks):
            raise UsageError('Without claims it is a survey, which cannot fail. Name some, as in claims=["unbiased"].')
        if not all(check.is_builtin for check in plan.checks):
            register_pickle_by_value_if_needed(module)
        items = []
        for check in plan.checks:
            subject = [check.subject.removeprefix(f"{node}/")] if check.subject != node else []
            suffixes = [check.id] if plan.kind == "verify" else [*subject, check.name]
            label = entry.format_name(name, *suffixes)
            # Given as text, the node id is split as --lf splits it.
            names = {"name": label, "nodeid": f"{module.nodeid}::{label}"}
            item = CheckItem.from_parent(module, **names, runner=self, plan=plan, check=check, node=node)
            for mark in [pytest.mark.theory, *marks]:
                item.add_marker(mark)
            if hasattr(self.config, "workerinput") and uses_loadgroup(self.config):
                item.add_marker(pytest.mark.xdist_group(check.group))
            items.append(item)
        return items

    def select_items(self, items: Sequence[pytest.Item]) -> dict[str, tuple[str, str]]:
        check_items = [item for item in items if isinstance(item, CheckItem)]
        for item in check_items:
            self._groups.setdefault(item.group, []).append(item)
        return {item.nodeid: (item.check.id, item.group) for item in check_items}

    def get_document(self, item: CheckItem) -> Document:
        """Return the item's part of its group's document, running the group if this is its first item."""
        if item.group not in self._outcomes:
            try:
                self._outcomes[item.group] = self._run_group(item)
            except UsageError as error:
                self._outcomes[item.group] = error
        if isinstance(whole := self._outcomes[item.group], UsageError):
            pytest.fail(str(whole), pytrace=False)
        if was_interrupted(whole):
            for member in self._groups[item.group]:
                self.record_interrupted(member.nodeid, [self._extract_document(whole, member)])
            raise KeyboardInterrupt
        return self._extract_document(whole, item)

    def _extract_document(self, whole: Document, item: CheckItem) -> Document:
        name = item.check.id
        [result] = [x for x in whole.results if x.id == name]
        # Only pytest knows how to import a test file.
        replay = result.replay or self.format_command(item, item.plan.settings.seed)
        part = {
            "results": [result.model_copy(update={"replay": replay})],
            "changes": whole.changes and [x for x in whole.changes if x.id == name],
            "figures": whole.figures if result is whole.results[0] else [],
        }
        origin = get_origin(whole, name).model_copy(update={"node": item.node})
        return record_origins(whole.model_copy(update=part), {name: origin})

    def _run_group(self, item: CheckItem) -> Document:
        selected = {x.check for group in self._groups.values() for x in group}
        whole = item.plan
        mates = {x.check for x in self._groups[item.group]}
        draws_figures = whole.checks[0] in mates and selected.issuperset(whole.checks)
        plan = replace(
            whole,
            checks=[check for check in whole.checks if check in mates],
            figures=whole.figures if draws_figures else None,
            stored_spec=whole.stored_spec if all(check.is_builtin for check in whole.checks) else None,
        )
        # A project's `filterwarnings = error` must not change a verdict.
        with warnings.catch_warnings(action="ignore"), closing(self._create_group_executor(plan)) as executor:
            return run_plan(plan, self.project.gate, executor).document

    def _create_group_executor(self, plan: Plan) -> Executor:
        """Bundled code runs in this process. A user's code gets another, so that a crash does not end pytest."""
        if plan.checks[0].is_builtin:
            return InlineExecutor()
        shares_cores = hasattr(self.config, "workerinput") and plan.settings.workers != 0
        return create_executor(plan.settings.updated(workers=1) if shares_cores else plan.settings)
