"""A check is one claim about one estimator, and gives one result. A plan is the checks of a run, with its settings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

from theory_checks.claims.claim import Claim
from theory_checks.errors import UsageError
from theory_checks.models.axis import Axis, StrategyAxis
from theory_checks.models.model import Model
from theory_checks.recipe import (
    CHOICES_PREFIX,
    Replay,
    StoredSpec,
    format_command,
    format_keywords,
    format_options,
    format_point,
)
from theory_checks.replications import Scenario, Theta
from theory_checks.settings import Settings
from theory_checks.simulation.streams import Stream
from theory_reports.document import Figure, Point, Probe, Result, Verdict

RESULT_SETTINGS = (
    "tolerance",
    "margin",
    "false_alarm",
    "mcse",
    "rtol",
    "atol",
    "level",
    "alpha",
    "power",
    "allow_failures",
    "points",
    "max_calls",
    "max_observations",
    "call_timeout",
)
"""The settings, other than the seed, on which a result depends."""


class Scope(NamedTuple):
    """The model, the parameter ranges and the sample sizes that a check covers, as text for its result."""

    model: str
    ranges: dict[str, str]
    sizes: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Check(ABC):
    """The identity and the description of a result."""

    name: str
    subject: str
    statement: str = ""
    formula: str = ""
    estimator: str = ""
    target: str = ""
    truth: str = ""
    group: str = ""
    """Checks of one group share their samples, and so run together."""
    chapter: str = ""
    """The chapter of a theorem."""
    gated: bool = True
    """False if nothing is claimed, so that the result does not affect the exit status."""

    @property
    def id(self) -> str:
        return f"{self.name}[{self.subject}]"

    @property
    def is_builtin(self) -> bool:
        """Whether it runs only bundled code, which is batched and neither hangs nor crashes."""
        return False

    @property
    def first_points(self) -> tuple[Scenario, ...]:
        """Earlier counterexamples, to evaluate before the search."""
        return ()

    def add_first_points(self, points: Iterable[Point]) -> Self:
        """Return a copy that evaluates `points` first. A check that does not search is returned unchanged."""
        return self

    @abstractmethod
    def describe_scope(self) -> Scope: ...

    @abstractmethod
    def get_model(self) -> Model:
        """Return the model that draws the check's samples, or raise UsageError if there is none."""

    def find_deciding_samples(self, result: Result, seed: int | None) -> tuple[Probe, Stream] | None:
        """Return the deciding probe and the stream of its samples, or None if they cannot be drawn again."""
        return None

    def resolve_scenario(self, point: Point) -> Scenario | None:
        """Convert a recorded point to the model's own types. Return None if it is not a point of the model."""
        if point.n is None:
            return None
        axes = self.get_model().axes
        if point.parameters.keys() != axes.keys():
            return None
        theta = {}
        for name, label in point.parameters.items():
            axis = axes[name]
            if isinstance(axis, StrategyAxis):
                # A point that was parsed from text has the choices in place of the label.
                example = axis.source.rebuild_example(point.choices.get(name, str(label).removeprefix(CHOICES_PREFIX)))
                if example is None:
                    return None
                theta[name] = example.value
            elif (value := axis.coerce_value(label)) is None:
                return None
            else:
                theta[name] = value
        scenario = self.create_scenario(point.n, theta)
        # An edited strategy may build another value from the same choices.
        labels = scenario.record().parameters
        return scenario if all(str(labels[name]) == str(point.parameters[name]) for name in point.choices) else None

    def create_scenario(self, n: int, theta: Theta) -> Scenario:
        """Return the scenario, with the choices that rebuild each value that a strategy drew."""
        axes = self.get_model().axes.items()
        choices = [(name, axis.get_choices(theta[name])) for name, axis in axes if isinstance(axis, StrategyAxis)]
        return Scenario(n, tuple(theta.items()), choices=tuple(choices))


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditCheck(Check):
    """A claim for which the model's ranges and `sizes` are searched for a counterexample."""

    claim: Claim
    model: Model
    sizes: Axis
    smallest_n: int = 1
    """Smaller sizes are raised to this, so that checks with the same `sizes` still share most of their scenarios."""
    is_builtin: bool = False
    is_scanned: bool = True
    """Whether to scan hundreds of further scenarios, for a defect in a narrow part of a range."""
    effort: float = 1
    """A multiplier of the budget."""
    first_points: tuple[Scenario, ...] = ()

    def add_first_points(self, points: Iterable[Point]) -> Self:
        scenarios = filter(None, map(self.resolve_scenario, points))
        return replace(self, first_points=(*self.first_points, *filter(self.contains, scenarios)))

    def find_deciding_samples(self, result: Result, seed: int | None) -> tuple[Probe, Stream] | None:
        probe = result.get_deciding_probe()
        if probe is None or not probe.replications or seed is None:
            return None
        scenario = self.resolve_scenario(probe.point)
        return None if scenario is None else (probe, Stream(seed, self.model, scenario, probe.stage))

    def contains(self, scenario: Scenario) -> bool:
        """Whether `scenario` is within the check's ranges."""
        if scenario.theta.keys() != self.model.axes.keys():
            return False
        is_asymptotic_size = self.claim.rule.is_asymptotic and scenario.n > self.sizes.high
        if scenario.n not in self.sizes and not is_asymptotic_size:
            return False
        coordinates = self.model.coordinates(scenario.theta)
        return all(coordinates[name] in axis for name, axis in self.model.axes.items())

    def describe_scope(self) -> Scope:
        sizes = str(self.sizes)
        if self.sizes.low < self.smallest_n:
            sizes = f"{self.smallest_n} to {self.sizes.high}"
        return Scope(self.model.describe(), self.model.ranges(), sizes)

    def get_model(self) -> Model:
        return self.model


