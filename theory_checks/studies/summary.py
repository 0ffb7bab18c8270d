"""The arguments of `summarize`, and the checks of an imported table of replications."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Any

import numpy as np

from theory_checks.arguments import get_claim_name, make_portable_path
from theory_checks.arrays import to_list
from theory_checks.checks import Scope
from theory_checks.claims.claim import EstimatorClaim
from theory_checks.claims.expectation import Expectation, expectation
from theory_checks.claims.registry import CLAIMS
from theory_checks.claims.simultaneous_coverage import SimultaneousCoverage
from theory_checks.errors import UsageError, build_unknown_name_error
from theory_checks.files.formats import read_table
from theory_checks.files.labels import meaning
from theory_checks.files.table import Table
from theory_checks.recipe import Replay, format_table_replay
from theory_checks.settings import TABLE_SETTINGS, Settings
from theory_checks.studies.cells import Cells, Label
from theory_checks.studies.columns import Columns, parse_constant
from theory_checks.studies.estimands import require_joinable
from theory_checks.studies.layout import build_cells, select_rows
from theory_checks.studies.plan import Comparison, StudyCheck, StudyPlan, resolve_claim_selections, resolve_table_claims
from theory_checks.studies.selection import Selection
from theory_reports.document import Result

_STUDY_COLUMNS = ("method", "replication", "truth", "failure")


@dataclass(frozen=True, kw_only=True)
class SummaryPlan(StudyPlan):
    replay: Replay

    def get_seed(self) -> None:
        return None

    def format_replay(self, check: StudyCheck, result: Result) -> Replay:
        return self.replay


@dataclass(frozen=True, eq=False, kw_only=True)
class SummarySpec:
    """The arguments of `tc.summarize`, other than the baseline and the settings."""

    table: Any
    columns: dict[str, Any]
    """The column or columns for each role, such as `estimate` or `by`."""
    replication: str | None
    file_options: dict[str, Any]
    explicit_settings: set[str]
    """The names of the settings that the call passed."""
    claims: Any = None
    reference: Label = None
    null: float = 0.0
    where: Mapping[str, Any] | None = None
    selections: Mapping[str, Selection] = field(default_factory=dict)
    """The scenarios of each claim, which a study's own table carries."""

    def __post_init__(self) -> None:
        if not isfinite(self.null):
            raise UsageError(f"The null value must be finite, not {self.null}.")
        if self.where is not None and not isinstance(self.where, Mapping):
            raise UsageError(
                f"where must be a dict of columns and values, such as {{'effect': 0}}, not {self.where!r}."
            )

    @np.errstate(all="ignore")  # Values that are not finite are counted as failed fits.
    def build_plan(self, settings: Settings) -> SummaryPlan:
        table, columns = self._read_table()
        where: Selection = {}
        if self.where:
            table, where = select_rows(table, self.where, columns.is_study)
        cells = build_cells(table, columns, settings.level)
        claim_arguments = self._restore_expectations(cells)
        claims = resolve_table_claims(claim_arguments, settings, self.reference is not None)
        selections = resolve_claim_selections(self.claims, [cell.table.scenario.theta for cell in cells.cells])
        for claim in claims:
            if selection := self.selections.get(claim.name):
                selections[claim.name] = selection
        for claim in claims:
            _require_columns(claim, columns, cells)
            if isinstance(claim, SimultaneousCoverage):
                require_joinable(cells.cells, columns.replication is not None)
        reference = _resolve_reference(cells, self.reference)
        comparison = Comparison(claims, reference, self.null, selections)
        if where and self.selections:  # The rows of a claim that the table carries may have been left out.
            claims = [x for x in claims if any(comparison.applies_to_cell(x, cell) for cell in cells.cells)]
            comparison = replace(comparison, claims=claims)
        truth = ", ".join(f"column {x}" if parse_constant(x) is None else f"given as {x}" for x in columns.true)
        scope = Scope(f"data from {table.name}", {}, "")
        return SummaryPlan(
            kind="summarize",
            title=f"Summary of {', '.join(map(table.find, columns.methods)) or 'the replications'} in {table.name}",
            checks=comparison.build_checks(cells.methods, scope, "target" if truth else "", truth),
            # Nothing is simulated, so no worker is started, whatever the project's configuration says.
            settings=settings.model_copy(update={"workers": 0, "scheduler": None}),
            source=cells,
            comparison=comparison,
            design={
                "method": cells.method_column,
                "by": list(columns.by if columns.is_study else map(table.find, columns.by)),
                "reference": reference,
                "paired by": columns.replication or ("row" if columns.is_wide else None),
                "null": self.null,
                **({"where": where} if where else {}),
                **comparison.describe(cells.measure_names),
            },
            replay=self._format_replay(claim_arguments, comparison, where, settings),
        )

    def _get_roles(self) -> dict[str, Any]:
        return {role: to_list(names) for role, names in self.columns.items()} | {"replication": self.replication}

    def _read_table(self) -> tuple[Table, Columns]:
        """Read the columns that the call names. If it names no output, the table must be a study's own."""
        roles = self._get_roles()
        if roles["estimate"] or roles["true"] or roles["pvalue"]:
            columns = Columns(**roles)
            filtered = list(self.where or ())
            labels = [*columns.labels, *map(str, columns.true), *filtered]
            return read_table(self.table, [*columns.names, *filtered], labels, **self.file_options), columns
        table = read_table(self.table, _STUDY_COLUMNS, _STUDY_COLUMNS, **self.file_options)
        return table, Columns.from_study_table(table, [role for role, names in roles.items() if to_list(names)])

    def _restore_expectations(self, cells: Cells) -> list[Any]:
        """A study's table carries its expectations as dicts. Rebuild those whose rows are still in the table."""
        expectation_names = {cell.expectation for cell in cells.cells}
        claims = []
        for claim in to_list(self.claims):
            if not isinstance(claim, dict):
                claims.append(claim)
            elif claim["name"] in expectation_names:
                claims.append(expectation(function=float, **claim))
        return claims

    def _format_replay(self, claims: list[Any], comparison: Comparison, where: Selection, settings: Settings) -> Replay:
        are_named = all(isinstance(claim, str) for claim in claims)
        options = self._get_roles() | self.file_options
        options["claims"] = list(map(make_portable_path, claims)) if are_named else []
        if are_named and comparison.selections:
            selections = [comparison.selections.get(get_claim_name(x)) for x in claims]
            options["claims"] = dict(zip(options["claims"], selections, strict=True))
        options["where"] = where or None
        options["reference"] = comparison.reference
        options["null"] = self.null or None
        options |= settings.model_dump(include=TABLE_SETTINGS, exclude_defaults=True)
        # An explicit default is repeated too, since it may override the project's configuration.
        options |= settings.model_dump(include=self.explicit_settings)
        return format_table_replay("summarize", self.table if are_named else None, options)


