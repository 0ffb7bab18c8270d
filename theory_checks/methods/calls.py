"""Call a user's function on each sample, with its random state seeded and its errors and side effects recorded."""

import gc
import inspect
import io
import pickle
import random
import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from traceback import walk_stack
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from theory_checks import heartbeat
from theory_checks.arrays import Array, copy_samples
from theory_checks.errors import UsageError
from theory_checks.introspection import (
    describe_exception,
    format_location,
    get_package_name,
    is_installed,
    locate_exception,
)
from theory_checks.methods.columns import UnreadableOutputError
from theory_checks.methods.method import Draws
from theory_checks.replications import Failure
from theory_reports.failures import FailureKind, mark_exception

FAILED = sentinel("FAILED")
"""The output of a call that raised an exception or could not be read."""

_EDIT_CHECK_COUNT = 16
"""How many samples of a scenario are checked for edits. A convention: for a DataFrame a check costs a quick fit."""
_MAX_SEARCHED_OBJECTS = 20_000
"""The limit on the objects that are searched for generators. A convention that keeps the search near one second."""
_MAX_NEARBY_OBJECTS = 1000
"""The same limit for the second search, after the first call. A convention."""
_GENERATOR_TYPES = (np.random.Generator, np.random.RandomState, random.Random)
_STATELESS_PACKAGES = {"numpy", "scipy", "pandas", "statsmodels", "sklearn", "theory_checks", *sys.stdlib_module_names}
"""Packages whose own code keeps no generator. Their objects may, as a frozen distribution does."""
_ENTROPY = random.Random()
"""Replaces the operating system's entropy for a numpy generator that an estimator creates without a seed."""

_are_float_types = {float, np.float64}.issuperset
_managers: WeakKeyDictionary[Any, RandomStateManager] = WeakKeyDictionary()


class Calls(io.TextIOBase):
    """The outputs and the incidents of consecutive calls. It replaces stdout, stderr and the warning handler."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.outputs: list[Any] = []
        self.incidents: dict[str, Array] = {}

    def record_incident(self, kind: str, cause: Failure | str, row: int | None = None) -> None:
        """Record the first incident of each `kind` in a call. `row` defaults to the call in progress."""
        if kind not in self.incidents:
            self.incidents[kind] = np.empty(self.size, object)
        if row is None:
            row = len(self.outputs)
        if not self.incidents[kind][row]:
            self.incidents[kind][row] = cause

    def record_unreadable(self, description: str, row: int | None = None) -> None:
        """Record a failed fit whose output cannot be used."""
        self.record_incident("failed", Failure(FailureKind.UNREADABLE, description), row)

    def record_exception(self, error: BaseException, row: int | None = None) -> None:
        type_name = type(error).__name__
        if isinstance(error, UnreadableOutputError):
            failure = Failure(FailureKind.UNREADABLE, str(error))
        elif isinstance(error, UsageError):  # It may quote user code, such as R's error on loading a file.
            failure = Failure(FailureKind.RAISED, f"raised {mark_exception(type_name, str(error))}", type_name)
        else:
            location = locate_exception(error)
            failure = Failure(FailureKind.RAISED, f"raised {describe_exception(error, location)}", type_name, location)
        self.record_incident("failed", failure, row)
        if isinstance(error, UnreadableOutputError | UsageError) and getattr(error, "incident", None) == "refused":
            self.record_incident("refused", str(error), row)

    def record_warning(self, message: Any, category: type[Warning], file_name: str, line_number: int, *_: Any) -> None:
        """This has the signature of `warnings.showwarning`."""
        location = ""
        for frame, frame_line_number in walk_stack(inspect.currentframe()):
            if frame.f_code.co_filename == file_name and frame_line_number == line_number:
                location = format_location(frame, line_number)
                break
        failure = Failure(FailureKind.RAISED, describe_exception(message, location), category.__name__, location)
        self.record_incident("warned", failure)

    def write(self, text: str) -> int:
        self.record_incident("printed", "wrote to the terminal")
        return len(text)

    @contextmanager
    def capture_side_effects(self) -> Iterator[None]:
        """Record warnings and printed text as incidents."""
        with warnings.catch_warnings(action="always"), redirect_stdout(self), redirect_stderr(self):
            warnings.showwarning = self.record_warning  # type: ignore[assignment]
            yield


def call_each(
    function: Callable[..., Any],
    draws: Draws,
    read_output: Callable[[Any], Any],
    random_states: RandomStateManager,
    takes_rng: bool = False,
) -> Calls:
    """Call `function` on a copy of each sample in `draws`.

    An output passes through `read_output` at once, so that no fitted model stays in memory. Floats and tuples of
    floats do not, because it is much faster to read them together afterwards.
    """
    samples = draws.samples
    for attempt in random_states.iterate_attempts(draws.key, range(draws.start, draws.start + len(samples))):
        calls = Calls(len(samples))
        originals = zip(samples) if isinstance(samples, np.ndarray) else iter(samples)
        with _replace_numpy_entropy(), calls.capture_side_effects():
            for replication, sample in zip(attempt, copy_samples(samples), strict=False):
                try:
                    if takes_rng:
                        output = function(*sample, rng=create_estimator_rng(draws.key, replication))
                    else:
                        output = function(*sample)
                    if type(output) is tuple:
                        if not _are_float_types(map(type, output)):
                            output = read_output(output)
                    elif not isinstance(output, float):
                        output = read_output(output)
                except (Exception, SystemExit) as error:
                    calls.record_exception(error)
                    output = FAILED
                if replication < _EDIT_CHECK_COUNT and are_samples_different(next(originals), sample):
                    cause = f"changed its input (the first {_EDIT_CHECK_COUNT} at a point are compared)"
                    calls.record_incident("edited-input", cause)
                calls.outputs.append(output)
    cause = "drew from a random state of its own, which was seeded for each call"
    for replication in attempt.random_replications:
        calls.record_incident("used-global-random", cause, replication - draws.start)
    return calls


def create_estimator_rng(key: int, replication: int) -> np.random.Generator:
    """Return the generator for an estimator that takes `rng`. It is independent of the data's."""
    return np.random.default_rng([key + 2, replication])


