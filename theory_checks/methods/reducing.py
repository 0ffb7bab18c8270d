"""An estimator whose output is reduced to a few numbers after each call, by code that also sees the sample."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from theory_checks.methods.calls import FAILED, call_each, get_random_state_manager
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.method import Draws
from theory_checks.replications import Fits


class Reducing(Estimator):
    batched = False

    @abstractmethod
    def reduce(self, output: Any, draws: Draws, row: int, again: Callable[..., Any]) -> dict[str, Any]:
        """One replication's columns, and any "names" of the estimands. `again(*data)` calls the estimator once more."""

    def __call__(self, draws: Draws) -> Fits:
        fit = self.fit_function

        def call(*arguments: Any, **options: Any) -> dict[str, Any]:
            *data, row = arguments
            return self.reduce(fit(*data, **options), draws, row, lambda *data: fit(*data, **options))

        numbered = replace(draws, samples=[(*get_arguments(x), row) for row, x in enumerate(draws.samples)])
        calls = call_each(call, numbered, dict, get_random_state_manager(self), self.takes_rng)
        outputs = {row: output for row, output in enumerate(calls.outputs) if output is not FAILED}
        names = [output.pop("names", ()) for output in outputs.values()]
        columns = {}
        for row, output in outputs.items():
            for name, values in output.items():
                if name not in columns:
                    columns[name] = np.full((calls.size, len(self.target.names)), np.nan)
                columns[name][row] = values
        return Fits(calls.size, columns, calls.incidents, names[0] if names else ())


def get_arguments(sample: Any) -> tuple[Any, ...]:
    return sample if isinstance(sample, tuple) else (sample,)
