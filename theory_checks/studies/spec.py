"""The arguments of a study, and the scenarios and checks that they define."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from math import isfinite, prod
from os import PathLike
from pathlib import Path
from typing import Any, cast

from theory_checks.arguments import (
    DesignSpec,
    Subject,
    get_claim_name,
    get_import_path,
    make_portable_path,
    resolve_subjects,
)
from theory_checks.checks import Scope
from theory_checks.claims.claim import EstimatorClaim
from theory_checks.claims.expectation import Expectation
from theory_checks.errors import ModelError, NotApplicableError, UsageError, build_unknown_name_error
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.measuring import MeasuredEstimator, UserMeasure
from theory_checks.methods.posterior import Posterior
from theory_checks.models.axis import reject_strategies
from theory_checks.models.model import Model
from theory_checks.models.target import GIVE_TARGET, Target
from theory_checks.recipe import StoredStudy
from theory_checks.replications import Scenario
from theory_checks.settings import Settings
from theory_checks.studies.cells import MAX_CELLS, OUTPUTS
from theory_checks.studies.factorial import Factorial, Part
from theory_checks.studies.methods import build_variants, resolve_measures, resolve_method_parameters
from theory_checks.studies.plan import Comparison, StudyPlan, resolve_claim_selections, resolve_table_claims
from theory_checks.studies.scenarios import Design, Row, build_design, build_sizes, read_rows

MAX_FITS = 10**8


@dataclass(frozen=True, eq=False, kw_only=True)
class StudySpec(DesignSpec):
    """The arguments of `tc.study`, other than the baseline and the settings."""

    methods: Any
    scenarios: Any = None
    method_parameters: Mapping[str, Any] | None = None
    measures: Mapping[str, Any] | None = None
    cache: str | PathLike[str] | None = None
    replications: int = 1000
    reference: str | None = None
    null: float = 0.0

    def __post_init__(self) -> None:
        if isinstance(self.model, Model):  # DesignSpec refuses anything else.
            reject_strategies(self.model.axes)
            if listed_sizes := [row["n"] for row in self._rows or () if "n" in row]:
                self.model.resolve_sizes(listed_sizes)  # A fitted model refuses any size but its own.
            else:
                object.__setattr__(self, "n", self.model.resolve_sizes(self._n))
        super().__post_init__()
        if not isinstance(self.replications, int) or self.replications < 1:
            raise UsageError(f"replications must be a whole number, 1 or more, not {self.replications!r}.")
        if self.reference is not None and self.reference not in self._subjects:
            raise build_unknown_name_error("method", self.reference, self._subjects)
        if self.cache is not None and not (isinstance(self.cache, str | PathLike) and self.cache):
            raise UsageError(f"cache must be the path of a directory, such as 'fits', not {self.cache!r}.")

    def get_model(self) -> Model:
        return self._design.model

    def build_plan(self, settings: Settings) -> StudyPlan:
        """Build a check for each method and claim, or raise UsageError if the arguments are inconsistent."""
        design = self._design
        model = design.model
        names = list(self._subjects)
        has_several_methods = len(names) > 1
        claims = resolve_table_claims(self.claims, settings, self.reference is not None and has_several_methods)
        first_size = design.sizes if self._rows is None else build_sizes(next(iter(design.labels)).n)
        target = self.resolve_target(first_size, claims)
        combination_count = prod(map(len, self._parameters.values()))
        self._validate_size(len(design.labels) * combination_count * len(names) * len(target.names))
        _validate_truths(target, design.labels)
        reference = self.reference
        if reference is None and has_several_methods:
            reference = names[0]
        parts = self._build_parts(claims, target, settings)
        factorial = Factorial(parts, model, design.labels, self.replications, claims)
        selections = resolve_claim_selections(self.claims, factorial.list_labels())
        comparison = Comparison(claims, reference, self.null, selections)
        scope = Scope(model.describe(), model.ranges(), str(design.sizes))
        description = {"method": "method", "replications": self.replications, "reference": reference, "null": self.null}
        return StudyPlan(
            kind="study",
            title=self.name or f"Study of {', '.join(names)}",
            checks=comparison.build_checks(names, scope, target.label, target.source, factorial),
            settings=settings,
            stored_spec=self._store(comparison),
            estimators=self._functions,
            source=factorial,
            comparison=comparison,
            design=description | comparison.describe([measure.name for measure in self._measures]),
            cache=None if self.cache is None else Path(self.cache).expanduser(),
        )

    @cached_property
    def _subjects(self) -> dict[str, Subject]:
        return resolve_subjects(self.methods)

    @property
    def _functions(self) -> dict[str, Any]:
        return {name: subject.function for name, subject in self._subjects.items()}

    @property
    def _n(self) -> Any:
        """A stored spec has an empty list where `n` was omitted."""
        return None if isinstance(self.n, list) and not self.n else self.n

    @cached_property
    def _rows(self) -> list[Row] | None:
        return None if self.scenarios is None else read_rows(self.scenarios)

    @cached_property
    def _design(self) -> Design:
        return build_design(self.model, self._n, self._rows)

    @property
    def _factor_names(self) -> list[str]:
        return [*next(iter(self._design.labels.values())), *self.model.priors]

    @cached_property
    def _parameters(self) -> dict[str, list[Any]]:
        return resolve_method_parameters(self.method_parameters, self._functions, self._factor_names)

    @cached_property
    def _measures(self) -> tuple[UserMeasure, ...]:
        return resolve_measures(self.measures, self._design.model, self._parameters, self._factor_names)

    def _validate_size(self, cell_count: int) -> None:
        row_count = cell_count * self.replications
        if cell_count > MAX_CELLS or row_count > MAX_FITS:
            raise UsageError(
                f"The study has {cell_count:,} cells of scenario, method and estimand, and {row_count:,} rows. "
                f"The limits are {MAX_CELLS:,} and {MAX_FITS:,}."
            )

    def _build_parts(self, claims: Sequence[EstimatorClaim], target: Target, settings: Settings) -> list[Part]:
        measures = self._measures
        if any("truth" in measure.arguments for measure in measures) and (not target or target.simulation):
            raise UsageError(f"A measure takes truth, and the samples have none. {GIVE_TARGET}")
        expectations = [claim for claim in claims if isinstance(claim, Expectation)]
        has_builtin_claims = len(expectations) < len(claims)
        claims_calibration = any("truth_rank" in claim.columns for claim in claims)
        columns = frozenset(OUTPUTS if target else ["pvalue"])

        def build_method(function: Any, parameters: dict[str, Any]) -> Estimator:
            estimator = self.build_estimator(function, target, settings, requested=columns, failed=self.failed)
            if claims_calibration and isinstance(estimator, Posterior):
                # An audit runs a sampler twice only to confirm a failure. A study has no such stage, so it always does.
                estimator = estimator.twice
            if not measures:
                return estimator
            posterior = estimator if isinstance(estimator, Posterior) else None
            is_read = not posterior and (target or has_builtin_claims or self.returns == "p-value")
            return MeasuredEstimator(
                function,
                target,
                self.returns,
                settings.level,
                requested=columns if is_read else frozenset(),
                failed=self.failed,
                measures=measures,
                parameters=parameters,
                posterior=posterior,
            )

        variants = build_variants(self._functions, self._parameters, measures, build_method)
        parts = []
        if has_builtin_claims or measures or not expectations:
            parts.append(Part(variants, target, None, claims_calibration, measures))
        for expectation in expectations:
            bound = {x.method: expectation.about(x.method, None, self._design.model) for x in variants}
            own_variants = [replace(variant, method=bound[variant.method].estimator) for variant in variants]
            parts.append(Part(own_variants, next(iter(bound.values())).target, expectation))
        return parts

    def _store(self, comparison: Comparison) -> StoredStudy | None:
        """Return the spec as data, or None if a command line could not name every argument."""
        paths = {}
        for name, subject in self._subjects.items():
            if not subject.import_path or subject.keywords or "=" in name:
                return None
            paths[name] = subject.import_path
        measure_paths = {name: get_import_path(function) for name, function in (self.measures or {}).items()}
        values = chain(*self._parameters.values(), *(row.values() for row in self._rows or ()))
        if not all(measure_paths.values()) or not all(map(_is_literal, values)):
            return None
        if (design := self.store_design(None if self._n is None else build_sizes(self._n))) is None:
            return None
        selections = {}
        for claim, factors in self.claims.items() if isinstance(self.claims, Mapping) else ():
            if factors:
                selection = comparison.selections[get_claim_name(claim)]
                selections[make_portable_path(claim)] = selection
        return StoredStudy(
            methods=paths,
            design=design,
            replications=self.replications,
            claims=[claim.name for claim in comparison.claims],
            reference=cast(str | None, comparison.reference),
            null=self.null,
            scenarios=self._rows,
            method_parameters=self._parameters,
            measures=cast(dict[str, str], measure_paths),
            selections=selections,
        )


def _is_literal(value: Any) -> bool:
    """Whether JSON and the command line both give `value` back unchanged."""
    return value is None or type(value) in (bool, int, str) or (type(value) is float and isfinite(value))


def _validate_truths(target: Target, scenarios: Iterable[Scenario]) -> None:
    if not target.is_exact:
        return
    for scenario in scenarios:
        try:
            target.at(scenario)
        except (NotApplicableError, ModelError) as error:
            advice = f" It must have {len(target.names)} values in every scenario." if len(target.names) > 1 else ""
            raise UsageError(f"At {scenario}, {error}.{advice}") from None
