"""Keep requests on disk, with their secrets masked, until a bot accepts them.

A request is a file: a line with a checksum and the route, then the body. Its name says when it
was kept, for which address, and how much it holds, so writers need no lock and one listing is
enough to keep the limits.
"""

import enum
import errno
import json
import os
import re
import time
import zlib
from collections.abc import Callable
from contextlib import suppress

from calldebug._sending.own_bot import project_key
from calldebug._sending.private_files import (
    names_in,
    open_private,
    remove,
    state_path,
    try_lock,
    unlock,
)

MAX_BYTES = 64 * 1024 * 1024
MAX_SECONDS = 7 * 24 * 3600
EVENTS_ROUTE = "/v1/events"
_FOLDER = "spool"
_BLOCK = 4096  # the least that a file takes
_NAME = r"(\d{20})-([0-9a-f]{16})-(\d{1,9})-(\d{1,12})-[0-9a-f]{8}\.(request|note|draft)"
_HEAD = rb"([0-9a-f]{8}) (/v1/[!-~]{1,4000})\n"
_NEVER_ACCEPTED = (400, 413, 422)  # other refusals may come from a program that is not the bot
_MOST_REFUSALS = 3

# Posts a body to a route, and returns the status. With no answer, it returns 0 or raises OSError.
Post = Callable[[str, bytes], int]


class Outcome(enum.Enum):
    """What the status of a response means for the events that were posted."""

    ACCEPTED = enum.auto()
    RETRY = enum.auto()  # no answer, a busy bot or a wrong token
    TOO_LARGE = enum.auto()
    REJECTED = enum.auto()


def outcome_of(status: int) -> Outcome:
    if status in (202, 204):
        return Outcome.ACCEPTED
    if status in (0, 401, 408, 429) or status >= 500:
        return Outcome.RETRY
    return Outcome.TOO_LARGE if status == 413 else Outcome.REJECTED


