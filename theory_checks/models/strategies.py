"""Draw, record and shrink the values of a Hypothesis strategy, in the same way in every process.

A value is recorded as its *choices*: the primitive values from which the strategy built it, encoded as text.
Hypothesis has no public interface for them, so this module uses its engine. tests/audit/test_strategies.py fails if
that changes.
"""

import base64
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, configuration
from hypothesis._settings import local_settings
from hypothesis.control import BuildContext
from hypothesis.database import choices_from_bytes, choices_to_bytes
from hypothesis.errors import StopTest, UnsatisfiedAssumption
from hypothesis.internal.cache import LRUCache
from hypothesis.internal.conjecture import providers
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.engine import ConjectureRunner
from hypothesis.internal.conjecture.shrinker import sort_key
from hypothesis.strategies import SearchStrategy

from theory_checks.arrays import Array, extract_variables
from theory_checks.errors import UsageError
from theory_checks.introspection import describe_exception
from theory_checks.replications import MAX_ESTIMATE
from theory_checks.values import compute_digest

# Every setting that bears on a search is given here, since the others come from the host project's profile.
HYPOTHESIS_SETTINGS = hypothesis.settings(
    max_examples=100,
    phases=[Phase.generate, Phase.target, Phase.shrink],
    report_multiple_bugs=True,
    print_blob=False,
    database=None,
    deadline=None,
    derandomize=False,
    backend="hypothesis",
    verbosity=Verbosity.quiet,
    suppress_health_check=list(HealthCheck),
)
_EXAMPLE_COUNT = 200
"""Twice the most values that an axis holds, since Hypothesis repeats values on purpose."""
_CONSTANTS_CACHE_SIZE = 1024
_MAX_CHOICES_BYTES = 2**20
"""Far above Hypothesis's own limit on an example. It bounds what a damaged record can decompress to."""


class Example(NamedTuple):
    value: Any
    digest: str
    choices: str


class UnknownAnswer(BaseException):
    """Hypothesis asked about a candidate that has not been simulated. It would take an Exception for a failure."""

    def __init__(self, candidate: Any) -> None:
        self.candidate = candidate


@contextmanager
def isolate_hypothesis() -> Iterator[None]:
    """Ignore the user's Hypothesis profile and the constants in their modules, and write nothing to `.hypothesis`.

    Hypothesis has no public interface for these. tests/gate/test_hypothesis_host.py fails if they change.
    """
    with (
        TemporaryDirectory() as directory,
        local_settings(HYPOTHESIS_SETTINGS),
        patch.object(providers, "_get_local_constants", providers.Constants),
        patch.object(providers, "CONSTANTS_CACHE", LRUCache(_CONSTANTS_CACHE_SIZE)),
        patch.object(configuration, "__hypothesis_home_directory"),
    ):
        configuration.set_hypothesis_home_dir(directory)
        yield


