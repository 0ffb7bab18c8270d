"""What a claim is: the methods that fill a table, the effects computed from it, and a stopping rule.

A claim only declares and computes. `theory_checks.audits` and `theory_checks.studies` run the simulations.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from math import ceil
from typing import Any, ClassVar, NamedTuple, Self

from theory_checks.errors import NotApplicableError, UsageError
from theory_checks.inference.effects import Effect, Outcome, ScenarioResult, build_scenario_result
from theory_checks.inference.look import Look
from theory_checks.inference.measures import compute_measures
from theory_checks.inference.scan import Score
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.method import Method
from theory_checks.models.model import Information, Model
from theory_checks.models.target import Target
from theory_checks.replications import COLUMNS, ESTIMATOR, REFERENCE, Fits, Replications, Scenario
from theory_checks.settings import Settings
from theory_reports.document import Figure, Measure, ZipPlot

MIN_REPLICATIONS = 3000
"""For a pass of a claim about an unbounded mean. An outcome rarer than 1 in 400 cannot move a mean by 0.05 sd
(0.05² = 1/400), and 3,000 replications meet any commoner one with probability 1 - exp(-7.5) > 0.999."""
MIN_BOUNDED_REPLICATIONS = 500
"""For a pass of a claim about a probability, which a rare outcome can move only by its own share."""
LADDER_TOP = 16_384
"""The first n of an asymptotic claim. An efficient estimator's 90% quantile is then 0.013 σ₁, well inside 0.05."""
MIN_PER_RUNG = 75
"""The fewest replications that bound a 90% quantile at the first look's level: 0.9⁷⁵ < 0.001 / 2."""
MIN_LARGE_SAMPLES = 300
"""Enough replications to meet a failure that strikes one large sample in 35: (34/35)³⁰⁰ < 0.0002."""
_TYPICAL_BOUNDED_CALLS = 2000
"""What a pass of 95% coverage takes in `benchmarks/calibration/calls.py`. It only forecasts a run's duration."""


class Stage(StrEnum):
    """The values name random streams and are hashed into seeds."""

    SEARCH = "search"
    CONFIRM = "confirm"


@dataclass(frozen=True)
class SequentialRule:
    """For a mean or a probability at a finite n: add replications until every effect is decided."""

    bounded: bool = False
    """The claim is about probabilities, which no rare outcome can move."""
    tests_sampler: bool = False
    """The claim may be about the sampler, so it uses no enumeration or control variates, which trust it."""
    is_asymptotic = False

    @property
    def min_replications(self) -> int:
        return MIN_BOUNDED_REPLICATIONS if self.bounded else MIN_REPLICATIONS

    def estimate_calls(self, scenario_count: int) -> int:
        return _TYPICAL_BOUNDED_CALLS if self.bounded else MIN_REPLICATIONS


@dataclass(frozen=True)
class EverySampleRule:
    """For a claim that one sample can refute."""

    min_per_scenario: int = 12
    min_total: int = MIN_REPLICATIONS
    """Samples over all the scenarios."""
    early_looks: tuple[int, ...] = (12, 36)
    early_stop_ratio: float = 20.0
    """An early look refutes only at this multiple of the tolerance, since it has only a rough sd."""
    is_asymptotic: bool = False
    """Schedule it like an asymptotic claim: few scenarios, and no more after the first refutation."""

    def estimate_calls(self, scenario_count: int) -> int:
        return max(self.min_per_scenario, ceil(self.min_total / scenario_count))


@dataclass(frozen=True)
class ConvergenceRule:
    """For an asymptotic claim: a distance must be small at a large n, and is refuted only if it is not falling."""

    top: int = LADDER_TOP
    """The top rung starts here, or at the scenario's n if that is larger."""
    min_replications: int = MIN_PER_RUNG
    """The fewest replications for a pass in one scenario."""
    tests_trend: bool = False
    """Call the claim's `find_objection` before a pass."""
    tries_small_n: bool = False
    """A pass takes thousands of replications, so make them at a small n first, and only a few at the large n."""
    is_asymptotic = True

    def estimate_calls(self, scenario_count: int) -> int:
        return 4 * self.min_replications  # Four sample sizes.


type Rule = SequentialRule | EverySampleRule | ConvergenceRule


@dataclass(frozen=True, eq=False)
class ScenarioContext:
    """What a claim may know about a scenario before any fit."""

    model: Model
    scenario: Scenario
    settings: Settings
    stage: Stage
    derive: Callable[..., Any]
    """`derive(function, *arguments)` evaluates a function of the model once, where a crash is contained."""

    def with_size(self, n: int) -> Self:
        return replace(self, scenario=replace(self.scenario, n=n))

    def get_information(self) -> Information:
        self.model.require_likelihood()
        return self.derive(self.model.information, self.scenario)


class Pilot(NamedTuple):
    """A small table that a claim needs before it can be bound to a scenario."""

    estimator: Method
    target: Target | None
    n: int
    replication_count: int
    is_independent: bool = True
    """Draw it from a stream of its own, and not from the samples that will be judged."""


@dataclass(frozen=True)
class Diagnostics:
    """What a claim adds to its result, beyond the verdict."""

    hints: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    zip_plots: list[ZipPlot] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)