def are_samples_different(sample: Sequence[Any], other: Sequence[Any]) -> bool:
    """Whether any array or frame in `sample` differs from its counterpart in `other`."""
    return any(map(_is_argument_different, sample, other, strict=False))


def _is_argument_different(original: Any, used: Any) -> bool:
    if isinstance(original, np.ndarray):
        return original.dtype != object and original.tobytes() != used.tobytes()
    return hasattr(original, "equals") and not original.equals(used)


@dataclass
class Attempt:
    """One pass over a range of replications. Iteration yields each index with the generators seeded for it."""

    replications: Iterator[int]
    random_replications: list[int]
    """The replications so far in which a generator was used."""

    def __iter__(self) -> Iterator[int]:
        return self.replications


class RandomStateManager:
    """Seeds numpy's and Python's global random states, and every generator that an estimator or a model can reach."""

    def __init__(self, owner: Any) -> None:
        self._generators = _find_generators(owner)
        self._used_indices: set[int] = set()
        self._uncalled_owner = owner

    def seed(self, key: int, replication: int, indices: Iterable[int] | None = None) -> dict[int, object]:
        """Seed the generators at `indices`, or all of them, and return their states by index."""
        if indices is None:
            indices = range(len(self._generators))
        states = {}
        for index in indices:
            generator = self._generators[index]
            _seed_generator(generator, np.random.SeedSequence([key, replication, index]))
            states[index] = _get_state(generator)
        return states

    def iterate_attempts(self, key: int, replications: range) -> Iterator[Attempt]:
        """Yield attempts until one is reproducible. The caller exhausts each, and keeps the results of the last.

        Seeding is slow, so only the generators that are known to be in use are seeded for each call. Another attempt
        follows if a further generator was used, or if the owner's first call created one.
        """
        while True:
            generators = self._generators
            initial_states = self.seed(key, replications.start)
            random_replications: list[int] = []
            yield Attempt(self._seed_each(key, replications, initial_states, random_replications), random_replications)
            if self._generators is not generators:
                continue
            unexpected_indices = self._find_advanced(initial_states) - self._used_indices
            if not unexpected_indices:
                return
            self._used_indices |= unexpected_indices

    def _seed_each(
        self, key: int, replications: range, initial_states: dict[int, object], random_replications: list[int]
    ) -> Iterator[int]:
        """Yield each replication after seeding for it. Append to `random_replications` those that use a generator."""
        call = heartbeat.call
        call[1] = replications.start
        yield replications.start
        if self._discover_new_generators():
            return
        if advanced_indices := self._find_advanced(initial_states):
            self._used_indices |= advanced_indices
            random_replications.append(replications.start)
        for replication in replications[1:]:
            call[1] = replication
            states = self._used_indices and self.seed(key, replication, self._used_indices)
            yield replication
            if states and self._find_advanced(states):
                random_replications.append(replication)

    def _discover_new_generators(self) -> bool:
        """After the owner's first call, search again. Return whether that call created a generator and kept it."""
        owner = self._uncalled_owner
        if owner is None:
            return False
        self._uncalled_owner = None
        nearby = _list_reachable((owner,), _is_installed_code, _MAX_NEARBY_OBJECTS)
        if set(filter(_is_generator, nearby)) <= set(self._generators):
            return False
        self._generators = _find_generators(owner)
        return True

    def _find_advanced(self, states: dict[int, object]) -> set[int]:
        """Return the indices of the generators whose state is no longer the one in `states`."""
        return {index for index, state in states.items() if _get_state(self._generators[index]) != state}


def get_random_state_manager(owner: Any) -> RandomStateManager:
    """Return the manager of an estimator or a model. It is cached, so that the search runs only once."""
    if owner not in _managers:
        _managers[owner] = RandomStateManager(owner)
    return _managers[owner]


