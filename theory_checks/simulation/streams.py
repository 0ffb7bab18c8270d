"""Random streams that depend on nothing but the seed, the model, the scenario and their name."""

import hashlib
import sys
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from theory_checks import heartbeat
from theory_checks.arrays import Array
from theory_checks.errors import ModelError
from theory_checks.introspection import describe_exception
from theory_checks.methods.calls import get_random_state_manager
from theory_checks.methods.method import Draws
from theory_checks.models.generated import Generated, NoiseRecorder, Sample
from theory_checks.models.iid import Iid, Sums
from theory_checks.models.model import Model, Samples
from theory_checks.models.precision import PROBE_VALUE_COUNT, detect_distortion, detect_lost_spread
from theory_checks.replications import Scenario

LIKELY_SUMS = "enumeration"
"""The name of the stream that enumerates the sums that are likely in one scenario."""
EVERY_SUM = "whole-enumeration"
"""The name of the stream that enumerates the sums over the parameter's range. Scenarios of one size share it."""
CONFIRMATION_STREAM = "confirm"

_SEED_BLOCK_SIZE = 512
"""The random states of this many replications are derived together. Changing it changes every generated sample."""
_MIN_PROBE_SAMPLES = 4
_MAX_PROBE_SAMPLES = 100
"""The limits on the samples that are inspected for distortion. A convention."""
_MAX_HASHED_SAMPLES = 50
_MAX_HASHED_OBSERVATIONS = 2**18
_MAX_BATCH_BYTES = 2**22
_MAX_CACHED_CHUNK_SIZE = 2**20

type DrawCache = MutableMapping[tuple[int, int], Array]
"""Chunks of samples, by the stream's key and the chunk's first replication."""


