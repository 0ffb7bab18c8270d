"""The arguments of `verify` on a user's model, and its checks in the order in which they rest on each other."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from theory_checks.arguments import DesignSpec, Subject, resolve_first_points, resolve_subject
from theory_checks.arrays import Array
from theory_checks.checks import AuditPlan, StagedCheck
from theory_checks.claims.claim import (
    Claim,
    CompoundClaim,
    ConvergenceRule,
    EstimatorClaim,
    EverySampleRule,
    Part,
    Rule,
    ScenarioContext,
)
from theory_checks.claims.maximum_likelihood import MaximumLikelihood
from theory_checks.errors import NotApplicableError, UsageError
from theory_checks.inference.effects import Outcome, ScenarioResult
from theory_checks.introspection import get_function_name
from theory_checks.methods.method import Method
from theory_checks.models.axis import GRID, Axis, build_size_axis
from theory_checks.models.differences import compute_central_gradient, measure_stencil
from theory_checks.models.generated import Generated, Sample
from theory_checks.models.likelihood import MissingPieceError, get_values
from theory_checks.models.model import Information, Model
from theory_checks.models.scores import build_differentiator, estimate_information
from theory_checks.models.target import Target, build_parameter_target
from theory_checks.recipe import StoredVerification
from theory_checks.replications import Scenario, Theta
from theory_checks.settings import Settings
from theory_checks.theorems.catalogue import CHAPTER_NAMES, likelihood, pieces, score
from theory_checks.theorems.catalogue.pieces import PIECES_CHAPTER
from theory_checks.theorems.forms.score import ModelScoreRule, ModelScoreVariance, ScoreMeanZero, ScoreVariance
from theory_checks.theorems.terms import Terms
from theory_checks.theorems.theorem import Theorem

DEFAULT_SIZES = (20, 200)
_LADDER_TOP = 4096
"""An efficient estimator's 90% quantile is then 0.026 σ₁, half of the margin of consistency."""
_NORMAL_LADDER_TOP = 1024
_LADDER_EFFORT = 0.04
"""Allows 10,000 fits and 40 million observations in a scenario, which ends a ladder on a model with no limit."""
_MAXIMUM_RULE = EverySampleRule(min_total=600, early_looks=(3, 12), early_stop_ratio=1.0)
"""600 fits meet a fault that strikes one sample in 85 with probability 0.999."""
_LARGE_SAMPLE_RULE = EverySampleRule(min_per_scenario=24, min_total=0, early_looks=())
_TYPICAL_INDEX = GRID // 2 + 7
"""A point on each axis that is near the middle, and away from the round numbers."""


class ModelTerms(NamedTuple):
    """The part of `Terms` that the theorems about the MLE use."""

    mle: Method
    parameters: Target


class _Entry(NamedTuple):
    theorem: Theorem
    claim: Claim
    model: Model
    sizes: Axis


@dataclass(frozen=True, eq=False)
class _VerifiedModel(Generated):
    """A model whose pieces the earlier stages have checked, so that the theorems about the MLE can use them."""

    def score(self, samples: list[Sample], theta: Theta) -> Array:
        return np.array([self._compute_score(sample, theta) for sample in samples])

    def information(self, scenario: Scenario) -> Information:
        return estimate_information(self, scenario)

    def _compute_score(self, sample: Sample, theta: Theta) -> Array:
        bound = self.bind_likelihood(sample, theta)
        point = get_values(theta, self.unknown)
        try:
            return bound.compute_derivative("score", point)
        except MissingPieceError:
            stencil = measure_stencil(bound.compute_height, point, self.get_units(theta))
            return compute_central_gradient(bound.compute_height, point, stencil)


