"""The checks and the plan of a study or an imported table. All the checks of one plan read the same cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from theory_checks.arguments import get_claim_name, resolve_claims
from theory_checks.checks import RESULT_SETTINGS, Check, Plan, Scope
from theory_checks.claims.claim import EstimatorClaim
from theory_checks.claims.registry import CLAIMS
from theory_checks.errors import UsageError
from theory_checks.models.model import Model
from theory_checks.recipe import Replay, format_keywords
from theory_checks.settings import TABLE_SETTINGS, Settings
from theory_checks.studies.cells import Cell, Cells, Label
from theory_checks.studies.factorial import Factorial
from theory_checks.studies.selection import Labels, Selection, is_selected, resolve_selection
from theory_reports.document import Result
from theory_reports.overview import UNJUDGED


@dataclass(frozen=True, eq=False, kw_only=True)
class StudyCheck(Check):
    """A claim about one method, judged on a fixed number of replications in each scenario."""

    claim: EstimatorClaim | None = None
    """None if nothing is claimed about the method, so that the result only carries its measures."""
    scope: Scope
    factorial: Factorial | None
    """None for an imported table."""

    def describe_scope(self) -> Scope:
        return self.scope

    def get_factorial(self) -> Factorial:
        if self.factorial is None:
            raise UsageError("A table holds estimates, and not the samples behind them.")
        return self.factorial

    def get_model(self) -> Model:
        return self.get_factorial().model


@dataclass(frozen=True, eq=False)
class Comparison:
    """How the methods are judged and compared."""

    claims: Sequence[EstimatorClaim]
    reference: Label
    null: float
    selections: Mapping[str, Selection] = field(default_factory=dict)
    """By the name of a claim: the scenarios in which it is judged, unless that is all of them."""

    def applies_to_cell(self, claim: EstimatorClaim, cell: Cell) -> bool:
        """A built-in claim is about a method's own output, and an expectation is about its own cells."""
        if cell.expectation != ("" if claim.name in CLAIMS else claim.name):
            return False
        return is_selected(cell.table.scenario.theta, self.selections.get(claim.name, {}))

    def describe(self, measure_names: list[str]) -> dict[str, Any]:
        """Return the user's measures and the claims' scenarios, where there are any, to record with the settings."""
        description = {"measures": measure_names, "claimed where": dict(self.selections)}
        return {name: value for name, value in description.items() if value}

    def get_claims(self, method: Label) -> list[EstimatorClaim]:
        """Return the claims about `method`. The reference is not compared with itself."""
        return [claim for claim in self.claims if not (claim.compares and method == self.reference)]

    def build_checks(
        self, methods: Sequence[Label], scope: Scope, target: str, truth: str, factorial: Factorial | None = None
    ) -> list[StudyCheck]:
        checks = []
        for method in methods:
            label = str(method)
            check = StudyCheck(
                name=UNJUDGED,
                subject=label,
                estimator=label,
                target=target,
                truth=truth,
                scope=scope,
                factorial=factorial,
            )
            claims = self.get_claims(method)
            if not claims:
                checks.append(replace(check, gated=False))
            for claim in claims:
                statement = claim.statement + _describe_selection(self.selections.get(claim.name, {}))
                checks.append(replace(check, name=claim.name, claim=claim, statement=statement, formula=claim.formula))
        return checks


@dataclass(frozen=True, kw_only=True)
class StudyPlan(Plan[StudyCheck]):
    source: Factorial | Cells
    """The design to simulate, or the cells of an imported table."""
    comparison: Comparison
    design: dict[str, Any]
    """A description of the design, which is recorded with the settings."""
    cache: Path | None = None
    """The directory in which fits are kept between runs."""

    replay_settings = tuple(name for name in RESULT_SETTINGS if name in {*TABLE_SETTINGS, "call_timeout"})

    def dump_settings(self) -> dict[str, Any]:
        return self.design | self.settings.model_dump(include=TABLE_SETTINGS)

    def format_replay(self, check: StudyCheck, result: Result) -> Replay:
        if self.stored_spec:
            return Replay(self._format_command(self.stored_spec, check, self.settings))
        return Replay(keywords=format_keywords({"seed": self.settings.seed}))


def _describe_selection(selection: Selection) -> str:
    conditions = [f"{name} is {' or '.join(map(str, labels))}" for name, labels in selection.items()]
    return f" It is claimed where {', and '.join(conditions)}." if conditions else ""


def resolve_claim_selections(claims: Any, scenarios: Sequence[Labels]) -> dict[str, Selection]:
    """Resolve the factors that a dict of claims gives for each claim. Other forms of `claims` have none."""
    selections = {}
    for claim, factors in claims.items() if isinstance(claims, Mapping) else ():
        if factors is not None:
            name = get_claim_name(claim)
            selections[name] = resolve_selection(f"the claim {name}", factors, scenarios)
    return {name: selection for name, selection in selections.items() if selection}


def resolve_table_claims(claims: Any, settings: Settings, has_reference: bool) -> list[EstimatorClaim]:
    """Resolve `claims`, and raise UsageError if one cannot be judged from a table of replications."""
    resolved = resolve_claims(claims, settings)
    for claim in resolved:
        if not claim.supports_tables:
            supported = ", ".join(name for name, claim_class in CLAIMS.items() if claim_class.supports_tables)
            raise UsageError(
                f"The claim {claim.name} needs the estimator itself, in an audit. A table can settle: {supported}."
            )
        if claim.compares and not has_reference:
            raise UsageError(f"The claim {claim.name} needs --reference, the method to compare with.")
    return resolved
