"""A study's fits on disk, by method, scenario and replication. `cache` and `resume` both use this store.

Each run appends to a file of its own and reads those of all runs, so concurrent runs never write to one file. A block
of fits is used only if its key, which covers code and values, and its file's list of data files still match.
"""

import json
import secrets
import sqlite3
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from theory_checks.errors import ModelError, UsageError
from theory_checks.methods.estimator import Estimator
from theory_checks.methods.measuring import MeasuredEstimator
from theory_checks.methods.method import Method
from theory_checks.models.generated import Generated
from theory_checks.replications import Failure, Fits
from theory_checks.running import resume_file
from theory_checks.running.checkpoint import FileStore, compute_environment_digest, get_file_prefix, print_notice
from theory_checks.running.dependencies import CodeFingerprint, FileTracker
from theory_checks.simulation.parity import are_equal
from theory_checks.simulation.simulator import Block, Request, Rerun, SeriesKey, Simulator
from theory_checks.simulation.streams import Stream
from theory_checks.studies.factorial import Factorial
from theory_checks.studies.plan import StudyPlan
from theory_checks.values import compute_digest
from theory_reports.document import Document, grouped
from theory_reports.failures import START, withhold_messages

_REPEATED_SHARE = 0.015
"""As a share of the missing fits: the cached fits that are verified, and those that are repeated for their messages.

With the parity checker's repeats, the total stays under a tenth.
"""
_MIN_RESTORED_MESSAGES = 4
"""For each method, even if no fit is missing. A convention: most methods have fewer distinct messages."""
_CACHE_PREFIX = "fits"
_INPUTS_KEY = "inputs"
_TOKEN_SEPARATOR = "\0"


@dataclass(frozen=True)
class _Row:
    """The address of one cached fit."""

    method: Method
    stream: Stream
    start: int
    block: Fits
    offset: int

    @property
    def replication(self) -> int:
        return self.start + self.offset


