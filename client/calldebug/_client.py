"""The process's settings, and the functions that queue an event."""

import atexit
import contextlib
import functools
import itertools
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Final
from urllib.parse import urlsplit

import calldebug
from calldebug._event import CALL_KINDS, is_mcp_error, opens_as_error
from calldebug._exit import closers, hook_hosts
from calldebug._history import History
from calldebug._imports import unpatched
from calldebug._scope import Scope, context_scope, in_generators, scope
from calldebug._sending.own_bot import DEFAULT_URL, OWN_BOT, locate
from calldebug._sending.snapshot import snapshot
from calldebug._warn import never_raises, warn_once

if TYPE_CHECKING:
    from calldebug._sending.worker import Worker

_OFF_WORDS: Final = ("0", "false", "no", "off")
_RUNS_WITHOUT_A_BLOCK: Final = 16  # whose history is kept, as nothing says when they end
_HIDDEN: Final = "[hidden: trace_include_sensitive_data is off]"
# The dict behind os.environ. Its length is the quickest sign that a variable has been added.
_environment: Final = getattr(os.environ, "_data", os.environ)


def _new_id_prefix() -> str:
    # By this, `calldebug-bot run` finds the runs that its command left open when it died.
    return os.environ.get("CALL_COMMAND_ID", "")[:32] + os.urandom(8).hex()


class _State:
    def __init__(self) -> None:
        self.worker: Worker | None = None  # None while reporting is off
        self.variables_when_off = -1  # the size of the environment that had no URL
        self.project = ""
        self.release = ""
        self.model_content = True
        self.overrides: dict[str, str | None] = {}
        # For a framework whose callbacks can't set `scope`.
        self.find_scope: Callable[[], Scope | None] | None = None
        self.recorder: Any = None  # a `Recorder`, from the first model request on
        # Each says whether an adapter is reporting the model request that is made in this scope.
        self.model_reporters: list[Callable[[Scope], bool]] = []
        self.trace_endpoints: tuple[str, ...] = ()  # of the program's OpenTelemetry exporters
        self.expects_events = False
        self.id_prefix = _new_id_prefix()
        self.lock = unpatched("_thread", "RLock")()  # held to replace the worker


state: Final = _State()
_serials: Final = itertools.count(1)


def configure(
    *, url: str | None = None, token: str | None = None, project: str | None = None
) -> None:
    """Say where events go. Whatever is not given is read from the environment."""
    state.overrides = {"url": url, "token": token, "project": project}
    _apply_settings()


def emit(kind: str, **fields: Any) -> None:
    """Queue one event, with its fields as keywords. Never waits and never raises."""
    if state.worker is None and (len(_environment) == state.variables_when_off or not is_on()):
        return
    fields["kind"] = kind
    within = current_scope()
    if state.recorder is None or (within := state.recorder.scope_for_event(fields, within)):
        (submit_model_call if kind == "model_call" else submit)(fields, within)


def flush(timeout: float = 2) -> bool:
    """Wait until every event is with the bot or in the spool.

    Returns whether the bot has accepted everything since the last flush.
    """
    if state.recorder is not None:
        state.recorder.send_held()
    worker = state.worker
    return worker is None or worker.flush(timeout)


def is_on() -> bool:
    """While off, this reads the environment again, as the program may load a .env file late."""
    if state.worker is None and (url := _url()):
        _apply_settings(url)
    elif state.worker is None:
        state.variables_when_off = len(_environment)
    return state.worker is not None


def adapters_are_on(framework: str = "") -> bool:
    """False where the program's own spans report the same calls to the bot."""
    if not (is_on() and exports_traces()):
        return state.worker is not None
    # Under `calldebug-bot run` nobody has asked for an adapter, so any spans replace it.
    return is_used_by_program() and f"openinference.instrumentation.{framework}" not in sys.modules


def is_used_by_program() -> bool:
    """Whether the program calls us itself. Each public name is set when it is first used."""
    return not vars(calldebug).keys().isdisjoint(calldebug._MODULES)


