"""One audit, run again and again under fresh seeds."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import theory_checks as tc
from theory_reports.document import Result

Estimator = Callable[..., Any]
_RETURNS = {"standard-error": "estimate-se", "coverage": "interval", "exact-coverage": "interval"}
_RETURNS |= {"size": "p-value", "exact-size": "p-value", "power": "p-value", "calibrated": "draws"}


@dataclass(frozen=True)
class Case:
    claim: Any
    """A name, or an expectation."""
    label: str
    estimator: Estimator
    model: Any
    target: Any
    n: Any
    runs: int = 1
    """In a study at full scale."""
    reference: Estimator | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return f"{getattr(self.claim, 'name', self.claim)}[{self.label}]"

    def result(self, seed: int, run: int = 0) -> Result:
        """No two cases or runs share a seed. The audit stays in this process, which changes no number."""
        [result] = tc.audit(
            self.estimator,
            model=self.model,
            target=self.target,
            n=self.n,
            claims=[self.claim],
            returns=_RETURNS.get(self.claim, "estimate"),
            reference=self.reference,
            seed=zlib.crc32(f"{seed} {self.id}".encode()) * 10**6 + run,
            workers=0,
            **self.settings,
        ).results
        return result

    def results(self, seed: int, runs: int) -> Iterator[Result]:
        return (self.result(seed, run) for run in range(runs))

    def verdicts(self, seed: int, runs: int) -> Counter[str]:
        return Counter(result.verdict.value for result in self.results(seed, runs))


def at_one_point(*fields: Any, **settings: Any) -> Case:
    """For a model and an n with no range. `points=1` only spares the time that it takes to find no other point."""
    return Case(*fields, settings={"points": 1, **settings})