class FitCache(FileStore):
    def __init__(self, plan: StudyPlan, directory: Path) -> None:
        assert isinstance(plan.source, Factorial)
        self._is_permanent = plan.cache is not None
        self._prefix = _CACHE_PREFIX if self._is_permanent else get_file_prefix(plan)
        self._reads_files = self._is_permanent or bool(plan.settings.resume)
        super().__init__(plan.settings, directory, "cache" if self._is_permanent else "resume")
        self._path = directory / f"{self._prefix}-{secrets.token_hex(8)}.sqlite"
        self._saves_messages = plan.settings.save_messages
        self._tracker = FileTracker()
        self._fingerprints: dict[object, CodeFingerprint] = {}
        self._sample_digests: dict[object, str | None] = {}
        self._blocks: dict[SeriesKey, list[Block]] = {}
        self._tokens: dict[str, str] = {}
        """A random name for each distinct message, which is saved in its place."""
        self._restored: dict[str, Failure] = {}
        # Fingerprints are taken before the user's code can change its own state.
        for subject in (plan.source.model, *plan.source.scenarios):
            self._get_fingerprint(subject)
        for part in plan.source.parts:
            for variant in part.variants:
                self._get_fingerprint(variant.method)
        if self._reads_files and (kinds := {kind for x in self._fingerprints.values() for kind in x.opaque}):
            print_notice(
                f"Some fits are not saved: a change in an object that they use ({', '.join(sorted(kinds))}) would "
                "not be seen."
            )

    def __enter__(self) -> Self:
        self._tracker.start()
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        self._tracker.stop()
        super().__exit__(error_type, error, traceback)

    def finish_run(self, document: Document) -> Document:
        self._tracker.stop()
        return super().finish_run(document)

    def prepare(self, requests: Sequence[Request], simulator: Simulator) -> None:
        """Load the requested fits, verify some of them, and restore their messages."""
        counts = {(method, x.stream): x.count for x in requests for method in x.methods}
        for stream in dict.fromkeys(request.stream for request in requests):
            self._sample_digests[stream.model, stream.scenario] = _compute_sample_digest(stream, simulator)
        self._blocks = {key: self._read_blocks(*key, count) for key, count in counts.items()}
        series_by_method = grouped(counts, lambda key: key[0])
        missing_counts = {
            method: sum(counts[key] - _count_fits(self._blocks[key]) for key in keys)
            for method, keys in series_by_method.items()
        }
        missing_count = sum(count for method, count in missing_counts.items() if method.is_estimator)
        allowance = int(_REPEATED_SHARE * missing_count / len(series_by_method))
        for method, keys in series_by_method.items():
            subjects = method, keys[0][1].model
            needs_repeat = missing_counts[method] or any(self._get_fingerprint(x).has_untraced_inputs for x in subjects)
            rows = self._select_rows(keys, max(allowance, int(bool(needs_repeat))))
            if not all(self._verify_row(row, simulator) for row in rows):
                self._discard_method(method, keys)
            elif method.is_estimator:
                self._loaded_fit_count += sum(_count_fits(self._blocks[key]) for key in keys)
                self._repeated_fit_count += len(rows)
                self._restore_messages(keys, max(allowance, _MIN_RESTORED_MESSAGES), simulator)
        if self._loaded_fit_count and not self._is_permanent:
            print_notice(f"Resuming from {self._directory}.")
        elif not self._is_permanent and self._list_other_files():
            if self._reads_files:
                print_notice(
                    "Starting afresh: the code, the data or the libraries have changed since the unfinished run."
                )
            else:
                print_notice("Starting afresh. --resume would continue the unfinished run.")

    def load_blocks(self, method: Method, stream: Stream, rerun: Rerun) -> list[Block]:
        blocks = self._blocks.pop((method, stream), None)
        if blocks is None:
            blocks = self._read_blocks(method, stream, None)
        for _, fits in blocks:
            for causes in fits.incidents.values():
                replacements = {cause: self._replace_token(cause) for cause in set(causes)}
                causes[:] = [replacements[cause] for cause in causes]
        return blocks

    def save_fits(self, method: Method, stream: Stream, start: int, fits: Fits, seconds: float) -> None:
        if "refused" not in fits.incidents:  # The text of a refusal can hold an unmarked message.
            self._add_pending(method, stream, start, fits)

    def _describe_resumption(self) -> str | None:
        if not self._is_permanent:
            return super()._describe_resumption()
        return f"{self._loaded_fit_count:,} fits come from the cache." if self._loaded_fit_count else None

    def _is_worth_saving(self) -> bool:
        return self._is_permanent or super()._is_worth_saving()

    def _encode_pending(self) -> list[resume_file.Entry]:
        if entries := super()._encode_pending():
            entries.append((_INPUTS_KEY, 0, json.dumps(self._tracker.list_inputs()).encode()))
        return entries

    def _get_fingerprint(self, subject: Any) -> CodeFingerprint:
        if subject not in self._fingerprints:
            fingerprint = self._fingerprints[subject] = CodeFingerprint(_remove_unused_truth(subject))
            self._tracker.add_inputs(fingerprint.named_files)
        return self._fingerprints[subject]

    def _compute_key(self, method: Method, stream: Stream) -> str | None:
        """The key starts with the method's digest. None if a change might not be seen."""
        fingerprints = list(map(self._get_fingerprint, (method, stream.model, stream.scenario)))
        sample_digest = self._sample_digests.get((stream.model, stream.scenario), "")
        if sample_digest is None or any(fingerprint.opaque for fingerprint in fingerprints):
            return None
        method_digest, *digests = (fingerprint.digest for fingerprint in fingerprints)
        parts = self._environment_digest, digests, sample_digest, stream.key, stream.picked, stream.is_unbatched
        return method_digest + compute_digest("stream", parts)

    @cached_property
    def _environment_digest(self) -> str:
        return compute_environment_digest()

    def _list_other_files(self) -> list[Path]:
        return sorted(set(self._directory.glob(f"{self._prefix}-*.sqlite")) - {self._path})

    @cached_property
    def _index(self) -> dict[str, list[tuple[Path, list[str]]]]:
        """For each key: the files that have it and whose inputs are unchanged, with the paths of those inputs."""
        index = defaultdict(list)
        for path in self._list_other_files() if self._reads_files else ():
            try:
                keys = resume_file.list_keys(path)
                if not keys:  # Another run has just created it.
                    continue
                [(_, data)] = resume_file.read(path, _INPUTS_KEY)
                inputs = dict(json.loads(data))
            except resume_file.CORRUPTION_ERRORS as error:
                _remove_damaged_file(path, error)
                continue
            if all(self._tracker.get_digest(name) == digest for name, digest in inputs.items()):
                for key in keys:
                    index[key].append((path, list(inputs)))
        return index

    def _read_blocks(self, method: Method, stream: Stream, count: int | None) -> list[Block]:
        """Return disjoint blocks in order, within the first `count` replications."""
        key = self._compute_key(method, stream) or ""
        found: list[Block] = []
        for path, inputs in self._index.get(key, ()):
            try:
                found += [(start, resume_file.decode_fits(data)) for start, data in resume_file.read(path, key)]
            except resume_file.CORRUPTION_ERRORS as error:
                _remove_damaged_file(path, error)
            self._tracker.add_inputs(inputs)  # A loader with a memo would not read them again in this run.
        blocks = []
        stop = 0
        for start, fits in sorted(found, key=lambda block: block[0]):
            first = max(start, stop)
            unseen = fits[first - start : None if count is None else max(count - start, 0)]
            if unseen.size:
                blocks.append((first, unseen))
                stop = first + unseen.size
        return blocks

    def _select_rows(self, keys: Sequence[SeriesKey], count: int) -> list[_Row]:
        """Spread `count` rows over these series. The last is always one, since hidden state shows there."""
        blocks = [(key, start, fits) for key in keys for start, fits in self._blocks[key]]
        if not blocks:
            return []
        stops = np.cumsum([fits.size for _, _, fits in blocks])
        rows = []
        for index in np.unique(np.linspace(stops[-1] - 1, 0, count).astype(int)):
            block_index = int(np.searchsorted(stops, index, "right"))
            key, start, fits = blocks[block_index]
            rows.append(_Row(*key, start, fits, int(index - stops[block_index] + fits.size)))
        return rows

    def _verify_row(self, row: _Row, simulator: Simulator) -> bool:
        repeated = simulator.repeat_fit(row.method, row.stream, row.replication)
        return repeated is not None and are_equal(row.block[row.offset : row.offset + 1], repeated)

    def _discard_method(self, method: Method, keys: Sequence[SeriesKey]) -> None:
        digest = self._get_fingerprint(method).digest
        self._blocks |= {key: [] for key in keys}
        stale_keys = [key for key in self._index if key.startswith(digest)]
        for path in {path for key in stale_keys for path, _ in self._index.pop(key)}:
            with suppress(sqlite3.Error):
                resume_file.delete_entries(path, digest)
        name = getattr(method, "name", "The model")
        print_notice(f"{name} no longer gives the results that were saved, so it is run again.")

    def _resolve_messages(self, text: str) -> str:
        if self._saves_messages or START not in text:
            return text
        token = self._tokens.setdefault(text, secrets.token_hex(8))
        return _TOKEN_SEPARATOR.join(["", token, withhold_messages(text)])

    def _restore_messages(self, keys: Sequence[SeriesKey], max_count: int, simulator: Simulator) -> None:
        """Recover up to `max_count` messages, which the files omit, by repeating one fit for each."""
        first_rows: dict[str, tuple[_Row, str]] = {}
        counts = Counter[str]()
        for token, row, kind in self._iterate_tokens(keys):
            first_rows.setdefault(token, (row, kind))
            counts[token] += 1
        tokens = [token for token in first_rows if token not in self._restored]
        for token in sorted(tokens, key=lambda token: counts[token] == 1)[:max_count]:
            row, kind = first_rows[token]
            if repeated := simulator.repeat_fit(row.method, row.stream, row.replication):
                [cause] = repeated.incidents.get(kind, [None])
                if cause and cause.exception_type == row.block.incidents[kind][row.offset].exception_type:
                    self._restored[token] = cause
                    self._tokens[cause.description] = token

    def _iterate_tokens(self, keys: Sequence[SeriesKey]) -> Iterator[tuple[str, _Row, str]]:
        for key in keys:
            for start, fits in self._blocks[key]:
                for kind, causes in fits.incidents.items():
                    for offset in np.flatnonzero(causes).tolist():
                        if token := _split_token(causes[offset])[0]:
                            yield token, _Row(*key, start, fits, offset), kind

    def _replace_token(self, cause: Any) -> Any:
        """Return the cause with its message if that was restored, and otherwise with its type and location."""
        token, description = _split_token(cause)
        if not token:
            return cause
        return self._restored.get(token) or replace(cause, description=description)


