"""The arguments of an audit, and the checks that they define."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from theory_checks.arguments import (
    DesignSpec,
    Subject,
    resolve_claims,
    resolve_first_points,
    resolve_subject,
    resolve_subjects,
)
from theory_checks.checks import AuditCheck, AuditPlan
from theory_checks.claims.claim import LADDER_TOP, EstimatorClaim
from theory_checks.claims.expectation import Expectation
from theory_checks.claims.registry import CLAIMS
from theory_checks.errors import UsageError
from theory_checks.introspection import get_function_name, is_publishable
from theory_checks.methods.estimator import Estimator
from theory_checks.models.axis import Axis, StrategyAxis, build_size_axis
from theory_checks.models.model import Model
from theory_checks.models.own_data import FittedModel
from theory_checks.recipe import StoredAudit
from theory_checks.settings import Settings

DEFAULT_SIZES = (10, 200)
SURVEY_TIME_BUDGET_SECONDS = 60
_LITERAL_TYPES = (type(None), bool, int, float, str)


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditSpec(DesignSpec):
    """The arguments of `tc.audit`, other than the baseline and the settings."""

    estimator: Any
    reference: Any = None
    first_point: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.estimator, list | tuple):
            raise UsageError("Give several estimators as a dict by name.")
        super().__post_init__()

    def build_plan(self, settings: Settings) -> AuditPlan:
        """Build a check for each estimator and claim, or raise UsageError if the arguments are inconsistent."""
        checks = self._build_checks(settings)
        if self._is_survey and settings.time_budget is None:
            settings = settings.updated(time_budget=SURVEY_TIME_BUDGET_SECONDS)
        plan = AuditPlan(
            kind="survey" if self._is_survey else "audit",
            title=self._format_title(),
            checks=checks,
            settings=settings,
            stored_spec=self._store(),
            estimators=self._get_functions(),
            nameable_claims=frozenset(CLAIMS),
        )
        return resolve_first_points(plan, self.first_point)

    @property
    def _is_survey(self) -> bool:
        return self.claims is None

    @property
    def _is_dict(self) -> bool:
        return isinstance(self.estimator, Mapping)

    @cached_property
    def _subjects(self) -> dict[str, Subject]:
        return resolve_subjects(self.estimator)

    @property
    def _first_subject(self) -> Subject:
        return next(iter(self._subjects.values()))

    @cached_property
    def _reference(self) -> Subject | None:
        if self.reference is None:
            return None
        if self._is_dict and isinstance(self.reference, str) and self.reference in self._subjects:
            return self._subjects[self.reference]
        return resolve_subject(self.reference)

    @cached_property
    def _sizes(self) -> Axis:
        sizes = self.model.resolve_sizes(self.n)
        return build_size_axis(DEFAULT_SIZES if sizes is None else sizes)

    def _build_checks(self, settings: Settings) -> list[AuditCheck]:
        claims = self._resolve_claims(settings)
        estimators = self._build_estimators(claims, settings)
        reference = estimators[self._reference] if self._reference else None
        model = _draw_strategy_values(self.model, settings)
        checks = []
        for key, subject in self._subjects.items():
            for claim in claims:
                if claim.compares and subject is self._reference:
                    continue
                bound_claim = claim.about(estimators[subject], reference, self.model)
                checks.append(self._build_check(key, subject, bound_claim, model))
        return checks

    def _build_check(self, key: str, subject: Subject, claim: EstimatorClaim, model: Model) -> AuditCheck:
        sizes = self._sizes
        if claim.rule.is_asymptotic:
            sizes = build_size_axis(max(LADDER_TOP, sizes.high))
        label = self._format_label(subject)
        if claim.compares:
            label += self._format_reference_suffix()
        return AuditCheck(
            name=claim.name,
            subject=key if self._is_dict else self.name or key,
            claim=claim,
            model=model,
            sizes=sizes,
            statement=claim.statement,
            formula=claim.formula,
            estimator=label,
            target=claim.target.label,
            truth=claim.target.source,
            group=self.name or next(iter(self._subjects)),
            gated=not self._is_survey,
        )

    def _resolve_claims(self, settings: Settings) -> list[EstimatorClaim]:
        claims = resolve_claims(self._get_survey_claims() if self._is_survey else self.claims, settings)
        if not claims:
            raise UsageError("claims is empty. Name a claim, or leave claims out for a survey.")
        for claim in claims:
            if claim.compares and not self._reference:
                raise UsageError(f"The claim {claim.name} compares two estimators. Give the other as reference.")
        if not isinstance(self.model, FittedModel):
            return claims
        asymptotic = [claim for claim in claims if claim.rule.is_asymptotic]
        if asymptotic and not self._is_survey:
            raise UsageError(
                f"The claim {asymptotic[0].name} needs n to grow, and a FittedModel keeps its design. Use tc.model."
            )
        return [claim for claim in claims if claim not in asymptotic]

    def _get_survey_claims(self) -> list[str]:
        if self.returns == "p-value":
            return ["size", "exact-size", "power"]
        if self.returns == "draws":
            return ["calibrated", "coverage"]
        return [x.name for x in CLAIMS.values() if x.in_survey and (self._reference or not x.compares)]

    def _build_estimators(self, claims: Sequence[EstimatorClaim], settings: Settings) -> dict[Subject, Estimator]:
        """Wrap each subject and the reference, so that they return the columns that `claims` read."""
        target = self.resolve_target(self._sizes, claims)
        column_claims = [claim for claim in claims if not isinstance(claim, Expectation) and not claim.compares_parts]
        columns = frozenset(column for claim in column_claims for column in claim.columns)
        keeps_parts = any(claim.compares_parts for claim in claims)
        estimators = {}
        for subject in self._subjects.values():
            estimators[subject] = self.build_estimator(
                subject.function, target, settings, requested=columns, failed=self.failed, keeps_parts=keeps_parts
            )
        if self._reference and self._reference not in estimators:
            estimators[self._reference] = self.build_estimator(
                self._reference.function, target, settings, requested=columns & {"estimate"}, keeps_parts=keeps_parts
            )
        return estimators

    def _format_label(self, subject: Subject) -> str:
        """Return the function's name. If the user named the estimator, its bound values are not published."""
        return get_function_name(subject.function, with_values=not (self.name or self._is_dict))

    def _format_reference_suffix(self) -> str:
        return f", against {self._format_label(self._reference)}" if self._reference else ""

    def _format_title(self) -> str:
        kind = "Survey" if self._is_survey else "Audit"
        names = ", ".join(self._subjects) if self._is_dict else self._format_label(self._first_subject)
        return f"{kind} of {self.name or names}{self._format_reference_suffix()}"

    def _get_functions(self) -> dict[str, Any]:
        functions = {}
        for key, subject in self._subjects.items():
            functions[key if self._is_dict else self._format_label(subject)] = subject.function
        if self._reference and self._reference not in self._subjects.values():
            label = self._format_label(self._reference)
            if label in functions:
                label += " (the reference)"
            functions[label] = self._reference.function
        return functions

    def _store(self) -> StoredAudit | None:
        """Return the spec as data. None if a function has no import path, or a withheld value would be published."""
        subject = self._first_subject
        reference = self._reference
        if self._is_dict or not subject.import_path or (self.name and subject.keywords):
            return None
        if not all(type(x) in _LITERAL_TYPES and is_publishable(name, x) for name, x in subject.keywords.items()):
            return None
        if reference and (reference.keywords or not reference.import_path):
            return None
        if (design := self.store_design(self._sizes)) is None:
            return None
        return StoredAudit(
            estimator=subject.import_path,
            keywords={name: StoredAudit.encode_keyword(value) for name, value in subject.keywords.items()},
            reference=reference.import_path if reference else None,
            design=design,
        )


def _draw_strategy_values(model: Model, settings: Settings) -> Model:
    """Return the model with each strategy's values drawn from the run's seed."""
    drawn = {
        name: StrategyAxis.draw(axis.source, settings.seed, settings.point_count)
        for name, axis in model.axes.items()
        if isinstance(axis, StrategyAxis)
    }
    return replace(model, axes=model.axes | drawn) if drawn else model
