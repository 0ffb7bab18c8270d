"""Recognise and archive a report's files, sparing other files of the same names. This is quick to import."""

import json
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

REPLAY_FOLDER = "theory-report/replay"
"""Where a command that repeats one result writes, so that it does not replace the report that gave it."""
RESULTS = "results.json"
REPLICATIONS = "replications.csv.gz"
REPORT_FILES = ("summary.md", "junit.xml", "report.html", RESULTS)
"""What every report has. A study adds its replications."""

SIGNATURE = "<!-- Written by theory-checks. The next run replaces this file. -->\n"
"""The last line of each view."""
NAME_IN_ARCHIVE = "theory-checks-replications.csv"
"""The file name in the gzip header of the replications."""

_MANIFEST = ".theory-checks-previous.json"
"""Lists the archived files. Their content cannot identify them, since a user may keep a copy under the same name."""

# How each file without a signature starts.
_OPENINGS = {
    RESULTS: rb'\{\s*"format_version":\s*\d+,\s*"kind":\s*"(\w+)",\s*"title":',
    REPLICATIONS: rb"\x1f\x8b.{8}" + NAME_IN_ARCHIVE.encode(),
}
_OPENING_BYTES = 2**16


def is_ours(file: Path) -> bool:
    if not file.is_file():
        return False
    return bool(_opening(file)) if file.name in _OPENINGS else _is_signed(file)


def kind_in(folder: Path) -> str | None:
    """The kind of run whose results the folder holds."""
    file = folder / RESULTS
    if os.path.isfile(file) and os.access(file, os.R_OK) and (opening := _opening(file)):
        return opening[1].decode()
    return None


def refuse_others_files(folder: Path, names: Iterable[str] = REPORT_FILES) -> None:
    """Raise FileExistsError if writing these names would replace a file that is not ours."""
    for name in names:
        if (folder / name).exists() and not is_ours(folder / name):
            raise FileExistsError(
                f"{folder / name} was not written by theory-checks, and the report would replace it. "
                "Move it, or choose another folder."
            )


def archive_report(directory: Path, keep: Collection[str] = ()) -> None:
    """Rename the files of the report in `directory`, except those in `keep`, so that it does not look current."""
    for name in (*REPORT_FILES, REPLICATIONS):
        if name in keep or not is_ours(directory / name):
            continue
        archived = _read_manifest(directory)
        destination = archived.get(name) or _find_unused_path(directory, name)
        with suppress(FileNotFoundError):  # A concurrent run has archived it.
            (directory / name).replace(destination)
            _write_manifest(directory, archived | {name: destination})


def delete_archived_report(directory: Path) -> None:
    """Delete the archived report, whose replacement has been written. A study's replications are kept."""
    archived = _read_manifest(directory)
    for name in archived.keys() & REPORT_FILES:
        archived.pop(name).unlink(missing_ok=True)
    _write_manifest(directory, archived)


def protect_input(file: Path) -> None:
    """If `file` is an archived file, make it the user's, so that no run deletes or overwrites it."""
    archived = _read_manifest(file.parent)
    if file in archived.values():
        _write_manifest(file.parent, {name: path for name, path in archived.items() if path != file})


def _find_unused_path(directory: Path, name: str) -> Path:
    # The suffix hides a view from a CI server's patterns, such as *.xml.
    suffix = "" if name in _OPENINGS else ".stale"
    prefixes = (f"previous-{index}" if index > 1 else "previous" for index in count(1))
    paths = (directory / f"{prefix}-{name}{suffix}" for prefix in prefixes)
    return next(path for path in paths if not os.path.lexists(path))


def _read_manifest(directory: Path) -> dict[str, Path]:
    """Return the archived files that are unmodified, by their original names."""
    try:
        entries = dict(json.loads((directory / _MANIFEST).read_bytes()))
        paths = {_identify_file(path): path for path in directory.glob("previous-*")}
        return {name: paths[tuple(identity)] for name, identity in entries.items() if tuple(identity) in paths}
    except OSError, ValueError, TypeError:
        return {}


def _write_manifest(directory: Path, archived: dict[str, Path]) -> None:
    # If this fails, as on a full disk, the archived files count as the user's and are kept.
    with suppress(OSError):
        (directory / _MANIFEST).unlink(missing_ok=True)
        if archived:
            entries = {name: _identify_file(path) for name, path in archived.items()}
            (directory / _MANIFEST).write_text(json.dumps(entries), encoding="utf-8")


def _identify_file(path: Path) -> tuple[str, int, int]:
    status = path.lstat()
    return path.name, status.st_size, status.st_mtime_ns


def _opening(file: Path) -> re.Match[bytes] | None:
    with file.open("rb") as stream:
        return re.match(_OPENINGS[file.name], stream.read(_OPENING_BYTES).lstrip(), re.DOTALL)


def _is_signed(file: Path) -> bool:
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - 2 * len(SIGNATURE), 0))
        return stream.read().rstrip().endswith(SIGNATURE.rstrip().encode())
