"""How a theorem is declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from theory_checks.claims.claim import Claim
from theory_checks.theorems.bundled import Bundled
from theory_checks.theorems.terms import Terms


@dataclass(frozen=True)
class Condition:
    holds: Callable[[Bundled], bool]
    otherwise: str
    """Why the theorem is not checked on the other families."""


def only(*names: str, because: str) -> Condition:
    return Condition(lambda model: model.name in names, because)


def _has_no_known_parameter(model: Bundled) -> bool:
    """A number of trials is part of the design, not a parameter."""
    return all(name in model.unknown or model.distribution.parameters[name].integer for name in model.axes)


REGULAR = Condition(lambda model: model.example.regular, "the support moves with θ, so the family is not regular")
DISTINCT = Condition(
    _has_no_known_parameter, "the data are those of the family with no known parameter, which covers it"
)
SCALED = Condition(lambda model: bool({"loc", "scale"} & set(model.unknown)), "there is no unknown location or scale")


@dataclass(frozen=True)
class Theorem:
    id: str
    statement: str
    formula: str
    claim: Callable[[Terms], Claim]
    conditions: tuple[Condition, ...] = ()
    n: Any = (2, 1000)
    smallest_n: int = 1
    ranges: Mapping[str, Any] = field(default_factory=dict)
    """Narrower ranges for some of scipy's parameters."""
    note: str = ""
    """How it is tested, and the reason for any narrower range."""
    model_statement: str = ""
    """Replaces `statement` on a user's model, if that mentions the bundled families."""

    def unmet(self, model: Bundled) -> Condition | None:
        return next((condition for condition in self.conditions if not condition.holds(model)), None)
