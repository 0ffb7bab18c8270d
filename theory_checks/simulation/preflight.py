"""A first call or two, to refuse an audit that cannot be what the user meant."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import cloudpickle
import numpy as np

from theory_checks.arrays import Array, extract_variables
from theory_checks.claims.claim import EstimatorClaim
from theory_checks.errors import UsageError
from theory_checks.methods.calls import are_samples_different
from theory_checks.methods.estimator import Estimator
from theory_checks.models.generated import Generated, Sample
from theory_checks.models.iid import Iid
from theory_checks.models.model import draw_from_priors
from theory_checks.replications import ESTIMATOR, Fits
from theory_checks.simulation.context import SimulationContext, Steps
from theory_checks.simulation.streams import Stream
from theory_reports.failures import FailureKind

MAX_PREFLIGHT_CALLS = 4
_KNOWN_PARAMETER_RTOL = 1e-9
"""An estimator that returns a known parameter unchanged may round it, and no more."""
REPEATED_SAMPLE_COUNT = 4
"""Samples that are drawn twice. One small discrete sample can repeat by chance."""
IDENTICAL_SAMPLE_COUNT = 200
"""So many identical samples have probability under 1e-9 if one sample in ten differs."""


def run_preflight(claim: EstimatorClaim, context: SimulationContext, is_claimed: bool) -> Steps[None]:
    """Raise UsageError if the model or an estimator of this claim cannot be what the user meant."""
    require_repeatable(context)
    first_fits = []
    for estimator in claim.get_estimators().values():
        if isinstance(estimator, Estimator):
            first_fits.append((yield from get_first_fits(estimator, context)))
    claim.validate_outputs(first_fits, is_claimed)


def require_repeatable(context: SimulationContext) -> None:
    """The model's preflight in audits, studies and `sample_size`: the data must be a function of `rng`."""
    model = context.model
    if isinstance(model, Generated) and (defect := context.simulator.derive(_detect_rng_misuse, context.stream)):
        raise UsageError(f"{model.name} {defect}. Draw all random numbers from its argument rng, and set no seed.")


def _detect_rng_misuse(stream: Stream) -> str:
    first_run = list(_iterate_samples(stream, REPEATED_SAMPLE_COUNT))
    second_run = list(_iterate_samples(stream, REPEATED_SAMPLE_COUNT))
    if any(map(_have_different_data, first_run, second_run, strict=True)):
        return "gives other data for the same seed"
    if _repeats_one_sample(_fix_prior_parameters(stream)):
        return f"returned the same sample in {IDENTICAL_SAMPLE_COUNT} replications"
    return ""


def _iterate_samples(stream: Stream, count: int) -> Iterator[Sample]:
    return chain.from_iterable(stream.draw_samples(0, count))


def _have_different_data(first: Sample, second: Sample) -> bool:
    first_bytes = [values.tobytes() for values in extract_variables(first)]
    second_bytes = [values.tobytes() for values in extract_variables(second)]
    return first_bytes != second_bytes or are_samples_different(first, second)


def _fix_prior_parameters(stream: Stream) -> Stream:
    """Return a stream whose generator gets one draw from the priors, so that only its own noise varies."""
    model = stream.model
    if not isinstance(model, Generated) or not model.priors:
        return stream
    drawn = draw_from_priors(model.priors, np.random.default_rng(0))
    return replace(stream, model=replace(model, generate=partial(model.generate, **drawn), priors={}))


def _repeats_one_sample(stream: Stream) -> bool:
    """Whether all samples are identical, other than because the data are constant or an event is rare."""
    for count in (2, IDENTICAL_SAMPLE_COUNT):
        samples = _iterate_samples(stream, count)
        first = next(samples)
        serialized = cloudpickle.dumps(tuple(first))
        if any(cloudpickle.dumps(tuple(sample)) != serialized for sample in samples):
            return False
    variables = extract_variables(first)
    if _advances_rng(stream):
        return bool(variables) and all(map(_is_continuous, variables))
    return any(len(np.unique(values)) > 1 or _is_continuous(values) for values in variables)


def _advances_rng(stream: Stream) -> bool:
    rng = np.random.default_rng(0)
    stream.model.draw(rng, stream.scenario, 1)
    untouched = np.random.default_rng(0)
    return rng.random() != untouched.random() or rng.spawn(1)[0].random() != untouched.spawn(1)[0].random()


def _is_continuous(values: Array) -> bool:
    """Whether `values` are all distinct, and some have more digits than a person would type."""
    return len(np.unique(values)) == len(values) and any(float(f"{x:.12g}") != x for x in values[:100].tolist())


def get_first_fits(estimator: Estimator, context: SimulationContext) -> Steps[Fits]:
    """Return the first fit of the search, or the first few if it fails."""
    for count in (1, min(MAX_PREFLIGHT_CALLS, max(context.max_replications, 1))):
        table = yield from context.get_table({ESTIMATOR: estimator}, None, count)
        fits = table.fits[ESTIMATOR]
        if fits.columns:
            break
        require_readable(fits, estimator.name, count > 1)
    reject_estimated_known_parameters(estimator, fits, context)
    return fits


def require_readable(fits: Fits, name: str, is_enough: bool) -> None:
    """Refuse an ambiguous output at once, and one that is no estimate only if `is_enough` fits all gave one."""
    causes = fits.incidents.get("failed", [None])
    is_unreadable = is_enough and all(cause and cause.kind == FailureKind.UNREADABLE for cause in causes)
    if not fits.columns and ("refused" in fits.incidents or is_unreadable):
        raise UsageError(f"{name} {next(filter(None, fits.incidents.get('refused', causes)))}.")


def reject_estimated_known_parameters(estimator: Estimator, fits: Fits, context: SimulationContext) -> None:
    """Refuse an estimator that estimates a parameter which the model takes as known."""
    model = context.model
    if "known" not in fits.columns or not isinstance(model, Iid):
        return
    known = [name for name in model.distribution.parameters if name not in model.unknown]
    for name, departures in zip(known, fits.columns["known"].T, strict=True):
        if name not in estimator.target.names and (abs(departures) > _KNOWN_PARAMETER_RTOL).any():
            value = model.complete(context.scenario.theta)[name]
            free = f"Name it in the model ({name}={value:g}, and not in known), or fix"
            advice = "A whole number is always known, so fix" if model.distribution.parameters[name].integer else free
            raise UsageError(
                f"{estimator.name} estimates {name}, which the model takes as known. {advice} it in the estimator "
                f"(f{name}={value:g} for scipy). If it returns an SE or an interval, set returns."
            )
