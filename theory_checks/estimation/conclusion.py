"""What to report of a fit, and how far to trust it, in sentences."""

from math import inf, sqrt
from typing import Literal

from theory_checks.estimation.fitted import Fitted
from theory_checks.estimation.intervals import compute_interval
from theory_reports.document import Measure, ParameterEstimate, Result, Verdict
from theory_reports.formatting import format_interval, listed, number, with_error

MOMENTS = "moments"
_ASSUMPTION = "All this assumes the family. Only a gross misfit is detected, so look at the data against the fit."
_BOUNDARY = "The estimate is on the boundary, where it has no standard error. Report the exact interval."


def build_estimates(fitted: Fitted, level: float) -> list[ParameterEstimate]:
    """Return each parameter's estimate and interval, followed by the fitted mean's if it is not a parameter."""
    family = fitted.kind.family
    is_gamma = fitted.kind.name == "gamma"

    def build_estimate(name: str, value: float, se: float) -> ParameterEstimate:
        low, high = map(float, compute_interval(family, name, fitted.sample, level))
        method: Literal["exact", "profile-likelihood"] = "profile-likelihood" if is_gamma else "exact"
        return ParameterEstimate(name=name, value=value, se=se or None, low=low, high=high, method=method)

    errors = family.mle(fitted.sample).standard_error.tolist()
    estimates = [build_estimate(name, x, se) for (name, x), se in zip(fitted.theta.items(), errors, strict=True)]
    if "mean" in fitted.theta:
        return estimates
    if is_gamma:
        mean = float(fitted.sample.mean())
        return [*estimates, build_estimate("mean", mean, mean / sqrt(len(fitted.sample) * fitted.theta["shape"]))]
    # In each family with one parameter, the mean is proportional to it.
    factor = float(fitted.kind.scipy.mean(**fitted.kind.keywords(1)))
    numbers = estimates[0].model_dump(include={"value", "se", "low", "high"}, exclude_none=True)
    scaled = {field: factor * x for field, x in numbers.items()}
    return [*estimates, estimates[0].model_copy(update={"name": "mean", **scaled})]


def build_conclusion(
    fitted: Fitted, column: str, level: float, estimates: list[ParameterEstimate], results: list[Result]
) -> list[str]:
    """Return a headline, a sentence to quote, and the advice. `results` are the simulations of each estimate."""
    by_name = {estimate.name: estimate for estimate in estimates}
    mle_results = {name: [x for x in results if x.target == name and x.subject != MOMENTS] for name in fitted.theta}
    percentage = f"{100 * level:g}%"
    headlines = []
    quoted = []
    for estimate in estimates:
        value, _, low, high = format_interval(estimate)
        interval = f"{percentage} CI {low} to {high}"
        if estimate.name in fitted.theta:
            headlines.append(f"{estimate.name} = {value} ({interval})")
        caveat = _describe_undercoverage(mle_results.get(estimate.name, []))
        quoted.append(f"{estimate.name} = {value} ({interval}{caveat})")
    quotation = (
        f"“The {fitted.kind.name} distribution was fitted to {len(fitted.sample):,} values of {column} by maximum "
        f"likelihood, giving {listed(quoted)}. The intervals are {estimates[0].method}.”"
    )
    hints = dict.fromkeys(hint for result in results for hint in result.hints)
    advice = [_BOUNDARY]
    if not fitted.degenerate:
        advice = [_describe_simulation(by_name[name], own, percentage) for name, own in mle_results.items()]
        advice.append(_compare_methods(mle_results, results))
    return [", ".join(headlines), quotation, *advice, *hints, _ASSUMPTION]


def _index_measures(results: list[Result]) -> dict[str, Measure]:
    return {measure.name: measure for result in results for measure in result.measures if measure.value is not None}


def _describe_undercoverage(results: list[Result]) -> str:
    """Return a clause for the quotation, if the simulation refutes the interval's level."""
    if not any(result.claim == "coverage" and result.verdict == Verdict.FAIL for result in results):
        return ""
    return f"; simulated coverage {_index_measures(results)['coverage'].value:.0%}"


def _describe_simulation(estimate: ParameterEstimate, results: list[Result], percentage: str) -> str:
    name = estimate.name
    measures = _index_measures(results)
    if any(x.verdict == Verdict.ERROR for x in results) or not measures.keys() >= {"bias", "empirical-se", "coverage"}:
        reasons = (x.reason for x in results if x.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE))
        return f"How far to trust {name} is not known, since the simulation did not finish. {next(reasons, '')}"
    verdicts = {result.claim: result.verdict for result in results}
    bias, sd, coverage = (measures[x].value or 0 for x in ("bias", "empirical-se", "coverage"))
    direction = f"too {'high' if bias > 0 else 'low'} by about {number(abs(bias), 2)} on average"
    bias_text = {
        Verdict.PASS: "has no bias that matters",
        Verdict.FAIL: f"is {direction} ({number(abs(bias) / (sd or inf), 2)} of its sd)",
    }.get(verdicts["unbiased"], f"has a bias of {with_error(bias, measures['bias'].mcse)}, which is not settled")
    if verdicts["coverage"] == Verdict.FAIL:
        advice = "That is too seldom, so the sentence to quote gives this coverage."
    elif verdicts["coverage"] == Verdict.PASS or estimate.method == "exact":
        advice = "If the family is right, the interval can be trusted."
    else:
        advice = "The simulation is too short to confirm that level, so treat the interval as approximate."
    return (
        f"In samples of {measures['coverage'].where['n']:,} simulated from this fit, the estimate of {name} "
        f"{bias_text}, and its {percentage} interval covers about {coverage:.0%} of the time. {advice}"
    )


def _compare_methods(mle_results: dict[str, list[Result]], results: list[Result]) -> str:
    moment_results = [result for result in results if result.subject == MOMENTS]
    if not moment_results:
        return "For this family, the method of moments gives the same estimates."
    comparisons = []
    for name, own in mle_results.items():
        both = _index_measures(own), _index_measures([x for x in moment_results if x.target == name])
        if all("mse" in measures for measures in both):
            errors = [with_error(measures["mse"].value, measures["mse"].mcse) for measures in both]
            comparisons.append(f"{' against '.join(errors)} for {name}")
    advice = "Prefer maximum likelihood to the method of moments, which is less efficient in large samples."
    if not comparisons:
        return advice
    return f"{advice} Here their mean squared errors, with Monte Carlo errors, are {', and '.join(comparisons)}."
