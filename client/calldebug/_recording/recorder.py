"""Turn each model request into two events for the bot, and each conversation into runs."""

import dis
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Hashable, Iterable
from contextvars import ContextVar
from itertools import islice
from pathlib import PurePath
from types import FrameType
from typing import Any, Final

import calldebug
from calldebug import _exit
from calldebug._client import (
    current_scope,
    exports_traces,
    is_on,
    is_used_by_program,
    new_id,
    raise_if_stopped,
    sends_model_content,
    state,
    submit,
)
from calldebug._event import CALL_KINDS
from calldebug._pools import flush_if_pool_worker, is_pool_worker
from calldebug._recording import model_apis
from calldebug._recording.conversations import Conversation, Conversations, State, call_key
from calldebug._recording.exchange import Exchange
from calldebug._recording.model_apis import Json
from calldebug._scope import OUTSIDE, Scope
from calldebug._sending.event_queue import new_lock
from calldebug._warn import never_raises

RETRY_SECONDS = 90.0  # the SDKs wait up to 60 s before a retry
IDLE_SECONDS = 3600.0
# How long a request's events wait to see whether the program reports the same call itself.
_HOLD_AFTER_REPLY_SECONDS: Final = 1.0
_HOLD_IN_FLIGHT_SECONDS: Final = 15.0
_CLAIM_SECONDS: Final = 60.0  # after which the program's model call is another one
_MOST_UNCLAIMED: Final = 100
_MOST_SEARCHED: Final = 200

_latest: Final[ContextVar[Conversation | None]] = ContextVar("calldebug_conversation", default=None)


def get_recorder() -> "Recorder | None":
    """None if requests are not to be recorded."""
    if not is_on() or exports_traces():
        return None
    with state.lock:
        recorder: Recorder = state.recorder or Recorder()
        state.recorder = recorder
    return recorder


