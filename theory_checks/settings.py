"""The settings of a run."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from theory_checks.errors import UsageError, build_unknown_name_error


@dataclass(frozen=True)
class Thresholds:
    """What a claim forgives, and what a pass guarantees."""

    tolerance: float
    margin: float

    def widened(self, allowance: float) -> Thresholds:
        return Thresholds(self.tolerance + allowance, self.margin + allowance)

    def halved(self) -> Thresholds:
        return Thresholds(self.tolerance / 2, self.margin / 2)


MEAN_THRESHOLDS = Thresholds(0.005, 0.05)
VARIANCE_THRESHOLDS = Thresholds(0.01, 0.05)


def get_probability_thresholds(probability: float) -> Thresholds:
    """The limits for a claimed probability. They shrink near 0 and 1, or a 99% interval could miss twice as often."""
    rarer = min(probability, 1 - probability)
    return Thresholds(round(min(0.005, 0.1 * rarer), 12), round(min(0.02, 0.4 * rarer), 12))


Probability = Annotated[float, Field(gt=0, lt=1)]

DEFAULT_POINT_COUNT = 25


class Keywords(TypedDict, total=False):
    """The settings as a caller writes them, so that an editor can complete them."""

    seed: int | Literal["random"]
    tolerance: float | dict[str, float]
    margin: float | dict[str, float]
    false_alarm: float
    rtol: float
    atol: float
    level: float
    alpha: float | list[float]
    power: float
    allow_failures: float
    mcse: Literal["robust", "simsum"]
    points: int
    max_calls: int
    max_observations: int
    profile: str
    time_budget: float
    call_timeout: float
    workers: int
    scheduler: Any
    resume: str | Path
    save_messages: bool


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = 0
    tolerance: NonNegativeFloat | dict[str, NonNegativeFloat] | None = None
    margin: PositiveFloat | dict[str, PositiveFloat] | None = None
    """Each is one number for every claim, or a number for each claim that it names."""
    false_alarm: float | None = Field(default=None, ge=1e-15, le=0.1)
    """The chance that a run on correct code fails."""
    rtol: float = Field(default=0, ge=0)
    atol: float = Field(default=0, ge=0)
    level: float = Field(default=0.95, gt=0, lt=1)
    alpha: Probability | Annotated[list[Probability], Field(min_length=1)] = 0.05
    """A test's level, or several."""
    power: Probability = 0.8
    allow_failures: float = Field(default=0, ge=0, lt=1)
    mcse: Literal["robust", "simsum"] = "robust"
    points: int | None = Field(default=None, ge=1, le=1000)
    """If given, so many points are tested in full, even where a scan would make that unnecessary."""
    max_calls: int = Field(default=256_000, ge=1)
    max_observations: int = Field(default=1_000_000_000, ge=1000)
    time_budget: float | None = Field(default=None, gt=0)
    call_timeout: float = Field(default=60, gt=0)
    workers: int | None = Field(default=None, ge=0, le=256)
    save_messages: bool = Field(default=False, exclude=True)
    """Whether saved files include the messages of exceptions and warnings."""
    # These name the user's machines and folders, so they are never written into a report.
    scheduler: Any = Field(default=None, exclude=True, repr=False)
    """The address of a dask scheduler, or a dask Client."""
    resume: Path | None = Field(default=None, exclude=True)
    """A folder in which to save progress, and from which to continue."""
    journal: Path | None = Field(default=None, exclude=True)
    """A folder in which to save progress, starting afresh."""

    @field_validator("seed", mode="before")
    @classmethod
    def _draw_seed(cls, seed: object) -> object:
        return secrets.randbelow(10**9) if seed == "random" else seed

    @model_validator(mode="after")
    def _margin_exceeds_tolerance(self) -> Self:
        for claim in ["", *self.named_claims]:
            tolerance, margin = self._chosen_limits(claim)
            if margin is not None and tolerance is not None and margin <= tolerance:
                raise ValueError(f"margin ({margin:g}) must be larger than tolerance ({tolerance:g})")
        return self

    @property
    def point_count(self) -> int:
        return self.points or DEFAULT_POINT_COUNT

    @property
    def alphas(self) -> list[float]:
        return list(dict.fromkeys(self.alpha)) if isinstance(self.alpha, list) else [self.alpha]

    @property
    def named_claims(self) -> list[str]:
        return [claim for limit in (self.tolerance, self.margin) if isinstance(limit, dict) for claim in limit]

    def for_claim(self, claim: str) -> Settings:
        """With this claim's own tolerance and margin."""
        tolerance, margin = self._chosen_limits(claim)
        return self.model_copy(update={"tolerance": tolerance, "margin": margin})

    def _chosen_limits(self, claim: str = "") -> list[float | None]:
        return [x.get(claim) if isinstance(x, dict) else x for x in (self.tolerance, self.margin)]

    @property
    def confirmation_level(self) -> float:
        """`false_alarm` shared among 1,000 false suspects, which it would take some 500,000 effects to raise."""
        return (self.false_alarm or 1e-6) / 1000

    def updated(self, **changes: Any) -> Settings:
        """These settings with every change that is not None."""
        for name in changes.keys() - Settings.model_fields.keys():
            raise build_unknown_name_error("setting", name, Settings.model_fields)
        try:
            return Settings(**dict(self) | {name: value for name, value in changes.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            subject = "".join(f" {name}={problem['input']!r}" for name in problem["loc"][:1])
            raise UsageError(f"Bad setting{subject}: {problem['msg'].removeprefix('Value error, ')}.") from None

    def resolve_thresholds(self, default: Thresholds) -> Thresholds:
        """A claim's default limits after the user's choices. The margin keeps its distance above the tolerance."""
        chosen, margin = self._chosen_limits()
        tolerance = default.tolerance if chosen is None else chosen
        if margin is None:
            return Thresholds(tolerance, default.margin + max(tolerance - default.tolerance, 0))
        if chosen is None:
            tolerance = min(tolerance, margin * default.tolerance / default.margin)
        return Thresholds(tolerance, margin)

    def get_tolerance(self, default: float) -> float:
        """The user's tolerance if there is one, or else the default."""
        chosen, _ = self._chosen_limits()
        return default if chosen is None else chosen

    def get_allowance(self, truth: Any) -> Any:
        """The error that rounding, `atol` and `rtol` excuse, in the target's units."""
        return self.atol + (self.rtol + ROUNDING) * abs(truth)


TABLE_SETTINGS = {
    "tolerance",
    "margin",
    "false_alarm",
    "rtol",
    "atol",
    "level",
    "alpha",
    "power",
    "allow_failures",
    "mcse",
}
"""The settings that apply to a finished table."""
ROUNDING = 64 * 2.0**-52