def _require_columns(claim: EstimatorClaim, columns: Columns, cells: Cells) -> None:
    lacks_ranks = "truth_rank" in claim.columns and not any("rerun_rank" in x.fits.columns for x in cells.cells)
    if lacks_ranks or claim.name not in {*CLAIMS, *(x.expectation for x in cells.cells)}:
        raise UsageError(f"The claim {claim.name} needs the estimator itself, or the table of a study that claimed it.")
    if isinstance(claim, Expectation) and isinstance(claim.claimed, int | float):
        tables = (x.table for x in cells.cells if x.expectation == claim.name)
        if any(np.any(table.truth != claim.claimed) for table in tables):
            raise UsageError(f"The study claimed another value than {claim.claimed:g} for {claim.name}.")
    requirements = {
        "--estimate and --true": claim.requires_target and not columns.true,
        "--pvalue": "pvalue" in claim.columns and not columns.pvalue,
        "--se": "se" in claim.columns and not columns.spread,
        "--se, or --lower and --upper": "low" in claim.columns and not (columns.spread or columns.lower),
        "--replication, the column that pairs the methods": claim.compares and not columns.is_paired,
    }
    if missing := [options for options, is_missing in requirements.items() if is_missing]:
        raise UsageError(f"The claim {claim.name} needs {missing[0]}.")


def _resolve_reference(cells: Cells, label: Label) -> Label:
    """Return the method that the others are compared with: the first, unless `label` names one."""
    methods = cells.methods
    if label is None:
        return methods[0] if len(methods) > 1 else None
    if len(methods) < 2:
        raise UsageError("--reference needs two or more methods: a --method column, or several --estimate columns.")
    matches = [x for x in methods if str(x) == str(label)] or [x for x in methods if meaning(x) == meaning(label)]
    if len(matches) != 1:
        raise build_unknown_name_error("method", label, map(str, methods))
    return matches[0]