class Spool:
    """For one address: a base URL, or OWN_BOT. `warn` is called for whatever is lost."""

    def __init__(self, address: str, warn: Callable[[str], object], token: str = "") -> None:
        switch = os.environ.get("CALL_SPOOL", "").strip().lower()
        self.is_on = switch not in ("0", "false", "no", "off")
        # Not hashlib, which a hook has no time to import.
        same = re.sub("(?<=//)localhost(?=[:/]|$)", "127.0.0.1", address.lower()).encode()
        same += project_key(token).encode()  # another project's token must not send its events
        self._key = f"{zlib.crc32(same):08x}{zlib.crc32(same[::-1]):08x}"
        self._warn = warn
        self._token = token
        self._last_kept = 0

    def keep(self, route: str, body: bytes, events: int = 1) -> None:
        """Mask a request and write it, or raise OSError. `route` is a path with its query."""
        if not self.is_on:
            raise OSError(0, "CALL_SPOOL is off")
        body = _masked(body, self._token)
        self._prune(room=len(body) + 3 * _BLOCK)
        self._write(self._key, route, body, events, "request")

    def drain(self, post: Post, seconds: float) -> bool:
        """Post what is kept, oldest first, starting none after `seconds`. Never raises OSError.

        False if a newer request would overtake some: the bot is away or busy, the time ran out,
        or another process is at it.
        """
        if not self._waiting():
            return True
        deadline = time.monotonic() + seconds
        try:
            lock = open_private(_FOLDER, f"{self._key}.lock", "ab")
        except OSError as error:
            self._warn(f"the spool at {error.filename} can't be used: {error.strerror}")
            return True
        try:
            if not try_lock(lock):
                return False
            self._prune(room=0)
            return self._post_all(post, deadline)
        except OSError:
            return False
        finally:
            with suppress(OSError):
                unlock(lock)

    def _waiting(self) -> list[str]:
        names = names_in(_FOLDER) if self.is_on else []
        return [name for name in names if name[21:37] == self._key and not name.endswith("draft")]

    def _post_all(self, post: Post, deadline: float) -> bool:
        tried: set[str] = set()
        refusals = 0
        while names := [name for name in self._waiting() if name not in tried]:
            for name in names:
                tried.add(name)
                if time.monotonic() > deadline:
                    return False
                if (request := self._read(name)) is None:
                    continue
                status = self._post(post, *request)
                if _is_final(status):
                    remove(_FOLDER, name)
                elif outcome_of(status) is Outcome.RETRY and status != 500:
                    return False
                # It crashes the bot, or another program answers. It stays, and the next is tried.
                elif (refusals := refusals + 1) == _MOST_REFUSALS:
                    return True
        return True

    def _post(self, post: Post, route: str, body: bytes) -> int:
        status = post(f"{route}{'&' if '?' in route else '?'}late=1", body)
        if status == 413 and route == EVENTS_ROUTE and len(lines := body.splitlines()) > 1:
            for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
                status = self._post(post, route, b"\n".join(half))
                if not _is_final(status):
                    break
        elif status in _NEVER_ACCEPTED:
            self._warn(f"dropped a request from the spool: the bot answered {status}")
        return status

    def _read(self, name: str) -> tuple[str, bytes] | None:
        try:
            with open_private(_FOLDER, name) as file:
                data = file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES))
            head = re.match(_HEAD, data)
            if head and int(head[1], 16) == zlib.crc32(data[head.start(2) :]):
                return head[2].decode(), data[head.end() :]
            why = "it is damaged"
        except FileNotFoundError:
            return None  # a writer needed the room
        except PermissionError as error:
            why = str(error.strerror)
        except OSError as error:
            if error.errno not in (errno.ELOOP, errno.EISDIR, errno.ENXIO):
                raise  # such as too many open files, which passes
            why = "it is not a plain file"
        self._warn(f"dropped {state_path(_FOLDER, name)}, as {why}")
        remove(_FOLDER, name)
        return None

    def _write(self, key: str, route: str, body: bytes, events: int, kind: str) -> None:
        content = b"%s\n%s" % (route.encode(), body)
        content = b"%08x %s" % (zlib.crc32(content), content)
        self._last_kept = max(time.time_ns(), self._last_kept + 1)  # the clock may be set back
        stem = f"{self._last_kept:020}-{key}-{len(content)}-{events}-{os.urandom(4).hex()}"
        draft = f"{stem}.draft"
        try:
            with open_private(_FOLDER, draft, "xb") as file:
                rest = memoryview(content)
                while rest:
                    rest = rest[file.write(rest) :]
            os.rename(state_path(_FOLDER, draft), state_path(_FOLDER, f"{stem}.{kind}"))  # noqa: PTH104
        except OSError:
            remove(_FOLDER, draft)
            raise

    def _prune(self, room: int) -> None:
        """Delete the oldest files past the limits, and leave each bot a note of how many."""
        pattern = re.compile(_NAME)
        files = [found for name in names_in(_FOLDER) if (found := pattern.fullmatch(name))]
        sizes = [-(-int(file[3]) // _BLOCK) * _BLOCK for file in files]
        excess = sum(sizes) + room - MAX_BYTES
        oldest = time.time_ns() - MAX_SECONDS * 10**9
        dropped: dict[str, int] = {}
        for file, size in zip(files, sizes, strict=True):
            is_fresh = int(file[1]) >= oldest
            if is_fresh and excess <= 0:
                break
            if is_fresh and file[5] != "request":
                continue
            excess -= size
            if remove(_FOLDER, file[0]) and file[5] == "request":
                dropped[file[2]] = dropped.get(file[2], 0) + int(file[4])
        for key, count in dropped.items():
            self._warn("dropped the oldest events in the spool, which holds 64 MiB for 7 days")
            notes = [file for file in files if (file[2], file[5]) == (key, "note")]
            total = count + sum(int(note[4]) for note in notes if remove(_FOLDER, note[0]))
            with suppress(OSError):
                self._write(key, EVENTS_ROUTE, _note(total), total, "note")


def _is_final(status: int) -> bool:
    return outcome_of(status) is Outcome.ACCEPTED or status in _NEVER_ACCEPTED


def _masked(body: bytes, token: str) -> bytes:
    """These lines of JSON, with their secrets masked as the bot would mask them."""
    from calldebug._masking.masker import Masker  # a hook has no time for it unless it spools

    masker, lines = Masker([token]), body.decode().split("\n")
    for index, line in enumerate(lines):
        if masker.may_hold_secret(line):
            value, count = masker.mask(json.loads(line))
            if count:
                lines[index] = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return "\n".join(lines).encode(errors="backslashreplace")


def _note(count: int) -> bytes:
    text = f"Events were dropped from the spool, which holds 64 MiB for 7 days: {count} in all."
    event_id = os.urandom(12).hex()
    return f'{{"kind":"note","event_id":"{event_id}","name":"calldebug","input":"{text}"}}'.encode()
