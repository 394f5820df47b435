"""`calldebug hook`: pass a coding agent's hook payload to the bot, and never get in its way."""

import json
import os
import signal
import socket
import sys
from typing import Any, NoReturn
from urllib.parse import quote, urlsplit

from calldebug._commands.hooks.memory import recall
from calldebug._commands.target import CommandError, Target, printable

_DEADLINE_SECONDS = 0.6  # with the interpreter's start, under a second
# The webhook's limit, less room for what is remembered. Importing it would load dataclasses.
_LARGEST_BODY = 15 * 1024 * 1024
_LARGEST_INPUT = 64 * 1024 * 1024
_FLAGS = {"--url": "url", "--token": "token", "--token-file": "token_file", "--project": "project"}


def forward_and_exit(arguments: list[str]) -> NoReturn:
    """Exit 0 by the deadline, even if stdin, a name look-up or the bot never answers."""
    try:
        if sys.platform == "win32":
            import threading

            threading.Timer(_DEADLINE_SECONDS, os._exit, [0]).start()
            _forward(arguments)
        elif worker := os.fork():
            if os.waitpid(worker, 0)[1]:
                _explain("gave up waiting for stdin or the bot")
        else:
            # The kernel ends the worker. A thread could not, while a long parse holds the GIL.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
            signal.setitimer(signal.ITIMER_REAL, _DEADLINE_SECONDS)
            _forward(arguments)
    except Exception as error:
        _explain(error)
    finally:
        os._exit(0)


def _explain(problem: object) -> None:
    """Speak only to a person: an agent may read what its hooks print."""
    if os.isatty(2):
        print(f"calldebug hook: {printable(problem)}", file=sys.stderr, flush=True)


def _forward(arguments: list[str]) -> None:
    flags, words = _split(arguments)
    # Codex's `notify` gives the payload as the last argument.
    as_argument = len(words) > 1 and words[-1].startswith("{")
    raw = os.fsencode(words[-1]) if as_argument else _read_stdin()
    if not words:
        raise CommandError("name the tool: calldebug hook claude-code")
    target = Target(**flags)
    status = _post(target, f"/v1/hooks/{quote(words[0], safe='')}", _body(raw))
    if not status.startswith("2"):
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


def _body(raw: bytes) -> bytes:
    text = raw.decode(json.detect_encoding(raw), "replace").strip()
    payload = json.loads(text)
    if not isinstance(payload, dict) or not payload:
        raise CommandError("the payload is not a hook's JSON object")
    remembered = recall(payload)
    body = text.encode()
    if len(body) > _LARGEST_BODY:
        body = _without_bulk(payload)
    if not remembered:
        return body
    return b'%s,"calldebug":%s}' % (body[:-1], json.dumps(remembered).encode())


def _without_bulk(payload: dict[str, Any]) -> bytes:
    """The bot would refuse the whole, and the call would seem never to end."""
    members = []
    for name, value in payload.items():
        size = len(dumped := json.dumps(value))
        if size > _LARGEST_BODY // 4:
            dumped = f'"... {size:,} bytes of JSON left out: too large to send"'
        members.append(f"{json.dumps(name)}:{dumped}")
    return ("{" + ",".join(members) + "}").encode()


def _post(target: Target, path: str, body: bytes) -> str:
    """The reply's status. An HTTP library takes longer to import than all the rest takes to run."""
    url = urlsplit(target.route(path))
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
        return reply.readline(200).decode("latin-1").partition(" ")[2].strip() or "nothing"