class StrategySource:
    """The strategy of one parameter. It stays in the calling process: a pickle of it is empty."""

    def __init__(self, name: str, strategy: SearchStrategy[Any]) -> None:
        self.name = name
        self.strategy = strategy
        self.choices_by_digest: dict[str, str] = {}
        """For each value that this object has built."""
        self._values_by_seed: dict[int, list[Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # A strategy has caches, which would change a model's fingerprint. A worker needs only the values.
        return object, ()

    def draw_values(self, seed: int, count: int) -> list[Any]:
        """Return at most `count` distinct values that are far apart, simplest first."""
        if seed not in self._values_by_seed:
            values = self._generate_values(seed)
            # Hypothesis favours floats such as 1e-300. In the data, they would turn a failure into the model's fault.
            self._values_by_seed[seed] = list(filter(_has_safe_magnitude, values)) or values
        values = self._values_by_seed[seed]
        if len(values) <= count:
            return values
        return [values[index] for index in _select_spread_indices(values, count)]

    def _generate_values(self, seed: int) -> list[Any]:
        """Return distinct values, simplest first."""
        drawn = []

        def collect_example(data: ConjectureData) -> None:
            example = self._build_example(data)
            drawn.append((sort_key(data.nodes), example))

        settings = hypothesis.settings(HYPOTHESIS_SETTINGS, max_examples=_EXAMPLE_COUNT, phases=[Phase.generate])
        with isolate_hypothesis():
            ConjectureRunner(collect_example, settings=settings, random=Random(f"{seed} {self.name}")).run()
        if not drawn:
            raise UsageError(
                f"The strategy of {self.name} gives no value: it is empty, its filters reject every value, or its "
                "values exceed Hypothesis's size limit. Draw a large array from rng in the generator."
            )
        drawn.sort(key=lambda pair: pair[0])
        return list({example.digest: example.value for _, example in drawn}.values())

    def rebuild_example(self, choices: str) -> Example | None:
        """Return the example with these `choices`, or None if the strategy cannot make them."""
        if (decoded := _decode_choices(choices)) is None:
            return None
        data = ConjectureData.for_choices(decoded)
        with isolate_hypothesis(), suppress(StopTest):
            example = self._build_example(data)
            if choices_to_bytes(data.choices) == choices_to_bytes(decoded):
                return example
        return None

    def create_shrinker(self, choices: str, seed: int) -> Callable[[Mapping[str, bool]], None]:
        """Return a function that shrinks the example with these `choices`, given whether each digest is refuted.

        It raises UnknownAnswer with the first Example that it needs and is not given.
        """
        examples: dict[bytes, Example] = {}

        def store_example(data: ConjectureData) -> None:
            example = self._build_example(data)
            examples[choices_to_bytes(data.choices)] = example

        # The runner caches its examples, so a repeated search builds none of them again.
        runner = ConjectureRunner(store_example, settings=HYPOTHESIS_SETTINGS, ignore_limits=True)

        @isolate_hypothesis()
        def shrink_example(answers: Mapping[str, bool]) -> None:
            def is_refuted(data: Any) -> bool:
                if sort_key(data.nodes) >= sort_key(shrinker.shrink_target.nodes):
                    return False
                example = examples[choices_to_bytes(data.choices)]
                if example.digest not in answers:
                    raise UnknownAnswer(example)
                return answers[example.digest]

            runner.random = Random(seed)
            initial: Any = runner.cached_test_function(_decode_choices(choices) or ())
            shrinker = runner.new_shrinker(initial, is_refuted)
            shrinker.shrink()

        return shrink_example

    def _build_example(self, data: ConjectureData) -> Example:
        try:
            with BuildContext(data, wrapped_test=self._build_example):
                value = data.draw(self.strategy)
        except UnsatisfiedAssumption:
            data.mark_invalid()
        except Exception as error:
            raise UsageError(f"The strategy of {self.name} raised {describe_exception(error)}.") from error
        if isinstance(value, float | np.floating) and not np.isfinite(value):
            data.mark_invalid()  # As in a range, a parameter that is a number must be finite.
        digest = compute_digest(self.name, value)
        return Example(value, digest, self.choices_by_digest.setdefault(digest, _encode_choices(data.choices)))


def _select_spread_indices(values: list[Any], count: int) -> list[int]:
    """Select the first value, and then each time the furthest one. Most of Hypothesis's floats are near 0."""
    features = _compute_features(values)
    indices = [0]
    distances = np.full(len(values), np.inf)
    while len(indices) < count:
        distances = np.minimum(distances, np.abs(features - features[indices[-1]]).sum(axis=1))
        indices.append(int(distances.argmax()))
    return sorted(indices)


def _compute_features(values: list[Any]) -> Array:
    """Return a row for each value: its index and its numbers (summaries, if the sizes vary), scaled to [0, 1]."""
    rows = [np.concatenate([[0.0], *extract_variables(value)]) for value in values]
    rows = [np.clip(np.nan_to_num(row), -MAX_ESTIMATE, MAX_ESTIMATE) for row in rows]
    if len(set(map(len, rows))) > 1:
        rows = [np.array([len(row), row.min(), row.max(), row.mean()]) for row in rows]
    features = np.column_stack([np.arange(len(rows)), rows])
    ranges = np.ptp(features, axis=0)
    return (features - features.min(axis=0)) / np.where(ranges, ranges, 1)


def _has_safe_magnitude(value: Any) -> bool:
    magnitudes = np.abs(np.concatenate([[1.0], *extract_variables(value)]))
    is_extreme = (magnitudes < 1 / MAX_ESTIMATE) | (magnitudes > MAX_ESTIMATE)
    return not np.any(is_extreme & (magnitudes > 0) & np.isfinite(magnitudes))


def _encode_choices(choices: Any) -> str:
    return base64.urlsafe_b64encode(zlib.compress(choices_to_bytes(choices), wbits=-zlib.MAX_WBITS)).decode()


def _decode_choices(text: str) -> Any:
    """Return the sequence of choices, or None if `text` encodes none."""
    with suppress(ValueError, zlib.error):
        compressed = base64.urlsafe_b64decode(text)
        return choices_from_bytes(zlib.decompressobj(-zlib.MAX_WBITS).decompress(compressed, _MAX_CHOICES_BYTES))
    return None
