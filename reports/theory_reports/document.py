"""The results document: all that a run found, and the only input of every renderer."""

from collections.abc import Callable, Hashable, Iterable
from enum import StrEnum
from math import inf, isfinite
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue

from theory_reports.failures import START, FailureKind

FORMAT_VERSION = 3

# Strict JSON has no NaN or infinity, so an undefined value or an open end is null.
Number = Annotated[float | None, AfterValidator(lambda x: x if x is not None and isfinite(x) else None)]
# {"n": ..., "parameters": {...}} for a simulation; the method and grouping columns for a table.
Where = dict[str, JsonValue]


def coordinates(where: Where) -> dict[str, Any]:
    """The sample size and the parameters side by side. A distribution's own n is told apart as "shape n"."""
    parameters = where.get("parameters")
    if not isinstance(parameters, dict):
        return {name: x for name, x in where.items() if (name, x) != ("n", None)}
    if where.get("n") is None:
        return parameters
    return {"n": where["n"]} | {"shape n" if name == "n" else name: x for name, x in parameters.items()}


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    NOT_APPLICABLE = "not-applicable"
    ERROR = "error"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Point(Record):
    """A sample size and the model's parameters."""

    n: int | None
    """Null for a table of results, whose scenario is in `parameters`."""
    parameters: dict[str, bool | float | str]
    choices: dict[str, str] = Field(default={}, exclude_if=lambda choices: not choices)
    """For each parameter that is a Hypothesis strategy, the encoded choices from which it builds the value again."""

    def __str__(self) -> str:
        values = coordinates(dict(self)).items()
        return ", ".join(f"{name}={format(x, '.10g') if isinstance(x, float) else x}" for name, x in values)


class Measure(Record):
    """A performance measure in the target's own units."""

    name: str
    """bias, empirical-se, mse, cramer-rao-bound, efficiency, model-se, model-se-error, coverage, power, ..."""
    value: Number
    mcse: Number
    """Monte Carlo standard error; 0 for an exact value."""
    where: Where
    component: str | None = None
    """The estimand, where there are several."""


PROBABILITY_UNIT = "in probability"
"""The one unit of an effect that is not estimated. Baselines store it, so it is part of the format."""


class Effect(Record):
    """A departure from the claim, with its interval. Every number is in `unit`, and 0 is no departure."""

    name: str
    component: str | None = None
    unit: str
    value: Number
    low: Number
    high: Number
    tolerance: Number
    """An interval wholly beyond this refutes the claim."""
    margin: Number
    """An interval wholly inside this passes. A strict inequality has margin 0, and a tolerance of 0 or less."""
    side: Literal["both", "above", "below"] = "both"
    """Which departures count. With "below", the limits are -tolerance and -margin."""
    trusted: bool | None = None
    """False where the interval is in doubt, as under a heavy tail. Null if it was not recorded."""


class Rung(Record):
    """An asymptotic claim's effect at one sample size."""

    n: int
    replications: int
    effect: Effect


class Probe(Record):
    """One point that was tried."""

    point: Point
    stage: Literal["search", "confirm"] = "search"
    outcome: Literal["holds", "suspect", "refuted", "undecided", "not-applicable", "error"]
    """A suspect exceeded the tolerance in the search; only a confirmation, or a proof, makes it refuted."""
    replications: int
    exact: bool = False
    level: Number = None
    """The chance that one of these effects' intervals misses. Null where no chance is involved."""
    effects: list[Effect] = []
    ladder: list[Rung] = []
    failed_share: Number = None
    """Of the fits here. Null where they were not counted, as after a crash."""
    failure_kind: FailureKind | None = None
    failure_cause: str = ""
    """Of the first failed fit."""
    note: str = ""

    @property
    def has_error(self) -> bool:
        """A failed fit refutes a claim such as `agrees`, and is no error. Raising on every sample counts as one."""
        always_raises = self.failed_share == 1 and self.failure_kind in (FailureKind.RAISED, FailureKind.CRASHED)
        return self.outcome == "error" or always_raises