class Claim(ABC):
    """A property to test. `get_methods` fill a table, `compute_effects` reads it, and `rule` sets its length."""

    rule: Rule
    target: Target | None = None
    columns: ClassVar[tuple[str, ...]] = ("estimate",)
    """What it reads from the estimator's output."""
    has_scores: ClassVar[bool] = False
    """`compute_scores` measures every effect, so a scan can pool neighbouring scenarios."""

    @abstractmethod
    def compute_effects(self, look: Look) -> list[Effect]:
        """Return the departures from the claim. They depend on nothing but the table."""

    def get_methods(self) -> Mapping[str, Method]:
        """Return what to run on each sample, by its name in the table."""
        return {}

    def get_pilots(self, context: ScenarioContext) -> list[Pilot]:
        return []

    def bind(self, context: ScenarioContext, pilots: Sequence[Look]) -> Self:
        """Return a copy that holds what it needs in this scenario, or raise NotApplicableError."""
        return self

    def get_required_columns(self, table: Replications) -> Sequence[str]:
        """Return the columns without which a fit has failed."""
        return self.columns

    def count_calls_per_sample(self, stage: Stage) -> int:
        return 1

    def count_unjudged_samples(self, look: Look) -> Counter[str]:
        """Count, by the reason, the samples that are no evidence for a claim about every sample."""
        return Counter()

    def compute_measures(self, look: Look) -> list[Measure]:
        return []

    def compute_scores(self, look: Look) -> list[Score]:
        """Return a score for each effect, with the effect's name and component."""
        raise NotImplementedError

    def get_scan_claim(self) -> Claim:
        """Return the claim to measure in a scan, which may be a cheaper one."""
        return self

    def validate_model(self, context: ScenarioContext) -> None:
        """Raise ModelError if a suspected defect is the model's fault and not the estimator's."""
        if self.target and self.target.validate_moment:
            context.derive(self.target.validate_moment, context.scenario)

    def count_diagnostic_replications(self, result: ScenarioResult) -> int:
        """Return how many of the replications behind `result` to pass to `diagnose`. With 0 it is not called."""
        return 0

    def diagnose(self, look: Look, result: ScenarioResult) -> Diagnostics:
        """Return figures and hints for the counterexample, or for the first scenario if there is none."""
        return Diagnostics()

    def judge(self, look: Look, failure_level: float | None = None) -> ScenarioResult:
        return build_scenario_result(look, self.compute_effects, failure_level or look.settings.confirmation_level)

    @property
    def is_about_unbounded_mean(self) -> bool:
        return self.rule == SequentialRule()


class Part(NamedTuple):
    """A claim to evaluate at the scenario's parameters and this sample size."""

    claim: Claim
    n: int


class CompoundClaim(Claim):
    """A claim that is decided by the results of other claims."""

    rule: Rule = SequentialRule()

    @abstractmethod
    def combine_parts(self, context: ScenarioContext) -> Generator[Part, ScenarioResult, ScenarioResult]:
        """Yield each part, receive its result, and return the result of the whole."""

    def compute_effects(self, look: Look) -> list[Effect]:
        raise NotImplementedError("Each part has a table of its own.")


@dataclass(frozen=True, eq=False)
class EstimatorClaim(Claim):
    """A claim about one estimator, perhaps beside a reference."""

    estimator: Method
    target: Target
    reference: Method | None = None

    name: ClassVar[str]
    statement: ClassVar[str]
    formula: ClassVar[str]
    measure_names: ClassVar[tuple[str, ...]] = ()
    """The performance measures that go with it."""
    compares: ClassVar[bool] = False
    """It needs a reference."""
    compares_parts: ClassVar[bool] = False
    """It reads whichever parts an output has, and requires none."""
    supports_tables: ClassVar[bool] = False
    """It needs nothing but fits and truths, so a study or an imported table can judge it."""
    in_survey: ClassVar[bool] = True
    requires_target: ClassVar[bool] = True

    def about(self, estimator: Estimator, reference: Estimator | None, model: Model) -> Self:
        """Return the same claim, made of this estimator."""
        return replace(self, estimator=estimator, target=estimator.target, reference=reference)

    def as_data(self) -> Any:
        """Return what `summarize` needs to make the claim again, as plain data that pandas can save with a table."""
        return self.name

    def get_methods(self) -> dict[str, Method]:
        return self.get_estimators()

    def get_estimators(self) -> dict[str, Method]:
        if self.compares and self.reference:
            return {ESTIMATOR: self.estimator, REFERENCE: self.reference}
        return {ESTIMATOR: self.estimator}

    def compute_measures(self, look: Look) -> list[Measure]:
        return compute_measures(look, self.measure_names)

    def validate_outputs(self, first_fits: Sequence[Fits], is_claimed: bool) -> None:
        """Refuse estimators whose first fits lack a column. In a survey, the claim then does not apply."""
        for fits in first_fits:
            missing = [COLUMNS[column] for column in self.columns if fits.columns and column not in fits.columns]
            if missing and is_claimed:
                raise build_missing_column_error(self.name, missing[0])
            if missing:
                raise NotApplicableError(f"the estimator gives no {missing[0]}")

    def may_have_wrong_estimand(self, result: ScenarioResult) -> bool:
        """Whether this result could come from a sound estimator of another quantity."""
        return result.outcome == Outcome.SUSPECT and "estimate" in self.columns


def build_missing_column_error(claim: str, column: str, subject: str = "the estimator") -> UsageError:
    advice = {
        COLUMNS["pvalue"]: "Return a test's result, a tc.Estimate, or a number with returns='p-value'.",
        COLUMNS["truth_rank"]: "Give each parameter its prior, as in mu=stats.norm(0, 1).",
    }.get(column, "Return a results object, a tc.Estimate, or a pair with returns='estimate-se' or returns='interval'.")
    return UsageError(f"The claim {claim} needs the {column}, and {subject} gives none. {advice}")