class Recorder:
    """One for each process. Its methods may run on any thread, and during garbage collection."""

    def __init__(self) -> None:
        self._lock = new_lock()
        self._conversations = Conversations()
        self._in_flight: dict[Conversation, Exchange] = {}
        self._held: dict[Exchange, float] = {}  # each with the time at which it is sent
        self._unclaimed: deque[tuple[str | None, str, float]] = deque(maxlen=_MOST_UNCLAIMED)
        self._placed: dict[str, tuple[Scope, str | None]] = {}  # by the program's own id
        self._just_failed: Conversation | None = None  # with no request since
        self._program_reports_models = False
        self._program_name = _program_name()
        self._main_frame = _main_frame()
        _exit.closers.insert(0, self._end_all)
        self._thread_hook, threading.excepthook = threading.excepthook, self._thread_failed

    @never_raises
    def begin(self, api: str, path: str, body: bytes) -> Exchange | None:
        """Start recording a model request, unless another source reports it."""
        within = current_scope()
        raise_if_stopped(within)
        _note_user(within, api, path, body)
        # In a private run even tools' data stays out, and its adapter reports the model calls.
        if within.is_private or (within.call and within.call.kind == "model_call"):
            return None
        if any(reports(within) for reports in state.model_reporters):
            return None
        if (request := model_apis.read_request(api, path, body)) is None:
            return None
        with self._lock:
            latest, is_in_explicit_run = _latest.get(), within.run_id is not None
            if latest and latest in self._in_flight:  # a stream may be read and never closed
                self._in_flight[latest].finish_if_complete()
            conversation = self._conversations.find(request, latest, is_in_explicit_run)
            if conversation and conversation.state != "answered":
                raise_if_stopped(_scope_of(conversation, within))
            conversation = conversation or Conversation(is_in_explicit_run, request.user)
            self.send_held(conversation)
            _latest.set(conversation)
            self._just_failed = None
            exchange = Exchange(request, conversation, self._finished, not sends_model_content())
            exchange.describe_request(self._event_fields(conversation, within), len(body))
            self._in_flight[conversation] = exchange
            conversation.thread = threading.get_ident()
            self._set_state(conversation, "requesting", conversation.keys)
            self._send_or_hold(exchange, _HOLD_IN_FLIGHT_SECONDS)
        return exchange

    def _event_fields(self, conversation: Conversation, within: Scope) -> Json:
        fields = {"project": within.project or state.project or None, "call_id": new_id()}
        fields["user_id"] = conversation.user
        if conversation.is_in_explicit_run:
            own = {"run_id": within.run_id, "parent_id": within.parent_id, "agent": within.agent}
            return fields | own
        is_open = conversation.state != "answered"
        run_id = conversation.shared_fields["run_id"] if is_open else new_id()
        fields["session_id"] = conversation.shared_fields.get("session_id", run_id)
        fields["release"] = state.release
        return fields | {"run_id": run_id, "name": self._program_name}

    @never_raises
    def _finished(self, exchange: Exchange, response: model_apis.ModelResponse) -> None:
        conversation, request = exchange.conversation, exchange.request
        with self._lock:
            if self._in_flight.pop(conversation, None) is not exchange:
                return
            last = request.hashes[-1:]
            if not response.is_complete:
                self._just_failed = self._just_failed if exchange.was_cancelled else conversation
                self._set_state(
                    conversation, "failed", {*conversation.keys, *last, ("retry", *last)}
                )
            else:
                keys = [*last, *map(call_key, response.calls), response.id, request.previous]
                self._set_state(conversation, "answered" if response.ends_run else "waiting", keys)
            self._send_or_hold(exchange, _HOLD_AFTER_REPLY_SECONDS)
        if not conversation.is_in_explicit_run and is_pool_worker():
            self.send_held(conversation)
            flush_if_pool_worker()

    def _set_state(self, conversation: Conversation, to: State, keys: Iterable[Hashable]) -> None:
        self._conversations.update(conversation, to, keys)
        conversation.deadline = time.monotonic() + (
            RETRY_SECONDS if to == "failed" or conversation.is_stopped else IDLE_SECONDS
        )
        self._wake_at(0 if self._conversations.surplus > 0 else conversation.deadline)

    # Each call is reported once, whoever else reports it.

    def _send_or_hold(self, exchange: Exchange, seconds: float) -> None:
        if not is_used_by_program() or (exchange.is_finished and exchange.was_sent):
            self._send(exchange)
            return
        # A program that calls `emit` may report this request, however long it takes.
        if "emit" in vars(calldebug) and not exchange.is_finished:
            seconds = IDLE_SECONDS
        self._held[exchange] = due = time.monotonic() + seconds
        self._wake_at(due)

    def _send(self, exchange: Exchange) -> None:
        self._held.pop(exchange, None)
        if exchange.is_finished:
            run_id, model = exchange.conversation.explicit_run_id, exchange.request.model or ""
            self._unclaimed.append((run_id, model, time.monotonic() + _CLAIM_SECONDS))
        exchange.send()

    def send_held(self, conversation: Conversation | None = None) -> None:
        """Send the events that are held, of one conversation or of all."""
        with self._lock:
            for exchange in list(self._held):
                if conversation in (None, exchange.conversation):
                    self._send(exchange)

    @never_raises
    def send_held_of_run(self, run_id: object) -> None:
        with self._lock:
            for exchange in list(self._held):
                if exchange.conversation.shared_fields["run_id"] == run_id:
                    self._send(exchange)

    @never_raises
    def deduplicate_model_call(
        self, fields: Json, within: Scope, *, is_richer: bool = True
    ) -> bool:
        """Keep one of a recorded model call and the same call in `fields`.

        Returns True if `fields` is to be dropped. If it is richer and the recorded events have not
        been sent, those are dropped instead.
        """
        model = str(fields.get("model") or "")
        with self._lock:
            self._program_reports_models |= is_richer
            held = [one for one in self._held if one.is_finished]
            held = [one for one in held if one.conversation.explicit_run_id == within.run_id]
            ours = [one for one in held if one.conversation is _latest.get()]
            ours += [one for one in held if _is_same_model(model, one.request.model or "")]
            if ours and is_richer and ours[0].can_be_dropped:
                del self._held[ours[0]]
                if not fields.get("extra") and (reason := ours[0].finish_reason()):
                    fields.setdefault("finish_reason", reason)  # a program seldom passes it on
                self._conversations.remove(ours[0].conversation)
                ours[0].conversation.state = "answered"
                return False
            if ours:
                self._send(ours[0])
                model = ""
            for run_id, recorded, until in reversed(self._unclaimed.copy()):
                is_same = run_id == within.run_id and _is_same_model(model, recorded)
                if is_same and time.monotonic() < until:
                    self._unclaimed.remove((run_id, recorded, until))
                    return True
        return False

    @never_raises
    def scope_for_call(
        self, name: object, call_id: object, within: Scope
    ) -> tuple[Scope, str | None]:
        """Find the run of a tool call that the program reports itself.

        Also returns the call's recorded id, if the model asked for it. Then its start has been
        sent, and only its end is needed.
        """
        latest = _latest.get()
        with self._lock:
            # A pool's thread doesn't know its conversation, so the recent ones are searched too.
            recent = [latest, *islice(reversed(self._conversations.open), _MOST_SEARCHED)]
            recent = [one for one in recent if one and not one.is_stopped]
            waiting = [
                one
                for one in recent
                if one and one.state == "waiting" and one.explicit_run_id == within.run_id
            ]
            for one in waiting:
                named = [call for call in one.pending if call["name"] == name]
                asked = [call for call in one.pending if call["id"] == call_id] or named
                if asked and not self._is_dropped_soon(one):
                    one.pending.remove(asked[0])
                    self.send_held(one)
                    return _scope_of(one, within), asked[0]["id"]
            if latest and latest in waiting and not self._is_dropped_soon(latest):
                return _scope_of(latest, within), None
        return within, None

    def scope_for_event(self, fields: Json, within: Scope) -> Scope | None:
        """The scope for an event from `emit`, or None if it has been recorded already."""
        if fields["kind"] == "model_call":
            return None if self.deduplicate_model_call(fields, within) else within
        if fields["kind"] not in CALL_KINDS or fields.get("run_id", within.run_id) != within.run_id:
            if self._held and fields["kind"] in ("run", "digest"):
                self.send_held_of_run(fields.get("run_id", within.run_id))
            return within
        own_id = fields.get("call_id")
        is_start = fields.get("status", "running") == "running" and not (
            "output" in fields or fields.get("error")
        )
        placed = self._placed.pop(str(own_id), None)
        placed = placed or self.scope_for_call(fields.get("name"), own_id, within)
        within, call_id = placed or (within, None)
        if call_id and is_start:
            self._placed[str(own_id)] = within, call_id
            return None
        if call_id:
            fields["call_id"] = call_id
            fields.pop("input", None)
        return within

    def _is_dropped_soon(self, conversation: Conversation) -> bool:
        is_held = any(exchange.conversation is conversation for exchange in self._held)
        return is_held and self._program_reports_models

    # The ways in which a run ends without an answer.

    def waiting_scope(self) -> Scope:
        """The run of this thread's or task's conversation, if that waits for a tool's result."""
        latest = _latest.get()
        if (
            latest
            and latest.state == "waiting"
            and not (latest.is_in_explicit_run or latest.is_stopped)
        ):
            return _scope_of(latest, OUTSIDE)
        return OUTSIDE

    @never_raises
    def end_stopped(self, run_id: str) -> None:
        with self._lock:
            for one in list(self._conversations.open):
                if one.shared_fields["run_id"] == run_id and not one.is_in_explicit_run:
                    self._end(one, "", calldebug.Stopped())
                    one.is_stopped = True
                    self._set_state(one, "waiting", one.keys)

    def _wake_at(self, due: float) -> None:
        if state.worker is not None:
            state.worker.call_at(due, self._tick)

    @never_raises
    def _tick(self) -> None:
        with self._lock:
            now = time.monotonic()
            for exchange in [one for one, due in self._held.copy().items() if due <= now]:
                self._send(exchange)
            for conversation in self._conversations.overdue(now):
                self._end(conversation, "made no further request")
            deadlines = [conversation.deadline for conversation in self._conversations.open]
            if deadlines or self._held:
                self._wake_at(max(min([*deadlines, *self._held.values()]), now + 0.2))

    def _end(
        self, conversation: Conversation, why: str, error: BaseException | None = None
    ) -> None:
        is_earlier_failure = conversation.failure and conversation is not self._just_failed
        if is_earlier_failure and isinstance(error, Exception):
            error = None  # the program went on after that failure, so the crash has another cause
        if exchange := self._in_flight.get(conversation):
            exchange.finish()
        self.send_held(conversation)
        was_open, failure = conversation.state != "answered", conversation.failure
        self._conversations.remove(conversation)
        conversation.state = "answered"
        if conversation.is_in_explicit_run or conversation.is_stopped or not was_open:
            return
        digest = {"kind": "digest", "name": self._program_name}
        digest |= {name: conversation.shared_fields[name] for name in ("project", "run_id")}
        if isinstance(error, Exception):
            submit(digest | {"error": error}, OUTSIDE)
        elif error is not None:
            submit(digest | {"status": "cancelled"}, OUTSIDE)
        elif failure is not None:
            submit(failure | {"time": None}, OUTSIDE)
        else:
            names = ", ".join(dict.fromkeys(call["name"] for call in conversation.pending))
            text = f"No answer. The model asked for {names or 'a tool'}, and the program {why}."
            submit(digest | {"status": "unknown", "output": text}, OUTSIDE)

    @never_raises
    def _end_all(self) -> None:
        with self._lock:
            self.send_held()
            error = getattr(sys, "last_value", None)  # an uncaught exception
            if isinstance(sys.exception(), Exception):  # one that is ending a `Process`
                error = sys.exception()
            # Python doesn't tell an exit handler the exit code, but `calldebug-bot run` sees it.
            has_code = not error and "CALL_COMMAND_ID" in os.environ and _exited(self._main_frame)
            for conversation in list(self._conversations.open):
                if not has_code or conversation.state == "failed":
                    self._end(conversation, "ended", error)

    def _thread_failed(self, failure: Any) -> None:
        with self._lock:
            for conversation in list(self._conversations.open):
                is_error = isinstance(failure.exc_value, Exception)
                if is_error and conversation.thread == threading.get_ident():
                    self._end(conversation, "", failure.exc_value)
        self._thread_hook(failure)


