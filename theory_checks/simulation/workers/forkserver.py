"""A process that has done the slow imports and has no threads, from which workers are forked.

It lives as long as its caller. multiprocessing's own fork server is left for the user, whose preloads it would share.
This module imports nothing slow, so that the command line can start the server before its own imports.
"""

import atexit
import importlib
import mmap
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

IS_AVAILABLE = sys.platform == "linux"
"""Windows cannot fork, and macOS's system libraries do not survive it."""
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1") | {
    "JE_ARROW_MALLOC_CONF": "background_thread:false"  # pyarrow's, which pandas imports
}

_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"
_lock = threading.Lock()
_offered: set[str] = set()
_server: tuple[subprocess.Popen[bytes], socket.socket] | None = None


def start_server() -> None:
    """Start the server now, so that its imports overlap the caller's."""
    if IS_AVAILABLE:
        _requests()


def preload(modules: Iterable[str]) -> None:
    """Have the server import these installed modules for later workers, if that starts no thread."""
    packages: dict[str, list[str]] = {}
    for module in modules:
        if module not in _offered:
            _offered.add(module)
            packages.setdefault(module.partition(".")[0], []).append(module)
    if IS_AVAILABLE and packages:
        with tempfile.TemporaryFile(buffering=0) as file:
            pickle.dump((sys.path, os.environ | ONE_THREAD, list(packages.values())), file)
            file.seek(0)
            socket.send_fds(_requests(), [b"load"], [file.fileno()])


class Forked:
    """A worker, forked by the server."""

    def __init__(self) -> None:
        (self.pipe, their_pipe), (self.sentinel, their_line) = Pipe(), Pipe()
        self._status: int | None = None
        with their_pipe, their_line, tempfile.TemporaryFile() as memory:
            memory.truncate(16)
            self.call = _mapped(memory.fileno())
            socket.send_fds(_requests(), [b"fork"], [their_line.fileno(), their_pipe.fileno(), memory.fileno(), 1, 2])

    def exit_status(self, timeout: float | None) -> int | None:
        if self._status is None and self.sentinel.poll(timeout):
            try:
                self._status = self.sentinel.recv()
            except EOFError, OSError:
                self._status = 1
        return self._status

    def kill(self) -> None:
        with suppress(OSError):
            self.sentinel.send_bytes(b"kill")
        self.exit_status(None)


def _requests() -> socket.socket:
    """The server's socket. The server is started if it is not running."""
    global _server
    with _lock:
        if _server is None or _server[0].poll() is not None:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, *flags, "-c", _MAIN, *map(str, sys.path)],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=os.environ | ONE_THREAD,
                    start_new_session=True,
                )
            _server = process, ours
            atexit.register(_dismiss, *_server)
        return _server[1]


def _dismiss(process: subprocess.Popen[bytes], requests: socket.socket) -> None:
    with process, requests:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def _serve() -> None:
    """The server's main loop. A request with one file asks for a preload, and any other for a worker."""
    serve = importlib.import_module("theory_checks.simulation.workers.serving").serve
    importlib.import_module("theory_checks.simulation.jobs")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    while files := socket.recv_fds(requests, 4, 5)[1]:
        if len(files) == 1:
            _preload(files[0])
            continue
        if not os.fork():
            requests.close()
            serve(*_become_worker(*files))
            _exit()
        for file in files:
            os.close(file)
    os._exit(0)


def _exit() -> None:
    """An ordinary exit, without the slow teardown of every module."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(0)


def _preload(request: int) -> None:
    """Import each package, unless a trial in a forked process shows that it starts a thread."""
    with open(request, "rb") as file:
        sys.path[:], environment, packages = pickle.load(file)
    os.environ.clear()
    os.environ.update(environment)
    for modules in packages:
        if sys.modules.keys() >= set(modules):
            continue
        receiver, sender = Pipe(duplex=False)
        if not os.fork():
            signal.alarm(30)
            _import(modules)
            sender.send(len(os.listdir("/proc/self/task")) == 1)
            os._exit(0)
        sender.close()
        with receiver, suppress(EOFError):
            if receiver.recv():
                _import(modules)


def _import(modules: list[str]) -> None:
    for module in modules:
        with suppress(BaseException):
            importlib.import_module(module)


def _become_worker(line: int, pipe: int, memory: int, stdout: int, stderr: int) -> tuple[Connection, memoryview]:
    """Fork again. The worker leads a process group, and its parent stays behind to watch it."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    if worker := os.fork():
        os.close(pipe)
        _watch(worker, Connection(line))
    os.setsid()
    os.set_inheritable(pipe, False)
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    call = _mapped(memory)
    for file in (line, memory, stdout, stderr):
        os.close(file)
    return Connection(pipe), call


def _watch(worker: int, line: Connection) -> None:
    """Kill the worker when the caller asks or exits. Once it has ended, kill its own children and send its status."""

    def kill_when_told() -> None:
        line.poll(None)
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)

    threading.Thread(target=kill_when_told, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    with suppress(ProcessLookupError):
        # joblib's resource tracker outlasts SIGTERM, and needs a moment to free the others' shared memory.
        for _ in range(50):
            os.killpg(worker, signal.SIGTERM)
            time.sleep(0.01)
        os.killpg(worker, signal.SIGKILL)
    with suppress(OSError):
        line.send(status)
    os._exit(0)


def _mapped(file: int) -> memoryview:
    return memoryview(mmap.mmap(file, 0)).cast("q")
