"""Draw a recorded sample again."""

from typing import Any

from theory_checks.checks import Check
from theory_checks.errors import ModelError, UsageError
from theory_checks.methods.calls import preserve_global_random_state
from theory_checks.simulation.streams import EVERY_SUM, LIKELY_SUMS, Stream
from theory_checks.studies.plan import StudyCheck
from theory_reports.document import Result, SampleAddress


def get_sample_address(result: Result) -> SampleAddress:
    """The sample that refuted the claim or broke the estimator; failing that, one at the counterexample."""
    if result.sample:
        return result.sample
    if result.counterexample and result.counterexample.n:
        return SampleAddress(point=result.counterexample, stream="confirm", replication=0)
    raise UsageError(f"{result.id} has no failing sample of its own. Its verdict is {result.verdict}.")


def get_stream(check: Check, seed: int, address: SampleAddress) -> Stream:
    if isinstance(check, StudyCheck):
        factorial = check.get_factorial()
        return factorial.get_stream(seed, factorial.find_scenario(address.point.parameters))
    model = check.get_model()
    point = address.point
    if (scenario := check.resolve_scenario(point)) is None:
        raise UsageError(f"The model of {check.id} no longer has the parameters of {point}.")
    stream = Stream(seed, model, scenario, address.stream)
    if address.stream in (LIKELY_SUMS, EVERY_SUM):
        return stream.build_enumeration(address.stream) or stream
    return stream


def draw_sample(check: Check, seed: int, address: SampleAddress) -> Any:
    return draw_replication(get_stream(check, seed, address), address.replication)


def draw_replication(stream: Stream, index: int) -> Any:
    """Return the estimator's argument, or a tuple of its arguments."""
    try:
        with preserve_global_random_state():
            [draws] = stream.iterate_draws(index, index + 1)
    except ModelError as error:
        raise UsageError(f"The sample cannot be drawn again: {error}.") from error
    sample = draws.samples[0]
    if not isinstance(sample, tuple):
        return sample
    return sample[0] if len(sample) == 1 else tuple(sample)