def exports_traces() -> bool:
    """Whether the program sends its OpenTelemetry spans to our bot."""
    endpoints, worker = state.trace_endpoints, state.worker
    return bool(endpoints and worker and _includes_bot(endpoints, worker.url))


@functools.cache
def _includes_bot(endpoints: tuple[str, ...], address: str) -> bool:
    url = locate(address, "")[0].replace("//localhost", "//127.0.0.1")
    return any(one.replace("//localhost", "//127.0.0.1").startswith(f"{url}/") for one in endpoints)


def expect_events() -> None:
    """Warn at exit if reporting is on and nothing was reported."""
    if not state.expects_events:
        state.expects_events = True
        atexit.register(_warn_if_nothing_seen)


def _warn_if_nothing_seen() -> None:
    # Where there are several processes, another may have done the reporting.
    is_alone = state.expects_events and "multiprocessing.spawn" not in sys.modules
    is_seen = state.recorder or state.trace_endpoints or next(_serials) > 1
    if is_alone and not is_seen and _url():
        warn_once(
            "nothing seen",
            "nothing was reported. Model requests are recorded when made with httpx or aiohttp. "
            "For other clients, use OpenTelemetry: see docs/how-to/integrations.md",
        )


def sends_model_content() -> bool:
    """False if CALL_MODEL_CONTENT is off now, or was when reporting started."""
    return state.model_content and not _is_off("CALL_MODEL_CONTENT")


def _apply_settings(url: str = "") -> None:
    url = url or _url()
    token = _setting("token", "CALL_WEBHOOK_TOKEN")
    state.project = _setting("project", "CALL_PROJECT")
    state.release = _setting("release", "CALL_RELEASE")
    state.model_content = not _is_off("CALL_MODEL_CONTENT")
    state.variables_when_off = -1
    if url:  # on the caller's thread, and only now, as it loads http.client and ssl
        calldebug._import("_sending.worker")
    with state.lock:
        old = state.worker
        if old is None or (old.url, old.token) != (url, token):
            state.worker = _new_worker(url, token) if url else None
            if old is not None:
                old.stop()


def _new_worker(url: str, token: str) -> "Worker":
    from calldebug._sending.worker import Worker

    worker = Worker(url, token, on_start=hook_hosts)
    closers.append(worker.close)
    return worker


def current_scope() -> Scope:
    found = state.find_scope and state.find_scope()
    return found or (context_scope() if in_generators else scope.get())


def raise_if_stopped(within: Scope, *, is_tool: bool = False) -> None:
    """Call this before a model request or a tool call."""
    if state.worker is None or not (stopped := state.worker.heartbeats.stopped):
        return
    if is_tool and isinstance(sys.exception(), calldebug.Stopped):
        return  # a `finally` block is cleaning up
    if is_tool and within.run_id is None and state.recorder:
        within = state.recorder.waiting_scope()
    if run_key(within) in stopped:
        if state.recorder:
            state.recorder.end_stopped(within.run_id)
        raise calldebug.Stopped("this run was stopped from the chat")


def run_key(within: Scope) -> tuple[str | None, str]:
    return within.project or state.project or None, str(within.run_id)


def new_id() -> str:
    # Not `random`: the agent may have seeded it, and each draw would change its results.
    return f"{state.id_prefix}-{next(_serials):x}"


def submit(fields: dict[str, Any], within: Scope) -> dict[str, Any] | None:
    """Complete an event, copy its payloads and queue it. Returns what was queued."""
    worker = state.worker
    if worker is None:
        return None
    try:
        event, size = snapshot(_without_content(fields) if within.is_private else fields)
        if event.setdefault("run_id", within.run_id) == within.run_id:
            event.setdefault("parent_id", within.parent_id)
            event.setdefault("agent", within.agent)
            if within.history is not None and within.history.user_id:
                event.setdefault("user_id", within.history.user_id)
        if state.release and event["run_id"] and not event.get("release"):
            event["release"] = state.release
        event["project"] = event.get("project") or within.project or state.project or None
        event["event_id"] = event.get("event_id") or new_id()
        if event.get("time") is None:
            event["time"] = time.time()
        worker.put(event, size)
    except Exception as error:
        warn_once("submit", f"could not queue an event: {type(error).__name__}")
        return None
    return event


