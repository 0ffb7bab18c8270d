"""A posterior sampler, as a method: the draws' mean, sd and central interval, and the truth's rank among them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from theory_checks.arrays import Array, copy_sample
from theory_checks.introspection import describe_exception
from theory_checks.methods.columns import AmbiguousOutputError, Output, UnreadableOutputError
from theory_checks.methods.draws import read_draws
from theory_checks.methods.estimator import get_estimand_names, match_estimands
from theory_checks.methods.method import Draws
from theory_checks.methods.reducing import Reducing
from theory_checks.models.generated import Generated, Sample
from theory_checks.models.target import flatten_values

_BATCHES, _MAX_KEPT = 10, 64


@dataclass(frozen=True, eq=False)
class Posterior(Reducing):
    """Its columns "truth_rank" and "rerun_rank" have counterparts for the log-likelihood, if that can be ranked."""

    runs: int = 1
    """With 2, a draw from a second run on the same data is ranked too, to compare with the truth's rank."""

    @cached_property
    def twice(self) -> Posterior:
        return replace(self, runs=2)

    def reduce(self, output: Any, draws: Draws, row: int, again: Callable[..., Any]) -> dict[str, Any]:
        read = read_draws(output)
        chain, sample = self._chain(read), draws.samples[row]
        if "low" in self.requested and chain.shape[1] < (fewest := round(2 / (1 - self.level)) - 1):
            raise AmbiguousOutputError(
                f"returned {chain.shape[1]} draws, and an interval at level {self.level:g} takes {fewest}"
            )
        # A further draw falls below the k-th of N with probability k/(N + 1).
        low, high = np.quantile(chain, [(1 - self.level) / 2, (1 + self.level) / 2], axis=1, method="weibull")
        columns = {"estimate": chain.mean(axis=1), "se": chain.std(axis=1, ddof=1), "low": low, "high": high}
        columns["names"] = get_estimand_names(read, self.target, "draws")
        if not self.target.of_sample:
            return columns
        rng = np.random.default_rng([draws.key + 3, draws.start + row])
        ranked = {"truth_rank": self.target.numbers(self.target.of(sample, draws.scenario))}
        if self.runs == 2:
            ranked["rerun_rank"] = rng.choice(self._chain(read_draws(again(*copy_sample(sample)))), axis=1)
        kept = _thinned(chain, ranked["truth_rank"], rng)
        columns |= {"kept_draws": kept.shape[1]} | {name: _rank(x, kept, rng) for name, x in ranked.items()}
        model = draws.model
        if (
            isinstance(model, Generated)
            and model.likelihood
            and self.target.names == tuple(flatten_values(sample.drawn))
        ):
            values = _loglikelihoods(model, sample, draws, np.column_stack([*ranked.values(), kept]))[None]
            for i, name in enumerate(ranked):
                columns[f"likelihood_{name}"] = _rank(values[:, i], values[:, len(ranked) :], rng)
        return columns

    def _chain(self, output: Output) -> Array:
        chain = output.columns["draws"][list(match_estimands(output, self.target, "draws"))]
        if not np.isfinite(chain).all():
            raise UnreadableOutputError("returned a draw that is not finite")
        return chain


def _thinned(chain: Array, truth: Array, rng: np.random.Generator) -> Array:
    """Keep one draw in every two autocorrelation times. Batch means estimate the slowest parameter's time."""
    size = chain.shape[1]
    length = max(size // _BATCHES, 1)
    quartiles = np.sort(chain)[:, [size // 4, size // 2, 3 * size // 4]].T[:, :, None]
    sides = np.sign(chain - quartiles)[..., size % length :]
    between = sides.reshape(*sides.shape[:2], -1, length).mean(axis=-1).var(axis=-1, ddof=1)
    time = length * (between.sum(axis=0) / np.maximum(sides.var(axis=-1).sum(axis=0), 1e-300)).max()
    # A discrete posterior may rightly sit on the truth. Anywhere else, a chain that never moves is stuck.
    is_stuck = ((chain == chain[:, :1]).all(axis=1) & (chain[:, 0] != truth)).any()
    # An ensemble sampler interleaves its walkers, so batch means miss their autocorrelation. It shows at a long lag.
    centred = sides.sum(axis=0) - sides.sum(axis=0).mean(axis=1, keepdims=True)
    covariances = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * size)) ** 2)
    is_stuck |= (covariances[:, size // 8 + 1 : size // 4 + 1] > covariances[:, :1] / 2).any()
    count = 1 if is_stuck else int(np.clip(size / max(2 * time, 1), 1, _MAX_KEPT))
    # At random, since a fixed stride could meet the same few of an ensemble's walkers again and again.
    ends = np.arange(count + 1) * size // count
    return chain[:, rng.integers(ends[:-1], ends[1:])]


def _rank(values: Array, among: Array, rng: np.random.Generator) -> Array:
    """Uniform between 0 and 1 for a value that is exchangeable with the others, since ties are broken at random."""
    below, tied = (among < values[:, None]).sum(axis=1), (among == values[:, None]).sum(axis=1)
    return (below + rng.random(len(values)) * (tied + 1)) / (among.shape[1] + 1)


def _loglikelihoods(model: Generated, sample: Sample, draws: Draws, points: Array) -> Array:
    """At each column of `points`, which has a row for each number that the priors drew."""
    parts = np.split(points, np.cumsum([np.size(x) for x in sample.drawn.values()])[:-1])
    values = [part.T.reshape(-1, *np.shape(x)) for part, x in zip(parts, sample.drawn.values(), strict=True)]
    # A whole number may be an index.
    values = [x.astype(np.result_type(own)) for x, own in zip(values, sample.drawn.values(), strict=True)]
    thetas = (draws.scenario.theta | dict(zip(sample.drawn, x, strict=True)) for x in zip(*values, strict=True))
    try:
        return np.nan_to_num([model.loglikelihood(sample, theta) for theta in thetas], nan=-np.inf)
    except Exception as error:
        raise UnreadableOutputError(
            f"gave draws at which the model's loglikelihood raised {describe_exception(error)}"
        ) from error
