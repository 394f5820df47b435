"""The process's settings, and the way from `emit` to the queue."""

import atexit
import contextlib
import functools
import itertools
import logging  # noqa: F401  (see the fork handlers)
import os
import time
from collections.abc import Callable, Sequence
from typing import Any, Final
from urllib.parse import urlsplit

from calldebug._history import History
from calldebug._scope import Scope, ambient_scope, in_generators, scope
from calldebug._sending.own_bot import DEFAULT_URL, OWN_BOT
from calldebug._sending.sender import Sender, loading
from calldebug._sending.snapshot import snapshot
from calldebug._warn import shielded, warn_once

_OFF_WORDS: Final = ("", "0", "false", "no", "off")
_RUNS_WITHOUT_A_BLOCK: Final = 16  # whose history is kept, as nothing says when they end
_FORK_WAIT_SECONDS: Final = 5


def _new_id_prefix() -> str:
    # By this, `calldebug-bot run` finds the runs that its command left open when it died.
    return os.environ.get("CALL_COMMAND_ID", "")[:32] + os.urandom(8).hex()


class _State:
    def __init__(self) -> None:
        self.configured = False
        self.off = False  # known to be off, which is all that a disabled `emit` looks at
        self.sender: Sender | None = None
        self.project = ""
        self.model_content = True
        self.overrides: dict[str, str | None] = {}
        self.when_on: Callable[[], None] | None = None
        # For a framework whose callbacks can't set `scope`.
        self.find_scope: Callable[[], Scope | None] | None = None
        self.id_prefix = _new_id_prefix()


state: Final = _State()
_serials: Final = itertools.count(1)


def configure(
    *, url: str | None = None, token: str | None = None, project: str | None = None
) -> None:
    """Say where events go. Whatever is not given is read from the environment."""
    state.overrides = {"url": url, "token": token, "project": project}
    url = _setting(url, "CALL_URL")
    if not url and _setting(None, "CALL_DEBUG").lower() not in _OFF_WORDS:
        url = OWN_BOT
    url = url if url in ("", OWN_BOT) else _base_url(url)
    token = _setting(token, "CALL_WEBHOOK_TOKEN")
    state.project = _setting(project, "CALL_PROJECT")
    state.model_content = (_setting(None, "CALL_MODEL_CONTENT") or "1").lower() not in _OFF_WORDS
    old = state.sender
    if old is None or (old.url, old.token) != (url, token):
        state.sender = Sender(url, token) if url else None
        if old is not None:
            old.retire()
            atexit.register(_close, old)
    state.off = not url
    state.configured = True
    if url and state.when_on is not None:
        state.when_on()


def emit(kind: str, **fields: Any) -> None:
    """Queue one event, with its fields as keywords. Never waits and never raises."""
    if state.off or not (state.configured or is_on()):
        return
    fields["kind"] = kind
    (submit_model_call if kind == "model_call" else submit)(fields, current_scope())


def flush(timeout: float = 2) -> bool:
    """Wait for the queue to empty. True if the bot accepted everything since the last flush."""
    sender = state.sender
    return sender is None or sender.flush(timeout)


def is_on() -> bool:
    if not state.configured:
        configure()
    return not state.off


def current_scope() -> Scope:
    found = state.find_scope and state.find_scope()
    return found or (ambient_scope() if in_generators else scope.get())


def new_id() -> str:
    # Not `random`: the agent may have seeded it, and each draw would change its results.
    return f"{state.id_prefix}-{next(_serials):x}"


def submit(fields: dict[str, Any], within: Scope) -> dict[str, Any] | None:
    """Complete an event, copy its payloads and queue it. Returns what was queued."""
    sender = state.sender
    if sender is None:
        return None
    try:
        event, size = snapshot(fields)
        if event.setdefault("run_id", within.run_id) == within.run_id:
            event.setdefault("parent_id", within.parent_id)
            event.setdefault("agent", within.agent)
        event["project"] = event.get("project") or within.project or state.project or None
        event["event_id"] = event.get("event_id") or new_id()
        if event.get("time") is None:
            event["time"] = time.time()
        sender.put(event, size)
    except Exception as error:
        warn_once("submit", f"could not queue an event: {type(error).__name__}")
        return None
    return event


