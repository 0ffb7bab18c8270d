"""Reading a results file, and writing a run's folder."""

import gzip
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import SoftFileLock
from pydantic import ValidationError

from theory_reports import html, junit, markdown
from theory_reports.document import FORMAT_VERSION, Document
from theory_reports.failures import withhold_messages
from theory_reports.formatting import plain
from theory_reports.migration import migrate
from theory_reports.output_directory import (
    NAME_IN_ARCHIVE,
    REPLICATIONS,
    RESULTS,
    SIGNATURE,
    archive_report,
    delete_archived_report,
    is_ours,
    refuse_others_files,
)

VIEWS = {"junit.xml": junit.render, "summary.md": markdown.render, "report.html": html.render}
_LOCK, _LOCK_SECONDS = ".theory-checks.lock", 60


class ResultsFileError(ValueError):
    """A results file is missing, damaged, or in a newer format."""


def load(path: str | PathLike[str]) -> Document:
    """Read a results file, or the one in a folder. It is only data: nothing in it is run."""
    file = Path(path)
    try:
        file = file / RESULTS if file.is_dir() else file
        content = json.loads(file.read_bytes())
    except OSError as error:
        raise ResultsFileError(f"Cannot read {file}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise ResultsFileError(f"{file} is damaged, or is not a results file: it is not JSON ({error}).") from error
    _check_format(file, content)
    migrate(content)
    try:
        return Document.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise ResultsFileError(plain(f"{file} is damaged at {field}: {first['msg']}.")) from error


def _check_format(file: Path, content: object) -> None:
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise ResultsFileError(f"{file} is not a results file: it has no whole number as its format_version.")
    if version > FORMAT_VERSION:
        raise ResultsFileError(
            f"{file} is in format {version}, which is newer than format {FORMAT_VERSION}. Upgrade theory-checks."
        )


def save(document: Document, folder: str | PathLike[str], replications: Iterable[bytes] | None = None) -> None:
    """Replace the report in a folder. `replications` is a study's table, as pieces of CSV.

    Raises FileExistsError if that would replace a file that is not ours.
    """
    document = document.resolve_messages(withhold_messages)
    files = {RESULTS: document.model_dump_json().encode()}
    if replications is not None:
        files[REPLICATIONS] = _compressed(replications)
    try:
        files.update(_views(document))
    finally:
        # The results are kept even if a view cannot be drawn.
        _replace(Path(folder), files)


def save_views(document: Document, folder: Path) -> None:
    """Write everything but results.json. A folder that holds another run's results is refused."""
    views = dict(_views(document.resolve_messages(withhold_messages)))
    with _locked(folder):
        refuse_others_files(folder, views)
        if is_ours(folder / RESULTS) and load(folder) != document:
            raise FileExistsError(f"{folder} holds the results of another run. Choose another folder.")
        for name, content in views.items():
            write_atomically(folder / name, content)


def _replace(folder: Path, files: dict[str, bytes]) -> None:
    """Archive the old report until the new one is written, so that a failed write neither loses nor mixes runs."""
    with _locked(folder):
        refuse_others_files(folder, files)
        archive_report(folder)
        for name, content in files.items():
            write_atomically(folder / name, content)
        delete_archived_report(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder against other runs. A soft lock leaves no file behind, and works across machines."""
    folder.mkdir(parents=True, exist_ok=True)
    with SoftFileLock(folder / _LOCK, timeout=_LOCK_SECONDS):
        yield


def _views(document: Document) -> Iterator[tuple[str, bytes]]:
    for name, render in VIEWS.items():
        yield name, f"{render(document)}\n{SIGNATURE}".encode()


def _compressed(table: Iterable[bytes]) -> bytes:
    buffer = BytesIO()
    with gzip.GzipFile(NAME_IN_ARCHIVE, "wb", compresslevel=1, fileobj=buffer, mtime=0) as archive:
        archive.writelines(table)
    return buffer.getvalue()


def schema() -> dict[str, Any]:
    """The JSON Schema of results.json."""
    written = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Document.model_json_schema()}
    # These have defaults in Python, but whoever reads the file can count on them.
    written["required"] += ["format_version"]
    written["$defs"]["Result"]["required"] += ["counterexample", "estimator_calls", "measures"]
    return written


def write_atomically(path: Path, content: bytes) -> None:
    # Not tempfile, whose files only their owner may read.
    draft = path.with_name(f".{path.name}.{uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