class Incident(Record):
    """Something that the estimator did besides returning an estimate."""

    kind: Literal["failed", "warned", "printed", "edited-input", "used-global-random", "no-maximum"]
    cause: str
    count: int
    out_of: int
    first: Point | None = None
    failure_kind: FailureKind | None = None
    """Null unless `kind` is "failed"."""
    exception_type: str = ""
    """The class of the exception or the warning, if there was one."""


class SampleAddress(Record):
    """Enough to draw one sample again."""

    point: Point
    stream: str
    replication: int


class Series(Record):
    label: str
    mark: Literal["line", "exact", "points", "bars", "band"]
    """"exact" is a curve from theory, laid over the simulated series of the same label."""
    x: list[Number]
    y: list[Number]
    """For bars, x holds evenly spaced centres and y the density."""
    upper: list[Number] = []
    """A band is shaded from y up to this."""
    panel: str = ""


class Figure(Record):
    """Simulated series with their exact curves, in one panel or several."""

    id: str
    title: str
    caption: str = ""
    x_label: str
    y_label: str
    log_x: bool = False
    series: list[Series]


class ZipPlot(Record):
    """Confidence intervals of the first replications at one point, less the true value."""

    where: Where
    component: str | None = None
    level: float
    low: list[Number]
    high: list[Number]


class Defect(StrEnum):
    """What can be wrong with a method in one scenario of a study, from the most harmful to the least."""

    UNDER_COVERS = "under-covers"
    OVER_REJECTS = "over-rejects"
    MISCALIBRATED = "miscalibrated"
    BIASED = "biased"
    SE_TOO_SMALL = "se-too-small"
    UNDERPOWERED = "underpowered"
    FITS_FAIL = "fits-fail"
    SE_TOO_LARGE = "se-too-large"
    CONSERVATIVE = "conservative"


class Assessment(Record):
    """A defect of one method in one scenario of a study. It does not affect the exit status."""

    defect: Defect
    measure: Measure
    """The measure that quantifies it. Its `where` identifies the method and the scenario."""
    severity: Number
    """The effect as a multiple of its margin, or the share of failed fits. Null if it is infinite."""
    confirmed: bool
    """The evidence would refute the corresponding claim. Otherwise it is only significant at 5% over the study."""
    claimed: bool
    """The study makes the corresponding claim, so a confirmed assessment is a failure of that claim."""

    def get_sort_key(self) -> tuple[bool, int, float]:
        """Sort the confirmed first, then by harm, then by decreasing severity."""
        severity = inf if self.severity is None else self.severity
        return not self.confirmed, list(Defect).index(self.defect), -severity


class ParameterEstimate(Record):
    """A maximum likelihood estimate from real data, with the interval to report."""

    name: str
    value: Number
    se: Number
    low: Number
    high: Number
    method: Literal["exact", "profile-likelihood"]


class Waiver(Record):
    reason: str
    expires: str | None = None
    state: Literal["active", "expired", "unneeded"] = "active"
    orphaned: bool = False
    """No check has the waiver's id."""
    expected: bool = False
    """A passing pytest test read the failure, and the configuration has no waiver for it."""


