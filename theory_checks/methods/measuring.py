"""An estimator whose raw output is also passed to the user's own measures, in the same call."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from theory_checks.arrays import copy_sample
from theory_checks.introspection import describe_exception, locate_exception
from theory_checks.methods.calls import FAILED, Calls, call_each, get_random_state_manager
from theory_checks.methods.columns import Output, UnreadableOutputError, to_vector
from theory_checks.methods.estimator import Estimator, get_estimand_names
from theory_checks.methods.method import Draws
from theory_checks.methods.outputs import read_output
from theory_checks.methods.readers.scipy_calls import start_recording
from theory_checks.methods.reducing import get_arguments
from theory_checks.models.target import get_all_parameters
from theory_checks.replications import TIMED_PREFIX, Failure, Fits
from theory_checks.values import copy_value
from theory_reports.failures import FailureKind

MEASURE_ARGUMENTS = ("output", "data", "truth", "n", "duration")


@dataclass(frozen=True, eq=False)
class UserMeasure:
    name: str
    function: Callable[..., Any]
    arguments: list[str]

    @property
    def key(self) -> str:
        """Its column in `Fits`, and the kind of incident under which its errors are recorded."""
        return f"{TIMED_PREFIX if 'duration' in self.arguments else 'measure:'}{self.name}"


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasuredEstimator(Estimator):
    """If `requested` is empty, the output may be anything, and only a p-value that it labels is read."""

    measures: tuple[UserMeasure, ...]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The method parameters that the measures take."""
    posterior: Estimator | None = None
    """For posterior draws: the method that reads them, in a call of its own."""
    batched = False

    def __call__(self, draws: Draws) -> Fits:
        start_recording()
        fit = self.fit_function
        results: dict[int, list[float | Failure]] = {}

        def fit_and_measure(*arguments: Any, **options: Any) -> Any:
            *data, row = arguments
            results.pop(row, None)
            start_time = time.perf_counter()
            output = fit(*data, **options)
            available = {"output": output, "duration": time.perf_counter() - start_time}
            results[row] = [self._compute_measure(measure, available, draws, row) for measure in self.measures]
            return output if self.requested else self._read_pvalue(output)

        numbered = replace(draws, samples=[(*get_arguments(x), row) for row, x in enumerate(draws.samples)])
        calls = call_each(fit_and_measure, numbered, self._read_output, get_random_state_manager(self), self.takes_rng)
        fits = self._build_fits(calls, draws)
        for index, measure in enumerate(self.measures):
            column = fits.columns[measure.key] = np.full((calls.size, 1), np.nan)
            for row, values in results.items():
                if isinstance(value := values[index], Failure):
                    calls.record_incident(measure.key, value, row)
                else:
                    column[row] = value
        return replace(fits, incidents=calls.incidents | fits.incidents)

    def _build_fits(self, calls: Calls, draws: Draws) -> Fits:
        if self.posterior:
            return self.posterior(draws)
        if not self.requested:
            pvalues = np.array([[np.nan if output is FAILED else output] for output in calls.outputs])
            return Fits(calls.size, {} if np.isnan(pvalues).all() else {"pvalue": pvalues})
        columns = self._build_columns(calls, draws)
        first_output = next((output for output in calls.outputs if output is not FAILED), None)
        if isinstance(first_output, Output) and self.target:
            return Fits(calls.size, columns, names=get_estimand_names(first_output, self.target, self.returns))
        return Fits(calls.size, columns)

    def _read_pvalue(self, raw: Any) -> float:
        if not self.posterior and not isinstance(raw, float | np.ndarray):
            with suppress(Exception):
                [pvalue] = read_output(raw, self.returns, self.level, frozenset({"pvalue"})).columns["pvalue"]
                return float(pvalue)
        return np.nan

    def _compute_measure(
        self, measure: UserMeasure, available: dict[str, Any], draws: Draws, row: int
    ) -> float | Failure:
        sample = draws.samples[row]
        values = get_all_parameters(draws.model, draws.scenario) | getattr(sample, "drawn", {})
        values |= {**self.parameters, "n": draws.scenario.n}
        if "truth" in measure.arguments:
            values["truth"] = self.target.of(sample, draws.scenario)
        # Each measure gets copies, so that it cannot change what is read after it.
        values = {name: copy_value(values[name]) for name in measure.arguments if name in values} | available
        if type(values["output"]) in (np.ndarray, list, dict):
            values["output"] = values["output"].copy()
        if "data" in measure.arguments:
            data = copy_sample(get_arguments(sample))
            values["data"] = data[0] if len(data) == 1 else tuple(data)
        try:
            number = measure.function(**{name: values[name] for name in measure.arguments})
        except Exception as error:
            location = locate_exception(error)
            description = f"raised {describe_exception(error, location)}"
            return Failure(FailureKind.RAISED, description, type(error).__name__, location)
        return _to_number(number)


def _to_number(value: Any) -> float | Failure:
    if value is None:
        return np.nan
    if isinstance(value, float | int | np.bool_):
        return float(value)
    with suppress(UnreadableOutputError, TypeError, ValueError):
        [number] = to_vector(value)
        return float(number)
    return Failure(FailureKind.UNREADABLE, f"returned a value of type {type(value).__name__} that is not one number")
