"""Open and lock files in the user's state folder, refusing any that others could have written."""

# A hook starts for every tool call, and pathlib is slow to import.
# ruff: noqa: PTH103, PTH108, PTH111, PTH116, PTH117, PTH118, PTH208
import errno
import io
import os
import stat
import sys


def state_path(*names: str) -> str:
    """A path outside any project, and not under ~/.config, which people keep in git too."""
    home = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(home):
        home = os.path.expanduser("~/.local/state")
    if not os.path.isabs(home):
        raise FileNotFoundError(errno.ENOENT, "this user has no home folder", home)
    return os.path.join(home, "calldebug", *names)


def names_in(folder: str) -> list[str]:
    """The sorted names, or none if the folder can't be listed."""
    try:
        return sorted(os.listdir(state_path(folder)))
    except OSError:
        return []


def open_private(folder: str, name: str, mode: str = "rb") -> io.FileIO:
    """Raises OSError unless the file is a plain one, this user's, and closed to other writers."""
    if mode != "rb":
        os.makedirs(state_path(folder), 0o700, exist_ok=True)
        _check(os.stat(state_path(folder)), state_path(folder))
    # Opening a named pipe would otherwise wait for its other end.
    more = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    path = state_path(folder, name)
    file = io.FileIO(path, mode, opener=lambda path, flags: os.open(path, flags | more, 0o600))
    try:
        _check(status := os.fstat(file.fileno()), path)
        if not stat.S_ISREG(status.st_mode):
            raise PermissionError(errno.EACCES, "it is not a plain file", path)
    except OSError:
        file.close()
        raise
    return file


def remove(folder: str, name: str) -> bool:
    """Remove a file. Returns False if it was gone, or can't be removed."""
    try:
        os.unlink(state_path(folder, name))
    except OSError:
        return False
    return True


def _check(status: os.stat_result, path: str) -> None:
    if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError(errno.EACCES, "another user owns it or can write to it", path)


if sys.platform == "win32":
    import msvcrt

    def try_lock(file: io.FileIO, *, shared: bool = False) -> bool:
        file.seek(2**30)  # past the end, as Windows lets nobody read a locked byte
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except OSError:
            return False
        finally:
            file.seek(0)
        return True

    def unlock(file: io.FileIO) -> None:
        file.close()

else:
    import fcntl

    def try_lock(file: io.FileIO, *, shared: bool = False) -> bool:
        """Take the lock if it is free. It ends with its process, however that ends."""
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock(file: io.FileIO) -> None:
        """Closing alone would leave the lock with a child that was forked meanwhile."""
        with file:
            fcntl.flock(file, fcntl.LOCK_UN)
