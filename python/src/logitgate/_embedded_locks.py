"""The embedded sidecar's file locks. A forked child does not keep them, as it would keep a plain flock."""

import contextlib
import fcntl
import os
import shutil
import stat
import threading
from collections.abc import Iterator
from pathlib import Path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def share(folder: Path) -> int | None:
    """Makes a private folder if it is missing, and returns a shared lock on it, or None if the name is taken."""
    while True:
        with contextlib.suppress(FileExistsError):
            _make_private(folder)
        # Until we have the lock, the folder is unused and anyone of ours may remove it.
        with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as undo:
            if not _is_private(folder.lstat()):
                return None
            hold = _open(folder, _FOLDER)
            undo.callback(_close, hold)
            if not _is_private(os.fstat(hold)):
                return None
            fcntl.flock(hold, fcntl.LOCK_SH)
            if os.path.samestat(os.fstat(hold), folder.lstat()):
                undo.pop_all()
                return hold


def remove_if_last(folder: Path, hold: int) -> None:
    """Gives up a hold on a folder, and removes the folder unless another process has one."""
    with contextlib.suppress(OSError):
        fcntl.flock(hold, fcntl.LOCK_EX | fcntl.LOCK_NB)
        held = os.fstat(hold)
        if _is_private(held) and os.path.samestat(held, folder.lstat()):
            shutil.rmtree(folder)
    _close(hold)


def remove_if_unused(folder: Path) -> None:
    with contextlib.suppress(OSError):
        if _is_private(folder.lstat()):
            remove_if_last(folder, _open(folder, _FOLDER))


@contextlib.contextmanager
def exclusive(path: Path, *, wait: bool) -> Iterator[int]:
    """Locks a file, or raises BlockingIOError. A program that is given the descriptor keeps the lock until it ends."""
    descriptor = _open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield descriptor
    finally:
        _close(descriptor)


def _make_private(folder: Path) -> None:
    folder.mkdir(0o700)
    with contextlib.suppress(FileNotFoundError):
        # A network share, or a host's folder in a container, may ignore modes and owners. No other name would help.
        if not _is_private(folder.lstat()):
            folder.rmdir()
            raise PermissionError(f"the file system of {folder.parent} cannot keep a folder private")


def _is_private(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077


_descriptors: set[int] = set()
# A fork waits for this, so that the child's set lists just what is open.
_changing = threading.RLock()


def _open(path: Path, flags: int) -> int:
    with _changing:
        descriptor = os.open(path, flags, 0o600)
        _descriptors.add(descriptor)
    return descriptor


def _close(descriptor: int) -> None:
    with _changing:
        _descriptors.remove(descriptor)
        os.close(descriptor)


def _close_in_child() -> None:
    while _descriptors:
        os.close(_descriptors.pop())
    _changing.release()


os.register_at_fork(before=_changing.acquire, after_in_parent=_changing.release, after_in_child=_close_in_child)
