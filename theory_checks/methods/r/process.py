"""The one Rscript that each Python process keeps."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from theory_checks.errors import UsageError
from theory_checks.introspection import remove_paths
from theory_checks.methods.r.serialization import read_message, serialized
from theory_checks.methods.r.values import from_r, r_list

_SERVER = Path(__file__).with_name("server.R")
# A shell that waits for Python to end in any way, then kills R and removes its folder. A busy R would not notice.
_WATCHDOG = 'read _; kill -s KILL -- "-$0"; rm -rf "$1"'


class RError(Exception):
    """An error in R, or the end of its process."""


class RWarning(UserWarning):
    """A warning in R."""


class NotLoaded(UsageError):
    """R or the function cannot be loaded, whatever the sample."""

    incident = "refused"


def rscript() -> str:
    """The program's path."""
    if os.name != "posix":
        raise NotLoaded("tc.r needs Linux or macOS. On Windows, use WSL.")
    if (path := shutil.which("Rscript")) is None:
        raise NotLoaded(
            "R is not installed: there is no Rscript on the PATH. Install it with `apt install r-base-core`, "
            "`brew install r` or `conda install -c conda-forge r-base`, or from https://cran.r-project.org."
        )
    return path


class _Rscript:
    """Requests and answers have pipes of their own, and what R prints goes to a file."""

    def __init__(self) -> None:
        program, folder = rscript(), tempfile.mkdtemp(prefix="theory-checks-r-")
        (r_reads, we_write), (we_read, r_writes) = os.pipe(), os.pipe()
        self._requests, self._answers = os.fdopen(we_write, "wb"), os.fdopen(we_read, "rb")
        self._terminal = Path(folder, "printed").open("a+b", buffering=0)  # noqa: SIM115
        self._r = subprocess.Popen(
            [program, _SERVER, f"/dev/fd/{r_reads}", f"/dev/fd/{r_writes}"],
            stdin=subprocess.DEVNULL,
            stdout=self._terminal,
            stderr=self._terminal,
            pass_fds=(r_reads, r_writes),
            env=os.environ | {"TMPDIR": folder},
            start_new_session=True,
        )
        os.close(r_reads)
        os.close(r_writes)
        alive, lifeline = os.pipe()
        self.lifeline = os.fdopen(lifeline, "wb", buffering=0)
        command = ["/bin/sh", "-c", _WATCHDOG, str(self._r.pid), folder]
        self._watchdog = subprocess.Popen(command, stdin=alive, stderr=subprocess.DEVNULL, start_new_session=True)
        os.close(alive)
        self._functions: dict[tuple[str, str | None], int] = {}

    def load(self, code: str, name: str | None) -> int:
        """The function's number. What loading prints or warns of belongs to no sample, and is dropped."""
        if (code, name) not in self._functions:
            (_, error, _), _ = self.ask("load", code, name)
            if error:
                raise NotLoaded(f"cannot be loaded: {remove_paths(' '.join(error[0].split()))}")
            self._functions[code, name] = len(self._functions) + 1
        return self._functions[code, name]

    def ask(self, *request: Any) -> tuple[Any, str]:
        """R's answer, and what it printed. After an exception the process is gone."""
        message = serialized(r_list(request))
        try:
            self._requests.write(message)
            self._requests.flush()
            return read_message(self._answers), self._printed()
        except EOFError, BrokenPipeError:
            said = " ".join(self._printed().split())[:200]
            raise RError(f"R stopped, with exit status {self._stop()}. {said}".strip()) from None
        except BaseException:
            self._stop()
            raise

    def _printed(self) -> str:
        if not self._terminal.tell():
            return ""
        self._terminal.seek(0)
        text = self._terminal.read().decode(errors="replace")
        self._terminal.truncate(self._terminal.seek(0))
        return text

    def _stop(self) -> int:
        self.lifeline.close()
        self._watchdog.wait()
        # Closing the raw file drops what is left of a request.
        for file in (self._requests.raw, self._answers, self._terminal):
            file.close()
        return self._r.wait()


@dataclass
class _Session:
    """One Python process's Rscript, and the lock that guards it."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    process: _Rscript | None = None


# By process id, since a fork copies the table.
_SESSIONS: dict[int, _Session] = {}


def call(code: str, name: str | None, seed: int, data: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Call a function. R is started, and the code is loaded, if that has not been done."""
    arguments = r_list([*data, *options.values()], [""] * len(data) + list(options))
    session = _SESSIONS.setdefault(os.getpid(), _Session())
    with session.lock:
        if session.process is None or session.process.lifeline.closed:
            session.process = _Rscript()
        number = session.process.load(code, name)
        (value, error, warned), printed = session.process.ask("call", number, seed, arguments)
    if printed:
        sys.stdout.write(printed)
    for message in warned:
        warnings.warn(message, RWarning, stacklevel=3)
    if error:
        raise RError(error[0])
    return from_r(value)


def _close_lifelines() -> None:
    """A forked child must not keep its parent's R alive."""
    for session in _SESSIONS.values():
        if session.process:
            session.process.lifeline.close()


if os.name == "posix":
    os.register_at_fork(after_in_child=_close_lifelines)
