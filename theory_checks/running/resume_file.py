"""Saved work on disk: arrays and JSON in SQLite, whose transactions survive a torn write. Nothing in it is run."""

import io
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import TypeAdapter

from theory_checks.replications import Failure, Fits
from theory_reports.document import Result
from theory_reports.failures import FailureKind

CORRUPTION_ERRORS = (sqlite3.Error, BadZipFile, ValueError, TypeError, KeyError, EOFError, OSError)
"""What reading a damaged file raises."""

Entry = tuple[str, int, bytes]
"""A key, the first replication, and the data."""

_CHECKSUM_SIZE = 4
_UNAVAILABLE_CODES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
_RESULTS = TypeAdapter(list[Result])


def append(path: Path, entries: Iterable[Entry]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT, start INT, data BLOB, UNIQUE (key, start))")
        rows = ((key, start, _compute_checksum(key, start, data) + data) for key, start, data in entries)
        database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)


def read(path: Path, key: str) -> list[tuple[int, bytes]]:
    with _open_existing(path) as database:
        rows = database.execute("SELECT start, data FROM entries WHERE key = ? ORDER BY start", [key]).fetchall()
    entries = []
    for start, blob in rows:
        data = blob[_CHECKSUM_SIZE:]
        if blob[:_CHECKSUM_SIZE] != _compute_checksum(key, start, data):
            raise ValueError(f"the entry that starts at {start} does not match its checksum")
        entries.append((start, data))
    return entries


def _compute_checksum(key: str, start: int, data: bytes) -> bytes:
    """It covers the key and the start too, since intact data at another address would be wrong fits."""
    return zlib.crc32(data, zlib.crc32(f"{key} {start}".encode())).to_bytes(_CHECKSUM_SIZE)


def list_keys(path: Path) -> list[str]:
    with _open_existing(path) as database:
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            return []
        return [key for (key,) in database.execute("SELECT DISTINCT key FROM entries")]


def delete_entries(path: Path, key_prefix: str) -> None:
    with _open_existing(path) as database, database:
        database.execute("DELETE FROM entries WHERE instr(key, ?) = 1", [key_prefix])


def is_unavailable(error: Exception) -> bool:
    """Whether `error` means that a file is locked, forbidden or gone, and not that its content is damaged."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _UNAVAILABLE_CODES


def _open_existing(path: Path) -> closing[sqlite3.Connection]:
    """A plain connection would create a file that another run has just removed."""
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True))


def remove(path: Path) -> None:
    for file in (path, path.with_name(f"{path.name}-journal")):
        file.unlink(missing_ok=True)


def encode_fits(fits: Fits, resolve_messages: Callable[[str], str]) -> bytes:
    """The file may be published with the report, so it has exception messages only if `resolve_messages` keeps them."""
    incidents = {kind: [_encode_cause(x, resolve_messages) for x in causes] for kind, causes in fits.incidents.items()}
    return _pack_arrays(
        json.dumps([fits.size, list(fits.columns), incidents, fits.names]).encode(), *fits.columns.values()
    )


def decode_fits(data: bytes) -> Fits:
    text, columns = _unpack_arrays(data)
    size, keys, incidents, names = json.loads(text)
    causes = {kind: np.array(list(map(_decode_cause, x)), object) for kind, x in incidents.items()}
    return Fits(size, dict(zip(keys, columns, strict=True)), causes, tuple(names))


def _encode_cause(cause: Failure | str | None, resolve_messages: Callable[[str], str]) -> Any:
    if isinstance(cause, Failure):
        return [cause.kind, resolve_messages(cause.description), cause.exception_type, cause.location]
    return cause and resolve_messages(cause)


def _decode_cause(encoded: Any) -> Failure | str | None:
    if isinstance(encoded, list):
        kind, *fields = encoded
        return Failure(FailureKind(kind), *fields)
    return encoded


def encode_results(results: list[Result]) -> bytes:
    return _pack_arrays(_RESULTS.dump_json(results))


def decode_results(data: bytes) -> list[Result]:
    return _RESULTS.validate_json(_unpack_arrays(data)[0])


def _pack_arrays(text: bytes, *arrays: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, np.frombuffer(text, np.uint8), *arrays)
    return buffer.getvalue()


def _unpack_arrays(data: bytes) -> tuple[bytes, list[np.ndarray]]:
    text, *arrays = np.load(io.BytesIO(data), allow_pickle=False).values()
    return text.tobytes(), arrays
