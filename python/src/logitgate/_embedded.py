"""A private sidecar that the processes of one engine share.

They meet in a folder that only their user can enter. Two locks do the rest, and the kernel frees a lock however its
holder ends:

- Each process holds a shared lock on the folder. The sidecar waits for an exclusive one. Once it has that, nobody is
  left, so it removes the folder and ends.
- The sidecar's standard error is a locked file in the folder. A thread of each process waits for that lock. Whoever
  gets it knows that the sidecar has died, reads why, and starts the next.

The sidecar's half is the Go package internal/transport/embedded.
"""

import atexit
import contextlib
import hashlib
import itertools
import logging
import multiprocessing
import os
import socket
import subprocess
import threading
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

from . import _binary
from . import _embedded_locks as locks
from ._errors import UnavailableError

ADDRESS = "embedded"

_PREFIX = "logitgate-embedded-"
# $TMPDIR may be too long for a socket, or on NFS. /dev/shm comes second because systemd empties it at logout.
_PARENTS = ("/tmp", "/dev/shm")
_POLL_SECONDS = 0.01
# The least time from one start to the next, and from a start that failed to the next.
_PAUSE_SECONDS = 1.0
_FAILED_PAUSE_SECONDS = 5.0
_MOST_CAUSE_BYTES = 16 << 10
_STDERR = 2

_log = logging.getLogger("logitgate")


def address(timeout: float) -> str:
    """Returns the address of this engine's sidecar once it listens. The sidecar lasts as long as this process."""
    global _member
    deadline = time.monotonic() + timeout
    try:
        with _joining:
            if _member is None:
                _member = _Member.join(deadline)
            member = _member
        member.wait(deadline)
    except OSError as error:
        raise UnavailableError(f"cannot start the embedded sidecar: {error}") from None
    return "unix://" + urllib.parse.quote(str(member.socket))


class _Member:
    """This process as a user of the sidecar."""

    def __init__(self) -> None:
        self._binary = _binary.find()
        # A restarted sidecar has the settings of the first, which may hold relative paths.
        self._environment = dict(os.environ)
        self._working_folder = _working_folder()
        self._has_left = False
        self._folder, self._hold = _hold_folder()
        self.socket = self._folder / "socket"
        self._stderr = self._folder / "stderr"

    @classmethod
    def join(cls, deadline: float) -> "_Member":
        member = cls()
        try:
            member._start(deadline)
        except BaseException:
            member.leave()
            raise
        threading.Thread(target=member._keep_running, name="logitgate-embedded", daemon=True).start()
        return member

    def wait(self, deadline: float) -> None:
        while not self._listens():
            if time.monotonic() >= deadline:
                raise UnavailableError(f"the embedded sidecar is not up: {self._cause() or 'it is still starting'}")
            time.sleep(_POLL_SECONDS)

    def leave(self) -> None:
        """Removes the folder if no other process uses it. A sidecar cannot if it has died, or dies with a container."""
        self._has_left = True
        locks.remove_if_last(self._folder, self._hold)

    def _start(self, deadline: float) -> None:
        """Returns when a sidecar listens, or at the deadline. Raises if the one that it started has failed."""
        has_launched = False
        while not self._listens():
            with contextlib.suppress(BlockingIOError), locks.exclusive(self._stderr, wait=False) as stderr:
                if has_launched:
                    raise UnavailableError(f"the embedded sidecar failed to start: {self._cause() or 'it was killed'}")
                self._launch(stderr)
                has_launched = True
            if time.monotonic() >= deadline:
                return
            time.sleep(_POLL_SECONDS)

    def _keep_running(self) -> None:
        while not self._has_left:
            try:
                self._restart_when_dead()
            except (OSError, subprocess.SubprocessError) as error:
                if self._has_left:
                    return
                _log.error("logitgate cannot restart its embedded sidecar: %s", error)
                time.sleep(_FAILED_PAUSE_SECONDS)

    def _restart_when_dead(self) -> None:
        with locks.exclusive(self._stderr, wait=True) as stderr:
            if self._has_left:
                return
            cause = self._cause()
            _log.warning("logitgate restarts its embedded sidecar: %s", cause or "it was killed")
            # The other processes wait for the lock meanwhile, so one pause serves for all.
            pause = _FAILED_PAUSE_SECONDS if cause and not self.socket.exists() else _PAUSE_SECONDS
            passed = max(time.time() - os.fstat(stderr).st_mtime, 0)
            time.sleep(max(pause - passed, 0))
            self._launch(stderr)

    def _launch(self, stderr: int) -> None:
        self.socket.unlink(missing_ok=True)
        os.ftruncate(stderr, 0)
        # The shell ends at once. So the sidecar is outside the engine's process tree as well as its process group,
        # and outlives a kill of either for long enough to tidy up.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", self._binary, "serve", "--embedded", self._folder],
            stdin=subprocess.DEVNULL,
            stdout=_log_descriptor(),
            stderr=stderr,
            cwd=self._working_folder if os.access(self._working_folder, os.X_OK) else None,
            env=self._environment,
            start_new_session=True,
            check=False,  # The shell's own complaint is read like the sidecar's.
        )

    def _listens(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                probe.connect(str(self.socket))
            except (FileNotFoundError, ConnectionRefusedError, BlockingIOError):
                return False
        return True

    def _cause(self) -> str:
        """Returns what the last sidecar said as it ended."""
        with contextlib.suppress(FileNotFoundError), self._stderr.open("rb") as file:
            return file.read(_MOST_CAUSE_BYTES).decode(errors="replace").strip().removeprefix("logitgate: ")
        return ""


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return "/"


def _log_descriptor() -> int:
    """Returns the engine's standard error, if it has one.

    If that was closed, its number may now be our lock on the folder, and a sidecar that held it would never end.
    What Python opens itself is not inheritable.
    """
    with contextlib.suppress(OSError):
        if os.get_inheritable(_STDERR):
            return _STDERR
    return subprocess.DEVNULL


def _hold_folder() -> tuple[Path, int]:
    """Returns this engine's folder with its lock, under the first parent that can have one."""
    failures = []
    for parent in _PARENTS:
        try:
            return _hold_folder_under(Path(parent))
        except OSError as error:
            failures.append(str(error))
    raise OSError("; ".join(failures))


def _hold_folder_under(parent: Path) -> tuple[Path, int]:
    # An engine that died together with its sidecar has left its folder.
    for folder in parent.glob(_PREFIX + "*"):
        locks.remove_if_unused(folder)
    names = _names()
    while True:
        folder = parent / next(names)
        hold = locks.share(folder)
        if hold is not None:
            return folder, hold


def _names() -> Iterator[str]:
    """Yields the same names in every process of one engine. Another user who has seen one cannot guess the next."""
    # multiprocessing draws this secret in a program's first process, and hands it to all that it forks or spawns.
    secret = bytes(multiprocessing.current_process().authkey)
    for attempt in itertools.count():
        yield _PREFIX + hashlib.sha256(b"logitgate %d %d %s" % (os.geteuid(), attempt, secret)).hexdigest()[:16]


_member: _Member | None = None
_joining = threading.Lock()


def _leave() -> None:
    if _member is not None:
        _member.leave()


def _forget() -> None:
    """A forked child has neither its parent's locks nor its thread. It joins for itself if it needs the sidecar."""
    global _member, _joining
    _member = None
    _joining = threading.Lock()


atexit.register(_leave)
os.register_at_fork(after_in_child=_forget)