@dataclass(frozen=True, eq=False)
class _LimitOfMle(CompoundClaim):
    """A limit theorem. If it is refuted for a true maximiser, the model breaks its conditions and the MLE is sound."""

    limit: EstimatorClaim

    @property
    def rule(self) -> Rule:  # type: ignore[override]
        return self.limit.rule

    def combine_parts(self, context: ScenarioContext) -> Generator[Part, ScenarioResult, ScenarioResult]:
        result = yield Part(self.limit, context.scenario.n)
        if result.outcome not in (Outcome.SUSPECT, Outcome.UNDECIDED):
            return result
        maximum = MaximumLikelihood(self.limit.estimator, self.limit.target, rule=_LARGE_SAMPLE_RULE)
        maximum_result = yield Part(maximum, result.scenario.n)
        if maximum_result.outcome == Outcome.SUSPECT:
            return maximum_result
        if result.outcome == Outcome.UNDECIDED:
            return result
        note = f"mle is not shown to miss the maximum, so the model is not identified or not regular: {result.note}"
        return ScenarioResult(result.scenario, Outcome.NOT_APPLICABLE, note)


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelVerificationSpec(DesignSpec):
    mle: Any = None
    selection: str | None = None
    first_point: Sequence[str] = ()

    def build_plan(self, settings: Settings) -> AuditPlan:
        try:
            self.model.require_likelihood()
        except NotApplicableError as error:
            raise UsageError(f"The theorems cannot be checked: {error}.") from None
        checks: list[StagedCheck] = []
        for stage, entries in enumerate(self._list_stages(settings)):
            for entry in entries:
                checks.append(self._build_check(entry, stage, tuple(checks)))
        plan = AuditPlan(
            kind="verify",
            title=f"The theorems on {self.model.name}",
            checks=checks,
            settings=settings,
            stored_spec=self._store(),
            estimators={self._mle_name: self._subject.function} if self._subject else {},
        )
        if self.selection:
            plan = plan.select_matching(self.selection)
        return resolve_first_points(plan, self.first_point)

    @cached_property
    def _subject(self) -> Subject | None:
        return None if self.mle is None else resolve_subject(self.mle)

    @property
    def _mle_name(self) -> str:
        return get_function_name(self._subject.function) if self._subject else ""

    @cached_property
    def _sizes(self) -> Axis:
        return build_size_axis(DEFAULT_SIZES if self.n is None else self.n)

    def _list_stages(self, settings: Settings) -> Iterator[list[_Entry]]:
        """Yield the checks that run together. Each rests on all before it."""
        model = self.model

        def build_entry(theorem: Theorem, claim: Claim | None = None) -> _Entry:
            return _Entry(theorem, claim or theorem.claim(cast(Terms, None)), model, self._sizes)

        if "score" in model.pieces:
            yield [build_entry(pieces.score_matches_loglikelihood)]
        if "hessian" in model.pieces:
            yield [build_entry(pieces.hessian_matches_loglikelihood)]
        yield [build_entry(pieces.density_integrates_to_one), build_entry(pieces.sampler_matches_density)]
        rule = ModelScoreRule(tests_sampler=True)
        yield [build_entry(score.score_mean_zero, ScoreMeanZero(build_differentiator, rule))]
        variance = ModelScoreVariance(ScoreVariance(build_differentiator, rule), int(self._sizes.high))
        yield [build_entry(score.score_variance, variance)]
        if self._subject:
            yield from self._list_mle_stages(self._subject, settings)

    def _list_mle_stages(self, subject: Subject, settings: Settings) -> Iterator[list[_Entry]]:
        model = self.model
        if isinstance(model, Generated):
            model = _VerifiedModel(**{field.name: getattr(model, field.name) for field in fields(Generated)})
        target = build_parameter_target(model, model.unknown)
        terms = ModelTerms(self.build_estimator(subject.function, target, settings, failed=self.failed), target)
        maximum = MaximumLikelihood(terms.mle, target, rule=_MAXIMUM_RULE)
        yield [_Entry(likelihood.mle_maximises_likelihood, maximum, model, self._sizes)]

        def build_entry(theorem: Theorem, model: Model, top: int) -> _Entry:
            top = max(top, int(self._sizes.high))
            claim = cast(EstimatorClaim, theorem.claim(cast(Terms, terms)))
            claim = replace(claim, rule=replace(cast(ConvergenceRule, claim.rule), top=top))  # type: ignore[call-arg]
            return _Entry(theorem, _LimitOfMle(claim), model, build_size_axis(top))

        # A mean and a distribution take many more fits than the other two limits, which hold sample by sample.
        typical = replace(model, axes={name: _select_typical_value(axis) for name, axis in model.axes.items()})
        yield [
            build_entry(likelihood.mle_consistent, model, _LADDER_TOP),
            build_entry(likelihood.mle_asymptotically_efficient, model, _LADDER_TOP),
            build_entry(likelihood.mle_asymptotically_unbiased, typical, _LADDER_TOP),
            build_entry(likelihood.mle_asymptotically_normal, typical, _NORMAL_LADDER_TOP),
        ]

    def _build_check(self, entry: _Entry, stage: int, prerequisites: tuple[StagedCheck, ...]) -> StagedCheck:
        is_limit = isinstance(entry.claim, _LimitOfMle)
        is_about_mle = is_limit or isinstance(entry.claim, MaximumLikelihood)
        return StagedCheck(
            name=entry.theorem.id,
            subject=self.model.name,
            claim=entry.claim,
            model=entry.model,
            sizes=entry.sizes,
            statement=entry.theorem.model_statement or entry.theorem.statement,
            formula=entry.theorem.formula,
            estimator=self._mle_name if is_about_mle else f"the likelihood of {self.model.name}",
            target=", ".join(self.model.unknown) if is_about_mle else "",
            truth="the model's own log-likelihood and sampler",
            chapter=CHAPTER_NAMES.get(entry.theorem.id, PIECES_CHAPTER),
            group=self.model.name,
            is_scanned=False,
            effort=_LADDER_EFFORT if is_limit else 1,
            stage=stage,
            prerequisites=prerequisites,
        )

    def _store(self) -> StoredVerification | None:
        subject = self._subject
        if subject and (subject.keywords or not subject.import_path):
            return None
        if (design := self.store_design(self._sizes)) is None:
            return None
        return StoredVerification(use={}, design=design, mle=subject.import_path if subject else None)


def _select_typical_value(axis: Axis) -> Axis:
    if not axis.is_range:
        return axis
    value = axis.at(_TYPICAL_INDEX)
    return Axis((value,), value)