def _note_user(within: Scope, api: str, path: str, body: bytes) -> None:
    """Give the request's user to the run around it, whoever reports the request."""
    history = None if within.is_private else within.history
    if history and not history.user_id and model_apis.NAMES_A_USER.search(body):
        request = model_apis.read_request(api, path, body)
        history.user_id = request and request.user


def _scope_of(conversation: Conversation, within: Scope) -> Scope:
    if within.run_id is not None:
        return within
    return Scope(
        conversation.shared_fields["run_id"], project=conversation.shared_fields["project"]
    )


def _is_same_model(stated: str, recorded: str) -> bool:
    """A program may name it with its provider before it, or with its date after it."""
    return stated in recorded or recorded in stated


def _program_name() -> str:
    path = PurePath(sys.argv[0] if getattr(sys, "argv", None) else "")
    if path.name == "__main__.py":
        return path.parent.name
    return "python" if path.name in ("", "-", "-c") else path.name


def _main_frame() -> FrameType | None:
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame is not None and frame.f_back is not None:
        frame = frame.f_back
    return frame


def _exited(main: FrameType | None) -> bool:
    """Whether the program was left by SystemExit, and not by reaching its end."""
    return bool(main and not dis.opname[main.f_code.co_code[main.f_lasti]].startswith("RETURN"))
