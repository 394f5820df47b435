"""`calldebug hook`: pass a coding agent's hook payload to the bot, and never get in its way."""

import _thread
import json
import os
import signal
import socket
import sys
import time
from functools import partial
from typing import NoReturn
from urllib.parse import quote, urlsplit

from calldebug._commands.hooks.session import Session
from calldebug._commands.hooks.transcript import Fields
from calldebug._commands.hooks.watcher import agent_process, watch
from calldebug._commands.target import CommandError, Target, printable
from calldebug._input import decode_text
from calldebug._sending.spool import Outcome, Spool, outcome_of

_DEADLINE_SECONDS = 0.7  # with the interpreter's start, under a second
_ANSWER_SECONDS = 0.5  # the rest is for the spool
_DRAIN_SECONDS = 0.15
_SPOOL_SECONDS = 30  # masking a large payload can outlast the deadline
_LARGEST_BODY = 15 * 1024 * 1024  # under the webhook's limit, whose import would load dataclasses
_LARGEST_INPUT = 64 * 1024 * 1024
_FLAGS = {"--url": "url", "--token": "token", "--token-file": "token_file", "--project": "project"}


def forward_and_exit(arguments: list[str]) -> NoReturn:
    """Exit 0 by the deadline, even if stdin, a name look-up or the bot never answers."""
    parent = os.getppid()
    try:
        if sys.platform == "win32":
            import threading

            threading.Timer(_DEADLINE_SECONDS, os._exit, [0]).start()
            _forward(arguments, parent)
        elif worker := os.fork():
            signal.signal(signal.SIGALRM, lambda *details: os._exit(0))  # the worker is spooling
            _set_alarm(_DEADLINE_SECONDS + 0.1)
            if os.waitpid(worker, 0)[1]:
                _explain("timed out waiting for stdin or the bot")
        else:
            # The kernel ends the worker. A thread could not, while a long parse holds the GIL.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            _set_alarm(_DEADLINE_SECONDS)
            _forward(arguments, parent)
    except Exception as error:
        _explain(error)
    finally:
        os._exit(0)


def _set_alarm(seconds: float) -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, seconds)


def _detach() -> None:
    """Let the worker go on after the hook has exited, without holding the agent's pipes open."""
    if sys.platform != "win32":
        _set_alarm(_SPOOL_SECONDS)
        for descriptor in (1, 2):
            if not os.isatty(descriptor):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _explain(problem: object) -> None:
    """Print only to a terminal, as an agent may read what its hooks print."""
    if os.isatty(2):
        print(f"calldebug hook: {printable(problem)}", file=sys.stderr, flush=True)


def _forward(arguments: list[str], parent: int) -> None:
    now, answer_by = time.time(), time.monotonic() + _ANSWER_SECONDS
    flags, words = _split(arguments)
    # Codex's `notify` gives the payload as the last argument.
    as_argument = len(words) > 1 and words[-1].startswith("{")
    raw = os.fsencode(words[-1]) if as_argument else _read_stdin()
    if not words:
        raise CommandError("name the tool: calldebug hook claude-code")
    target = Target(**flags)
    payload = json.loads(decode_text(raw, errors="replace"))
    if not isinstance(payload, dict) or not payload:
        raise CommandError("the payload is not a hook's JSON object")
    session = Session(words[0], payload, now)
    route = target.path(f"/v1/hooks/{quote(words[0], safe='')}")
    body, spool = _body(payload, session.context()), Spool(target.address, _explain, target.token)
    if session.new_runs and sys.platform != "win32" and (agent := agent_process(parent, words[0])):
        for ids in session.new_runs:  # before any thread starts, as it forks
            watch(agent, *ids, partial(_post_heartbeat, flags))
    status = _deliver(target, spool, route, body, answer_by)
    _detach()
    session.mark_sent()  # before the spool, or a slow write could undo the next hook's progress
    if outcome_of(status) is Outcome.RETRY:
        spool.keep(route, body)
        _explain("saved it in the spool, to be sent later")
    elif status >= 300:
        raise CommandError(f"the bot answered {status}")


def _split(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    flags, words = {}, []
    remaining = iter(arguments)
    for argument in remaining:
        flag, equals, value = argument.partition("=")
        if flag in _FLAGS:
            flags[_FLAGS[flag]] = value if equals else next(remaining, "")
        elif not argument.startswith("-"):
            words.append(argument)
    return flags, words


def _read_stdin() -> bytes:
    raw = sys.stdin.buffer.read(_LARGEST_INPUT + 1)
    if len(raw) > _LARGEST_INPUT:
        while sys.stdin.buffer.read(1024 * 1024):
            pass  # the agent would otherwise see a broken pipe
        raise CommandError("the payload is over 64 MiB")
    return raw


def _body(payload: Fields, context: Fields) -> bytes:
    body = json.dumps(payload | {"calldebug": context})
    if len(body) <= _LARGEST_BODY:
        return body.encode()
    # The bot would refuse the whole, and the call would seem never to end.
    return json.dumps(_without_bulk(payload | {"calldebug": context})).encode()


def _without_bulk(value: object, depth: int = 0) -> object:
    """Replace each large text, or each large list or deep value, with a mark."""
    if (size := len(json.dumps(value))) <= _LARGEST_BODY // 64:
        return value
    if isinstance(value, dict) and depth < 6:
        return {name: _without_bulk(part, depth + 1) for name, part in value.items()}
    if isinstance(value, list) and depth < 6 and len(value) <= 32:
        return [_without_bulk(part, depth + 1) for part in value]
    return f"... {size:,} bytes of JSON left out: too large to send"


def _deliver(target: Target, spool: Spool, route: str, body: bytes, answer_by: float) -> int:
    """Post the spool and then this payload. Returns its status, or 0 if none came in time."""
    post = partial(_post, target)
    statuses, finished = [], _thread.allocate_lock()

    def send() -> None:
        try:
            if spool.drain(post, _DRAIN_SECONDS):
                statuses.append(post(route, body))
        except (OSError, ValueError) as error:
            _explain(f"no bot answers at {target.url}: {error}")
        finally:
            finished.release()

    # In a thread, as a socket's timeout covers neither a name look-up nor a trickle of an answer.
    finished.acquire()
    _thread.start_new_thread(send, ())
    finished.acquire(timeout=max(0.05, answer_by - time.monotonic()))
    return statuses[0] if statuses else 0


def _post_heartbeat(flags: dict[str, str], body: bytes) -> None:
    _set_alarm(_SPOOL_SECONDS)
    target = Target(**flags)  # anew, as another bot may run by now
    _post(target, target.path("/v1/alive"), body)


def _post(target: Target, route: str, body: bytes) -> int:
    """Post on a raw socket, as an HTTP library is slow to import. Returns the status."""
    url = urlsplit(target.url + route)
    host, secure = url.hostname or "", url.scheme == "https"
    headers = {
        "Host": url.netloc,
        "Content-Type": "application/json",
        "Content-Length": str(len(body)),
        "Connection": "close",
        **target.headers,
    }
    head = f"POST {url.path}{'?' if url.query else ''}{url.query} HTTP/1.1\r\n"
    head += "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    connection = socket.create_connection((host, url.port or (443 if secure else 80)))
    if secure:
        import ssl

        connection = ssl.create_default_context().wrap_socket(connection, server_hostname=host)
    with connection, connection.makefile("rb") as reply:
        connection.sendall(f"{head}\r\n".encode() + body)
        status = reply.readline(200).partition(b" ")[2][:3]
    if not status.isdigit():
        raise OSError("its answer is not HTTP")
    return int(status)