def compute_stable_hash(*parts: object) -> int:
    """Return a 128-bit hash of `repr(parts)`, which is the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=16).digest())


@dataclass(frozen=True)
class Stream:
    seed: int
    model: Model
    scenario: Scenario
    name: str
    sums: Sums | None = field(default=None, compare=False)
    """If given, the stream enumerates samples with these sums, and does not draw from the model."""
    picked: tuple[int, ...] = ()
    """If given, the stream holds only these replications, indexed from 0."""
    is_unbatched: bool = False
    """If true, the samples are the same, but no estimator receives them in batches."""
    first_chunk_size: int = 0
    """If given, it replaces the model's own, so that a short stream is drawn and fitted in one piece."""

    @cached_property
    def key(self) -> int:
        """The entropy from which every sample of the stream is derived."""
        scenario = self.scenario
        return compute_stable_hash(self.seed, self.model.name, scenario.n, scenario.get_seed_values(), self.name)

    def build_enumeration(self, name: str) -> Stream | None:
        """Return the stream LIKELY_SUMS or EVERY_SUM. None if the model's sums cannot be enumerated."""
        model = self.model
        if not isinstance(model, Iid):
            return None
        sums = model.sums(self.scenario)
        if sums is None:
            return None
        # The fits are few, and one that a batch gets wrong would make an exact result false.
        stream = replace(self, name=name, sums=sums, is_unbatched=True)
        if name == LIKELY_SUMS:
            return stream
        axis = model.axes[sums.parameter]
        lowest = model.sums(self.scenario.replace_parameter(sums.parameter, axis.low))
        highest = model.sums(self.scenario.replace_parameter(sums.parameter, axis.high))
        all_sums = sums.extend_range(self.scenario.n, lowest, highest)
        if all_sums is None:
            return None
        return replace(stream, scenario=self.scenario.replace_parameter(sums.parameter, axis.simplest), sums=all_sums)

    def iterate_chunks(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Yield the bounds of the chunks, drawn as one array each, that overlap replications `start` to `stop`."""
        chunk_start = 0
        while chunk_start < stop:
            chunk_stop = chunk_start + self.model.get_chunk_size(self.scenario.n, chunk_start, self.first_chunk_size)
            if chunk_stop > start:
                yield chunk_start, chunk_stop
            chunk_start = chunk_stop

    def iterate_draws(
        self, start: int, stop: int, noise: bool = False, cache: DrawCache | None = None
    ) -> Iterator[Draws]:
        """Yield replications `start` to `stop` in batches. With `noise`, generated samples carry control variates."""
        if self.picked:
            full_stream = replace(self, picked=())
            for index, replication in enumerate(self.picked[start:stop], start):
                for draws in full_stream.iterate_draws(replication, replication + 1, noise, cache):
                    yield replace(draws, start=index)
            return
        if start == 0 and self.name == CONFIRMATION_STREAM and (description := self.detect_distortion()):
            raise ModelError(f"a suspected defect cannot be confirmed, because {description}")
        for samples in self.draw_samples(start, stop, noise, cache):
            if start == 0 and not self.sums and (description := detect_lost_spread(self.model, samples)):
                raise ModelError(description)
            yield Draws(self.model, self.scenario, samples, self.key, start)
            start += len(samples)

    def draw_samples(
        self, start: int, stop: int, noise: bool = False, cache: DrawCache | None = None
    ) -> Iterator[Samples]:
        """Yield the samples of replications `start` to `stop` in batches, with no check of their precision."""
        try:
            if isinstance(self.model, Generated):
                yield from self._generate_samples(self.model, start, stop, noise)
            else:
                yield from self._draw_arrays(start, stop, cache)
        except Exception as error:
            raise ModelError(f"drawing a sample raised {describe_exception(error)}") from error

    def detect_lost_spread(self) -> str:
        """Describe a loss of precision in the first chunk that invalidates every verdict. Empty if there is none."""
        [samples] = self.draw_samples(0, self.model.get_chunk_size(self.scenario.n, 0))
        return detect_lost_spread(self.model, samples)

    def detect_distortion(self) -> str:
        """Describe a loss of precision in the first samples that invalidates a failure. Empty if there is none."""
        sample_count = int(np.clip(PROBE_VALUE_COUNT // self.scenario.n, _MIN_PROBE_SAMPLES, _MAX_PROBE_SAMPLES))
        batches = list(self.draw_samples(0, sample_count))
        if isinstance(self.model, Generated):
            return detect_distortion(self.model, self.scenario, list(chain.from_iterable(batches)))
        return detect_distortion(self.model, self.scenario, np.concatenate(batches))

    def hash_samples(self, size: int) -> str:
        """Hash the last few of `size` samples, in single precision so that all processors give one digest."""
        sample_count = int(np.clip(_MAX_HASHED_OBSERVATIONS // self.scenario.n, 1, _MAX_HASHED_SAMPLES))
        hasher = hashlib.sha256()
        for draws in self.iterate_draws(max(size - sample_count, 0), size):
            parts = [draws.samples] if isinstance(draws.samples, np.ndarray) else [x for y in draws.samples for x in y]
            for array in map(np.asarray, parts):
                is_numeric = array.dtype.kind in "biuf"
                hasher.update(array.astype("<f4").tobytes() if is_numeric else repr(array.tolist()).encode())
        return hasher.hexdigest()[:16]

    def _draw_arrays(self, start: int, stop: int, cache: DrawCache | None) -> Iterator[Samples]:
        for chunk_start, chunk_stop in self.iterate_chunks(start, stop):
            heartbeat.call[1] = max(chunk_start, start)
            if cache is None or (samples := cache.get((self.key, chunk_start))) is None:
                samples = self._draw_chunk(chunk_start, chunk_stop)
                if cache is not None and samples.size <= _MAX_CACHED_CHUNK_SIZE:
                    samples.flags.writeable = False
                    cache[self.key, chunk_start] = samples
            yield samples[max(start - chunk_start, 0) : stop - chunk_start]

    def _draw_chunk(self, start: int, stop: int) -> Array:
        rng = np.random.Generator(np.random.SFC64([self.key, start]))
        if self.sums:
            samples = self.sums.arrange_samples(rng, self.scenario.n, start, stop)
        else:
            samples = self.model.draw(rng, self.scenario, stop - start)
        if not np.isfinite(samples.sum()):
            raise ValueError("a value is not finite")
        return samples

    def _generate_samples(self, model: Generated, start: int, stop: int, noise: bool) -> Iterator[list[Sample]]:
        """Each replication has its own random state, so a job can start anywhere and no sample is drawn twice."""
        seed_sequence = _ReplicationSeedSequence(self.key)
        bit_generator = np.random.SFC64(seed_sequence)  # type: ignore[arg-type]
        rng = NoiseRecorder(bit_generator) if noise else np.random.Generator(bit_generator)
        state = bit_generator.state
        n = self.scenario.n
        theta = self.scenario.theta
        batch_size = 1  # The first sample shows how many will fit in memory.
        while start < stop:
            block_index = start // _SEED_BLOCK_SIZE
            block_states = np.random.SFC64([self.key, block_index]).random_raw((_SEED_BLOCK_SIZE, 4))
            batch_stop = min(start + batch_size, stop, (block_index + 1) * _SEED_BLOCK_SIZE)
            for attempt in get_random_state_manager(model).iterate_attempts(self.key + 1, range(start, batch_stop)):
                samples = []
                for replication in attempt:
                    seed_sequence.replication = replication
                    state["state"]["state"] = block_states[replication % _SEED_BLOCK_SIZE]
                    bit_generator.state = state
                    samples.append(model.sample(rng, n, theta))
            start = batch_stop
            sample_bytes = sum(map(sys.getsizeof, (samples, *samples[0])))
            batch_size = _MAX_BATCH_BYTES // sample_bytes + 1
            yield samples


class _ReplicationSeedSequence(ISpawnableSeedSequence):
    """The `seed_seq` of a generator's `rng`. It delegates to a different sequence in each replication."""

    def __init__(self, key: int) -> None:
        self.key = key
        self.replication = 0
        self._sequences: dict[int, np.random.SeedSequence] = {}

    @property
    def entropy(self) -> int:
        return compute_stable_hash(self.key, self.replication)

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        return self._get_sequence().generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> list[Any]:
        return self._get_sequence().spawn(n_children)

    def _get_sequence(self) -> np.random.SeedSequence:
        if self.replication not in self._sequences:
            self._sequences = {self.replication: np.random.SeedSequence([self.key, self.replication, 1])}
        return self._sequences[self.replication]