@contextmanager
def preserve_global_random_state() -> Iterator[None]:
    """Restore the global random states on exit. This is for jobs that run in the calling process."""
    numpy_state = np.random.get_state(legacy=False)
    python_state = random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def _get_state(generator: Any) -> object:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state), getattr(generator.bit_generator.seed_seq, "n_children_spawned", 0)
    return pickle.dumps(generator.get_state(legacy=False))


def _seed_generator(generator: Any, entropy: np.random.SeedSequence) -> None:
    if not isinstance(generator, np.random.Generator):
        _seed_legacy_generator(generator, entropy)
        return
    # Unlike assignment to `state`, the pickle protocol also sets the seed sequence that `spawn` uses.
    bit_generator: Any = generator.bit_generator
    bit_generator.__setstate__(type(bit_generator)(entropy).__getstate__())


def _seed_legacy_generator(generator: random.Random | np.random.RandomState, entropy: np.random.SeedSequence) -> None:
    words = entropy.generate_state(4)
    if isinstance(generator, random.Random):
        generator.seed(words.tobytes())
        return
    try:
        generator.seed(words)
    except TypeError:  # `seed` accepts only MT19937.
        bit_generator = getattr(np.random, generator.get_state(legacy=False)["bit_generator"])
        generator.set_state(bit_generator(entropy).state)


@contextmanager
def _replace_numpy_entropy() -> Iterator[None]:
    """Make numpy seed an unseeded generator from _ENTROPY. numpy has no public hook, so this patches `randbits`."""
    module: Any = np.random.bit_generator
    original = module.randbits
    module.randbits = _ENTROPY.getrandbits
    try:
        yield
    finally:
        module.randbits = original


def _find_generators(owner: Any) -> list[Any]:
    """Return every generator that `owner` can reach, in an order that is the same in every process."""
    reachable = _list_reachable((owner,), is_leaf=_is_installed_code)
    global_generators = np.random.get_state.__self__, random.random.__self__  # type: ignore[attr-defined]
    library_generators = _find_library_generators(tuple(filter(_is_installed_code, reachable)))
    return list(dict.fromkeys([*global_generators, *filter(_is_generator, reachable), *library_generators, _ENTROPY]))


@lru_cache(maxsize=64)
def _find_library_generators(code: tuple[Any, ...]) -> list[Any]:
    """This is cached, because the search can take a second and every job has a new copy of the user's function."""
    return list(filter(_is_generator, _list_reachable(code, is_leaf=_is_generator)))


def _list_reachable(
    roots: tuple[Any, ...], is_leaf: Callable[[Any], bool], max_count: int = _MAX_SEARCHED_OBJECTS
) -> list[Any]:
    """Return the objects that `roots` refer to, directly or not, in breadth-first order."""
    reachable = list(roots)
    visited_ids = set(map(id, roots))
    for value in reachable:
        if len(reachable) < max_count and not isinstance(value, _GENERATOR_TYPES) and not is_leaf(value):
            unvisited = {id(x): x for x in _list_references(value) if gc.is_tracked(x) and id(x) not in visited_ids}
            reachable += unvisited.values()
            visited_ids |= unvisited.keys()
    return reachable


def _list_references(value: Any) -> list[Any]:
    # A function that numba compiled refers to the whole compiler, and can use no Python generator.
    if inspect.ismodule(value) or get_package_name(str(type(value).__module__)) == "numba":
        return []
    if isinstance(value, type):
        if _is_stateless(value.__module__):
            return []
        return [*vars(value).values(), *value.__bases__]
    if not inspect.isfunction(value):
        return gc.get_referents(value)
    references = [x for cell in value.__closure__ or () for x in gc.get_referents(cell)]
    if _is_stateless(value.__module__):
        return references
    names = _list_names(value.__code__)
    references += [*map(value.__globals__.get, names), value.__defaults__, value.__kwdefaults__]
    modules = [x for x in [*references, *map(sys.modules.get, names)] if inspect.ismodule(x)]
    for module in modules:
        if not _is_stateless(module.__name__):
            members = list(map(vars(module).get, names))
            modules += [x for x in members if inspect.ismodule(x) and x not in modules]
            references += members
    return references


def _list_names(code: Any) -> list[str]:
    """Return the global and attribute names that `code` and its nested functions use."""
    nested = [name for constant in code.co_consts if inspect.iscode(constant) for name in _list_names(constant)]
    return [*code.co_names, *nested]


def _is_generator(value: Any) -> bool:
    return isinstance(value, _GENERATOR_TYPES) and not isinstance(value, random.SystemRandom)


def _is_installed_code(value: Any) -> bool:
    """Whether `value` is a function or class that a worker imports, and does not receive as a copy."""
    if not (inspect.isfunction(value) or isinstance(value, type)) or not isinstance(value, Hashable):
        return False
    members = getattr(sys.modules.get(str(value.__module__)), "__dict__", {})
    return members.get(value.__name__) is value and is_installed(str(members.get("__file__")))


def _is_stateless(module_name: object) -> bool:
    return get_package_name(str(module_name)) in _STATELESS_PACKAGES
