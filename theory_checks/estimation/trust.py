"""How far to trust an estimate: an audit of its estimator at the sample's size and the fitted parameters."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

import theory_estimators as te
from theory_checks.arrays import Array
from theory_checks.audits.spec import AuditSpec
from theory_checks.estimation.fitted import Fitted
from theory_checks.estimation.intervals import compute_interval
from theory_checks.models.iid import Iid, iid
from theory_checks.running.runner import run_plan
from theory_checks.settings import Settings
from theory_reports.document import Point, Result, Verdict

LARGEST_SIMULATED = 2000
SHOWN = ("bias", "empirical-se", "mse", "coverage")


@dataclass(frozen=True)
class Parameter:
    """One parameter's estimate and interval, as estimators that an audit can call on a batch."""

    family: te.Family
    index: int
    level: float
    is_mle: bool = True
    """Only the maximum likelihood estimate has an interval. Otherwise it is by the method of moments."""
    divisor: int = 1

    def fit(self, x: Array) -> te.Estimate:
        return self.family.mle(x) if self.is_mle else self.family.method_of_moments(x)

    def compute_estimate(self, x: Array, axis: int = -1) -> Array:
        return self.fit(np.moveaxis(x, axis, -1)).value[..., self.index] / self.divisor

    def compute_limits(self, x: Array, axis: int = -1) -> tuple[Array, Array]:
        name = self.family.parameters[self.index]
        low, high = compute_interval(self.family, name, np.moveaxis(x, axis, -1), self.level)
        return low / self.divisor, high / self.divisor


@dataclass(frozen=True)
class _Design:
    estimator: Parameter
    model: Iid
    draws: int
    n: int
    """The sample size that the draws stand for."""


def simulate_estimator(fitted: Fitted, component: Parameter, settings: Settings) -> list[Result]:
    name, truth = list(fitted.theta.items())[component.index]
    if fitted.degenerate:
        reason = (
            f"The estimate {name}={truth:g} is on the boundary. Its standard error of 0 is not to be trusted, "
            "and a simulation there would only repeat these data."
        )
        return [Result(id="", claim="coverage", verdict=Verdict.INCONCLUSIVE, reason=reason)]
    design = _design(fitted, component)
    # An audit batches only an estimator that returns plain numbers, so the interval has an audit of its own.
    audits: list[tuple[str, Any, Any]] = [("unbiased", design.estimator.compute_estimate, "estimate")]
    if component.is_mle:
        audits.append(("coverage", design.estimator.compute_limits, "interval"))
    if settings.time_budget:
        settings = settings.updated(time_budget=settings.time_budget / len(audits))
    results = []
    for claim, estimator, returns in audits:
        spec = AuditSpec(
            estimator=estimator,
            model=design.model,
            target=lambda: truth,
            n=design.draws,
            returns=returns,
            name=name,
            claims=[claim],
        )
        results += run_plan(spec.build_plan(settings)).document.results
    return [_in_family_terms(result, fitted, name, design.n) for result in results]


def _design(fitted: Fitted, component: Parameter) -> _Design:
    """What to simulate. A large n is capped, except for counts, whose total is sufficient and is drawn instead."""
    kind, size, keywords = fitted.kind, len(fitted.sample), fitted.keywords
    if size <= LARGEST_SIMULATED or not kind.family.support.whole:
        n = min(size, LARGEST_SIMULATED)
        return _Design(component, _model(kind.scipy, **keywords), n, n)
    if kind.name == "poisson":
        return _Design(replace(component, divisor=size), _model("poisson", mu=size * keywords["mu"]), 1, size)
    trials = size * keywords.get("n", 1)
    return _Design(replace(component, family=te.Binomial(trials)), _model("binom", n=trials, p=keywords["p"]), 1, size)


def _model(distribution: object, **parameters: float) -> Iid:
    """A model with every parameter marked as known, so that the audit skips the costly score control variate."""
    return cast(Iid, iid(distribution, known=list(parameters), **parameters))


def _in_family_terms(result: Result, fitted: Fitted, name: str, n: int) -> Result:
    """The result in the family's parameters, not scipy's, and without the hints about mistakes in code."""
    point = Point(n=n, parameters={parameter: float(f"{x:.6g}") for parameter, x in fitted.theta.items()})
    reason = result.reason.replace(str(result.probes[0].point), str(point)) if result.probes else result.reason
    smaller = f"Simulated at n={n:,}, not {len(fitted.sample):,}. Expect a smaller bias and SE, and similar coverage."
    where = {"where": {"n": n}, "component": name}
    return result.model_copy(
        update={
            "reason": reason,
            "model": f"iid {fitted.kind.name}",
            "ranges": {},
            "sizes": str(n),
            "counterexample": result.counterexample and point,
            "deciding_point": result.deciding_point and point,
            "measures": [x.model_copy(update=where) for x in result.measures if x.name in SHOWN],
            "probes": [x.model_copy(update={"point": point}) for x in result.probes],
            "zip_plots": [x.model_copy(update=where) for x in result.zip_plots],
            "figures": result.figures if n <= LARGEST_SIMULATED else [],
            "hints": [smaller] if n < len(fitted.sample) else [],
        }
    )
