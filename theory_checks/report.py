"""The results of a run, for a Python program."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy from matplotlib.figure import Figure
lazy from rich.console import Console

from theory_checks.errors import UsageError, build_unknown_name_error, require_extra
from theory_checks.settings import TABLE_SETTINGS
from theory_reports import storage
from theory_reports.document import Document, Result
from theory_reports.failures import publish_messages, show_messages, withhold_messages
from theory_reports.status import Status, document_status
lazy from theory_checks.checks import Plan
lazy from theory_checks.gate.samples import draw_replication, draw_sample, get_sample_address
lazy from theory_checks.running.checkpoint import delete_checkpoint
lazy from theory_checks.studies.cells import Cells
lazy from theory_checks.studies.frames import build_paper_table, build_replications_frame, iterate_replications_csv
lazy from theory_checks.studies.plan import StudyPlan
lazy from theory_reports.charts import build_figure, chart_names, export_chart
lazy from theory_reports.notebook import render
lazy from theory_reports.terminal import show


@dataclass(repr=False)
class Report:
    """The results of a run. It is true only if it is `ok`."""

    marked_document: Document
    """The results with exception messages marked as private. Every saved file is made from this."""
    plan: Plan | None = field(default=None, compare=False)
    """What was run. A report that was loaded or pickled has none."""
    cells: Cells | None = field(default=None, compare=False)
    """A study's replications."""
    was_read: bool = field(default=False, init=False, compare=False)
    """Whether `ok`, `status` or a result was accessed. Under pytest, an unread failure fails the test."""

    @cached_property
    def _document(self) -> Document:
        return self.marked_document.resolve_messages(show_messages)

    @property
    def document(self) -> Document:
        self.was_read = True
        return self._document

    @property
    def results(self) -> list[Result]:
        return self.document.results

    @property
    def status(self) -> Status:
        """The command line's exit status."""
        return document_status(self.document)

    @property
    def ok(self) -> bool:
        """Everything claimed holds. An inconclusive claim is not ok."""
        return self.status == Status.HOLDS

    def __bool__(self) -> bool:
        return document_status(self._document) == Status.HOLDS

    def __getitem__(self, name: str) -> Result:
        """A result by its id, or by its claim where only one result has that."""
        matches = [x for x in self.results if x.id == name] or [x for x in self.results if x.claim == name]
        if len(matches) > 1:
            raise KeyError(f"{name} has several results. Choose one: {', '.join(x.id for x in matches)}.")
        if not matches:
            raise KeyError(str(build_unknown_name_error("result", name, dict.fromkeys(x.claim for x in self.results))))
        return matches[0]

    def __contains__(self, name: str) -> bool:
        return any(name in (result.id, result.claim) for result in self._document.results)

    def sample(self, name: str) -> Any:
        """The sample that refuted a claim or broke the estimator; failing that, one at the counterexample."""
        result = self[name]
        address = get_sample_address(result)
        if self.plan is None:
            raise UsageError("This report has no model to draw from. Use `theory-checks replay --save-sample`.")
        check = next(check for check in self.plan.checks if check.id == result.id)
        return draw_sample(check, self.plan.settings.seed, address)

    def to_frame(self, measures: bool = False) -> pd.DataFrame:
        """One row for each result, or with `measures` one for each measure at each point."""
        results = self._document.results
        if measures:
            return pd.json_normalize([{"id": x.id} | y.model_dump() for x in results for y in x.measures])
        columns = ("id", "claim", "subject", "verdict", "counterexample", "estimator_calls", "reason")
        return pd.DataFrame([{name: getattr(result, name) for name in columns} for result in results])

    def replications(self) -> pd.DataFrame:
        """A study's fits, one to a row. `tc.summarize` of this gives the study's own numbers and verdicts."""
        if not (isinstance(self.plan, StudyPlan) and self.cells and self.cells.cells):
            raise UsageError("This report holds no replications. A saved study has them in replications.csv.gz.")
        frame = build_replications_frame(self.cells.cells, lambda cause: show_messages(str(cause)))
        study = self.plan.comparison
        judging = self.plan.settings.model_dump(include=TABLE_SETTINGS)
        claims = [claim.as_data() for claim in study.claims]
        frame.attrs["theory_checks"] = judging | {"claims": claims, "reference": study.reference, "null": study.null}
        if study.selections:
            frame.attrs["theory_checks"]["selections"] = dict(study.selections)
        return frame

    def get_sample(self, /, replication: int, **factors: Any) -> Any:
        """A study's data in one replication, as its methods got them: one argument, or a tuple of them.

        Parameters
        ----------
        replication
            Its number in `replications()`, which starts at 1.
        **factors
            Enough of the factors to identify one scenario, as values or as their labels in `replications()`.
        """
        if not isinstance(self.plan, StudyPlan):
            raise UsageError("Only the report that tc.study returns has samples by replication.")
        factorial = self.plan.checks[0].get_factorial()
        if replication not in range(1, factorial.replications + 1):
            raise UsageError(f"replication must be from 1 to {factorial.replications:,}, not {replication!r}.")
        stream = factorial.get_stream(self.plan.settings.seed, factorial.find_scenario(factors))
        return draw_replication(stream, int(replication) - 1)

    def table(self, rows: Sequence[str] | None = None, measures: Sequence[str] | None = None) -> pd.DataFrame:
        """A study's performance measures for a paper: a column for each method, and cells such as `0.012 (0.004)`.

        Parameters
        ----------
        rows
            The factors, outermost first. The default is those that vary.
        measures
            Such as `["bias", "coverage"]`. With several, they are the innermost level of the rows.
        """
        return build_paper_table(self._document, rows, measures)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write results.json, report.html, junit.xml and summary.md, in place of an earlier report.

        A study adds replications.csv.gz.

        A file of one of those names that theory-checks did not write is left alone, and the call is refused.
        """
        replications = None
        if self.plan and self.plan.kind == "study" and self.cells and self.cells.cells:
            resolve = publish_messages if self.plan.settings.save_messages else withhold_messages
            replications = iterate_replications_csv(self.cells.cells, lambda cause: resolve(str(cause)))
        try:
            storage.save(self.marked_document, folder, replications)
        except FileExistsError as error:
            raise UsageError(str(error)) from None
        if self.plan and not self.marked_document.interrupted:
            delete_checkpoint(self.plan)

    def save_chart(self, name: str, path: str | PathLike[str]) -> None:
        """Write one of `chart_names()` as SVG, PDF or PNG, by the suffix of `path`."""
        if Path(path).suffix.lower() in (".pdf", ".png"):
            require_extra("export", "matplotlib", "Saving a chart as PDF or PNG")
        export_chart(self.marked_document.resolve_messages(withhold_messages), name, path)

    def get_figure(self, name: str, /, **factors: Any) -> Figure:
        """One of `chart_names()` as a matplotlib Figure, for the scenarios that match `factors`.

        Each factor is one level or a list of levels, as in `n=50` or `method=["Cox", "Exp"]`.
        """
        require_extra("export", "matplotlib", "Drawing a chart as a matplotlib Figure")
        return build_figure(self.marked_document.resolve_messages(withhold_messages), name, **factors)

    def chart_names(self) -> list[str]:
        return chart_names(self._document)

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (self.marked_document,)

    def __str__(self) -> str:
        return _Text(self)

    def __repr__(self) -> str:
        text = StringIO()
        show(self._document, Console(file=text, width=120, force_jupyter=False, color_system=None))
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        return render(self._document)


class _Text(str):
    """A report as text. To search it is to read the report, where to print it is not."""

    _report: Report

    def __new__(cls, report: Report) -> _Text:
        text = super().__new__(cls, repr(report))
        text._report = report
        return text

    def __contains__(self, part: Any) -> bool:
        self._report.was_read = True
        return super().__contains__(part)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (self[:],)


def load(path: str | PathLike[str]) -> Report:
    """Open a results.json, or the folder that holds one. Nothing in it is run."""
    try:
        return Report(storage.load(path))
    except storage.ResultsFileError as error:
        raise UsageError(str(error)) from None