@shielded
def submit_model_call(
    fields: dict[str, Any],
    within: Scope,
    as_message: Callable[[Any], Any] | None = None,
    essence: Callable[[Any], Any] | None = None,
) -> None:
    """Queue a model call, with only the messages that its run hasn't sent yet.

    A framework's own messages in `input` go through `as_message`, and are compared by `essence`.
    """
    if (sender := state.sender) is None:
        return
    fields["call_id"] = call_id = fields.get("call_id") or new_id()
    if not state.model_content:
        for name in ("input", "output", "continues"):
            fields.pop(name, None)
    history = _history_of(fields, within)
    is_new = history is not None and history.claim(str(call_id))
    messages: Sequence[Any] = fields.get("input", "")
    if not isinstance(messages, list | tuple) or "continues" in fields:
        submit(fields, within)
        return
    compared = list(map(essence, messages)) if essence else list(messages)
    shared: list[Any] = []
    if history is not None and is_new:
        earlier, shared = history.shared_start(compared, (sender, sender.missed))
        if shared:
            fields["continues"] = {"call_id": earlier, "messages": len(shared)}
    new = messages[len(shared) :]
    fields["input"] = list(map(as_message, new) if as_message else new)
    event = submit(fields, within)
    # A trimmed list has fewer messages than a later call would count on.
    if history is not None and is_new and event and getattr(event["input"], "is_whole", True):
        history.remember(str(call_id), shared, compared[len(shared) :])


def _history_of(fields: dict[str, Any], within: Scope) -> History | None:
    run = fields.get("project") or within.project, fields.get("run_id", within.run_id)
    if within.history is not None and run == (within.project, within.run_id):
        return within.history
    return _history_by_id(str(run[0] or state.project), str(run[1])) if run[1] else None


@functools.lru_cache(_RUNS_WITHOUT_A_BLOCK)
def _history_by_id(project: str, run_id: str) -> History:
    return History()


def milliseconds_since(started: float) -> float:
    return int((time.perf_counter() - started) * 1e6) / 1000


def _setting(given: str | None, variable: str) -> str:
    return str(given or os.environ.get(variable, "")).strip()


def _base_url(text: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"http://{text}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            path = parts.path.rstrip("/").removesuffix("/v1/events")
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    warn_once("url", f"reporting is off: CALL_URL must be an address such as {DEFAULT_URL}")
    return ""


def _close(sender: Sender | None = None) -> None:
    if sender := sender or state.sender:
        with contextlib.suppress(KeyboardInterrupt):
            sender.close()


class _LastWords:
    """Delivers what exit handlers have emitted, whenever they were registered.

    Python never calls a handler that is registered during the exit, but it does drop them all
    together once the last has run, while the interpreter is still whole.
    """

    def __init__(self) -> None:
        self._process = os.getpid()

    def __call__(self) -> None:
        _close()

    def __del__(self) -> None:
        if self._process == os.getpid():  # multiprocessing drops the handlers as a child starts
            _close()


def _before_fork() -> None:
    loading.acquire(timeout=_FORK_WAIT_SECONDS)


def _after_fork() -> None:
    with contextlib.suppress(RuntimeError):  # the wait for the lock ran out
        loading.release()


def _in_forked_child() -> None:
    _after_fork()
    # The parent keeps its queue, its socket and its ids.
    state.id_prefix = _new_id_prefix()
    if state.sender is not None:
        state.sender = Sender(state.sender.url, state.sender.token)


atexit.register(_LastWords())
fork_lock: Final = loading  # see the package's own fork handlers
# httpx imports `logging`, whose own fork handlers must be older than these: otherwise they would
# take its lock while the sender needs it, or appear halfway through a fork.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_forked_child
    )