def _split_token(cause: Any) -> tuple[str, str]:
    if not isinstance(cause, Failure) or not cause.description.startswith(_TOKEN_SEPARATOR):
        return "", ""
    _, token, description = cause.description.split(_TOKEN_SEPARATOR, 2)
    return token, description


def _count_fits(blocks: Sequence[Block]) -> int:
    return sum(fits.size for _, fits in blocks)


def _remove_unused_truth(subject: Any) -> Any:
    """An estimator reads only its target's names, so a corrected truth needs no new fits."""
    is_plain = type(subject) is Estimator or (
        type(subject) is MeasuredEstimator
        and not subject.posterior
        and not any("truth" in measure.arguments for measure in subject.measures)
    )
    if not is_plain:
        return subject
    return replace(
        subject, target=replace(subject.target, function=None, source="", simulation=None, validate_moment=None)
    )


def _compute_sample_digest(stream: Stream, simulator: Simulator) -> str | None:
    """Draw the first sample in this process, where the files that it reads are seen. None if the generator fails."""
    if not isinstance(stream.model, Generated):
        return ""
    try:
        simulator.derive(Stream.detect_lost_spread, stream)  # A worker draws it first, so a crash is contained.
        with warnings.catch_warnings(action="ignore"):
            [[sample]] = stream.draw_samples(0, 1)
        return compute_digest("sample", (tuple(sample), sample.truth))
    except ModelError:
        return None
    except UsageError:  # The sample cannot be compared by content.
        return ""


def _remove_damaged_file(path: Path, error: Exception) -> None:
    if resume_file.is_unavailable(error):
        return
    print_notice(f"{path} is damaged, so its fits are made again.")
    with suppress(OSError):
        resume_file.remove(path)