@never_raises
def submit_model_call(
    fields: dict[str, Any],
    within: Scope,
    as_message: Callable[[Any], Any] | None = None,
    comparison_key: Callable[[Any], Any] | None = None,
) -> None:
    """Queue a model call, with only the messages that its run hasn't sent yet.

    A framework's messages in `input` are converted by `as_message`, and compared by
    `comparison_key`.
    """
    if (worker := state.worker) is None:
        return
    fields["call_id"] = call_id = fields.get("call_id") or new_id()
    if within.is_private or not sends_model_content():
        for name in ("input", "output", "continues"):
            fields.pop(name, None)
    history = _history_of(fields, within)
    is_new = history is not None and history.claim(str(call_id))
    messages: Sequence[Any] = fields.get("input", "")
    if not isinstance(messages, list | tuple) or "continues" in fields:
        submit(fields, within)
        return
    compared = list(map(comparison_key, messages)) if comparison_key else list(messages)
    shared: list[Any] = []
    if history is not None and is_new:
        earlier, shared = history.shared_start(compared, (worker, worker.queue.trimmed_or_lost))
        if shared:
            fields["continues"] = {"call_id": earlier, "messages": len(shared)}
    new = messages[len(shared) :]
    fields["input"] = list(map(as_message, new) if as_message else new)
    event = submit(fields, within)
    # A trimmed list has fewer messages than a later call would count on.
    if history is not None and is_new and event and getattr(event["input"], "is_whole", True):
        history.remember(str(call_id), shared, compared[len(shared) :])


def _without_content(fields: dict[str, Any]) -> dict[str, Any]:
    """The event without its input, its output or its error's text. Its status is kept."""
    if fields["kind"] in ("note", "attention"):
        return fields
    hidden = {name: value for name, value in fields.items() if name != "input"}
    if "input" in fields and fields["kind"] in CALL_KINDS:
        # With the id, or the bot would take calls with different inputs for a loop.
        hidden["input"] = f"[hidden: the input of {fields.get('call_id') or new_id()}]"
    if error := fields.get("error"):
        is_raised = isinstance(error, BaseException)
        hidden["error"] = (
            {"type": type(error).__name__, "message": _HIDDEN} if is_raised else _HIDDEN
        )
    if "output" in fields:
        output, hidden["output"] = fields["output"], _HIDDEN
        is_error = is_mcp_error(output) or getattr(output, "is_error", None) is True
        if fields["kind"] in CALL_KINDS and (is_error or opens_as_error(output)):
            hidden["status"] = fields.get("status") or "error"
    return hidden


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


def _setting(name: str, variable: str) -> str:
    return str(state.overrides.get(name) or os.environ.get(variable, "")).strip()


def _is_off(variable: str, default: str = "1") -> bool:
    return (os.environ.get(variable, "").strip() or default).lower() in _OFF_WORDS


def _url() -> str:
    """A base URL, OWN_BOT, or nothing if reporting is off."""
    if not (url := _setting("url", "CALL_URL")):
        return "" if _is_off("CALL_DEBUG", default="0") else OWN_BOT
    return url if url == OWN_BOT else base_url(url)


def base_url(text: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"http://{text}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            path = parts.path.rstrip("/").removesuffix("/v1/events")
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    warn_once("url", f"reporting is off: CALL_URL must be an address such as {DEFAULT_URL}")
    return ""


def _in_forked_child() -> None:
    """The parent keeps its queue and its ids."""
    state.id_prefix = _new_id_prefix()
    state.lock = type(state.lock)()
    state.recorder = None
    closers.clear()
    if state.worker is not None:
        state.worker = _new_worker(state.worker.url, state.worker.token)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: setattr(state, "expects_events", False), after_in_child=_in_forked_child
    )