def build_empty_result(check: Check, verdict: Verdict, reason: str) -> Result:
    """Return a result that describes the check and holds no evidence."""
    scope = check.describe_scope()
    return Result(
        id=check.id,
        claim=check.name,
        verdict=verdict,
        reason=reason,
        statement=check.statement,
        formula=check.formula,
        chapter=check.chapter,
        subject=check.subject,
        model=scope.model,
        estimator=check.estimator,
        target=check.target,
        truth=check.truth,
        ranges=scope.ranges,
        sizes=scope.sizes,
        gated=check.gated,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class StagedCheck(AuditCheck):
    """A check that does not apply once one of its prerequisites has failed."""

    stage: int
    """Checks of one stage run together, after those of the stages before it."""
    prerequisites: tuple[StagedCheck, ...]
    """Every earlier check of its plan, in order."""


@dataclass(frozen=True, kw_only=True)
class Plan[CheckType: Check = Any](ABC):
    kind: Literal["verify", "audit", "survey", "study", "summarize"]
    title: str
    checks: Sequence[CheckType]
    settings: Settings
    stored_spec: StoredSpec | None = None
    """None if some argument, such as a lambda, cannot be stored."""
    estimators: dict[str, Any] = field(default_factory=dict)
    """The code under test, by name, for the provenance."""
    figures: Callable[[int], list[Figure]] | None = None
    """Builds the document's figures from the seed."""
    deselected: frozenset[str] = frozenset()
    """The ids of checks that exist, but were not selected."""
    configured: bool = False
    """Whether the project has a configuration, so that a replay command needs --no-config."""

    replay_settings: ClassVar[tuple[str, ...]] = RESULT_SETTINGS

    @abstractmethod
    def dump_settings(self) -> dict[str, Any]:
        """Return the settings to record in the results."""

    @abstractmethod
    def format_replay(self, check: CheckType, result: Result) -> Replay: ...

    def get_seed(self) -> int | None:
        """Return the seed to record in the results."""
        return self.settings.seed

    def select_matching(self, expression: str) -> Self:
        """Keep the checks whose id contains the text `expression`. `and`, `or` and `not` combine several texts."""
        if checks := [check for check in self.checks if _matches_expression(check.id, expression)]:
            return self.select_checks(checks)
        advice = "Parentheses do not group terms here." if "(" in expression else "`theory-checks list` shows the ids."
        raise UsageError(f"Nothing matches {expression!r}. {advice}")

    def select_checks(self, checks: Sequence[CheckType]) -> Self:
        deselected = {check.id for check in self.checks} - {check.id for check in checks}
        return replace(self, checks=checks, figures=None, deselected=self.deselected | deselected)

    def _format_command(self, spec: StoredSpec, check: CheckType, settings: Settings) -> str:
        defaults = Settings()
        values = {name: getattr(settings, name) for name in self.replay_settings}
        changed = {name: value for name, value in values.items() if value != getattr(defaults, name)}
        points = [format_point(scenario.record()) for scenario in check.first_points]
        arguments = spec.format_arguments(check.name, check.id)
        arguments += format_options(seed=settings.seed, **changed, first_point=points)
        if self.configured:
            arguments.append("--no-config")
        return format_command(arguments)


@dataclass(frozen=True, kw_only=True)
class AuditPlan(Plan[AuditCheck]):
    """The plan of an audit, a survey or `verify`."""

    nameable_claims: frozenset[str] = frozenset()
    """The claims that `claims=[...]` can select by name, which excludes expectations."""

    def dump_settings(self) -> dict[str, Any]:
        return self.settings.model_dump(exclude={"seed", "workers"})

    def format_replay(self, check: AuditCheck, result: Result) -> Replay:
        if self.stored_spec:
            return Replay(self._format_command(self.stored_spec, check, self.settings.for_claim(check.name)))
        keywords: dict[str, object] = {"seed": self.settings.seed}
        if self.kind == "verify":
            return Replay(keywords=format_keywords(keywords | {"k": check.id}))
        if check.name in self.nameable_claims:
            keywords["claims"] = [check.name]
        point = result.counterexample or (result.sample and result.sample.point)
        # A comma in a value would be parsed as a separator.
        if point and not any("," in str(value) for value in (point.parameters | point.choices).values()):
            keywords["first_point"] = format_point(point)
        return Replay(keywords=format_keywords(keywords))


def _matches_expression(check_id: str, expression: str) -> bool:
    def matches_term(term: str) -> bool:
        if term.startswith("not "):
            return not matches_term(term.removeprefix("not "))
        return term.strip() in check_id.lower()

    alternatives = expression.lower().strip().split(" or ")
    return any(all(map(matches_term, alternative.split(" and "))) for alternative in alternatives)