class Result(Record):
    id: str
    claim: str
    verdict: Verdict
    reason: str
    """In words: what was measured, where, and why that gives this verdict."""
    statement: str = ""
    formula: str = ""
    """LaTeX."""
    chapter: str = ""
    """The group of theorems under which `verify` lists it."""
    subject: str = ""
    """The column of the grid: a family, an estimator or a method."""
    model: str = ""
    estimator: str = ""
    target: str = ""
    truth: str = ""
    """Where the true value came from."""
    ranges: dict[str, str] = {}
    """The range of each parameter, in words."""
    sizes: str = ""
    """The range of n, in words."""
    gated: bool = True
    """False in a survey, where nothing was claimed."""
    exact: bool = False
    near_threshold: bool = False
    counterexample: Point | None = None
    deciding_point: Point | None = None
    """The point that the reason speaks of."""
    worst: Point | None = None
    """Another confirmed counterexample, where the effect is much larger than at the simplest."""
    region: dict[str, tuple[float, float]] | None = None
    """For a failure, the (low, high) of `n` and of each parameter within which the defect was seen."""
    region_text: str = ""
    """The region as a phrase, such as "for n ≤ 23"."""
    range_bound: str = ""
    """For a pass or a deadline, a sentence with the bound on the effect over the whole range."""
    sample: SampleAddress | None = None
    """The sample that refuted the claim or broke the estimator, where one sample did."""
    replay: str = ""
    """The shell command that repeats this result."""
    replay_keywords: str = ""
    """Where no command can: the keyword arguments with which the same Python call repeats it."""
    estimator_calls: int = 0
    measures: list[Measure] = []
    assessments: list[Assessment] | None = None
    """The defects of a study's method, on its first result. Null if it was not assessed."""
    survivors_only: bool = False
    """The measures leave out failed fits."""
    probes: list[Probe] = []
    incidents: list[Incident] = []
    hints: list[str] = []
    unseen: str = ""
    """What the evidence could not have shown."""
    figures: list[Figure] = []
    """Such as the sampling distribution. The id `scan:AXIS` is the effect along one axis, in natural units."""
    zip_plots: list[ZipPlot] = []
    waiver: Waiver | None = None

    def __bool__(self) -> bool:
        """Whether the verdict is `pass`, regardless of any waiver or baseline."""
        return self.verdict == Verdict.PASS

    @property
    def has_error(self) -> bool:
        """Whether the estimator or the model had an error at some point, even if the verdict is `fail`."""
        return self.verdict == Verdict.ERROR or any(probe.has_error for probe in self.probes)

    def get_last_probes(self) -> dict[str, Probe]:
        """Return the last probe at each point, which is its confirmation if it had one."""
        return {str(probe.point): probe for probe in self.probes}

    def get_counterexample_probe(self) -> Probe | None:
        return self.get_last_probes().get(str(self.counterexample))

    def get_deciding_probe(self) -> Probe | None:
        """Return the probe at the counterexample, or at the point that makes the result an error or inconclusive."""
        if self.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE):
            return self.get_last_probes().get(str(self.deciding_point))
        return self.get_counterexample_probe()


class Change(Record):
    """How one result differs from the baseline's."""

    id: str
    kind: Literal["new-failure", "worse", "disappeared", "known", "improved", "new"]
    detail: str = ""


class Provenance(Record):
    created: str = ""
    versions: dict[str, str] = {}
    git_commit: str | None = None
    source_hashes: dict[str, str] = {}
    """SHA-256 of each estimator's source, by the estimator's name."""


class Document(Record):
    format_version: Literal[3] = 3
    kind: Literal["verify", "audit", "survey", "pytest", "study", "summarize", "estimate"]
    title: str
    seed: int | None
    settings: dict[str, JsonValue] = {}
    provenance: Provenance = Provenance()
    recipe: dict[str, JsonValue] = {}
    """What `replay` needs to plan the same checks. Nothing else acts on it."""
    interrupted: str | None = None
    """Why the run stopped early, if it did."""
    resumed: str | None = None
    """What came from an earlier attempt, if the run was resumed."""
    conclusion: list[str] = []
    """For `estimate`: a headline, then what to report. The views give this in place of the verdicts."""
    estimates: list[ParameterEstimate] = []
    """For `estimate`: each parameter, and the fitted mean. Empty if the family does not fit."""
    results: list[Result]
    figures: list[Figure] = []
    changes: list[Change] | None = None
    """Null without a baseline."""

    def resolve_messages(self, resolve: Callable[[str], str]) -> Document:
        """Apply `resolve`, such as `withhold_messages`, to every string that describes an exception."""
        if START not in self.model_dump_json():
            return self
        return Document.model_validate(_map_strings(self.model_dump(), resolve))


def _map_strings(value: Any, function: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(item, function) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, function) for item in value]
    return function(value) if isinstance(value, str) else value


def grouped[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The groups come in the order of their first items."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
