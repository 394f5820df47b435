"""Find the bot and make HTTP requests to it, with the standard library alone."""

import base64
import codecs
import contextlib
import functools
import http.client
import ipaddress
import json
import os
import socket
import ssl
from typing import Any, Final, NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlsplit

from calldebug._imports import unpatched
from calldebug._sending import own_bot
from calldebug._sending.spool import Outcome, outcome_of
from calldebug._warn import warn_once

REQUEST_SECONDS: Final = 15.0
_CONNECT_SECONDS: Final = 3
_LONGEST_RETRY_AFTER_SECONDS: Final = 60
_LARGEST_REPLY: Final = 4 * 1024 * 1024
_START_THE_BOT: Final = "Start `calldebug-bot serve`, or correct CALL_URL"

_Socket: Final = unpatched("socket", "socket")
_getaddrinfo: Final = unpatched("socket", "getaddrinfo")
codecs.lookup("idna")  # or the first name look-up would import it on the worker's thread


class HttpResult(NamedTuple):
    """The bot's response. If none came, `status` is 0. `error` and `hint` explain a failure."""

    status: int
    error: str
    hint: str
    body: bytes = b""
    retry_after: int = 0

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.status)

    def json(self) -> dict[str, Any]:
        """The body, or an empty dict if it is not a JSON object."""
        try:
            value = json.loads(self.body)
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}


class Transport:
    """`address` is a base URL, or OWN_BOT.

    Each request has a connection of its own, so there is none to go stale or to share with a fork.
    """

    def __init__(self, address: str, token: str, *, use_proxy: bool = True) -> None:
        self._is_own_bot = address == own_bot.OWN_BOT
        self.url = own_bot.DEFAULT_URL if self._is_own_bot else address
        self._token = token
        self._use_proxy = use_proxy
        self._was_found = False

    def get(self, route: str, timeout: float) -> HttpResult:
        return self.post(route, None, timeout)

    def post(self, route: str, body: bytes | None, timeout: float = REQUEST_SECONDS) -> HttpResult:
        """`route` is a path with its query. With no body, it is a GET. Never raises."""
        through, hint = "", _START_THE_BOT
        try:
            if self._is_own_bot and not self._find_own_bot():
                return HttpResult(0, "it has stopped", hint)
            url = urlsplit(self.url + route)
            variable, proxy = _proxy_for(url) if self._use_proxy else ("", None)
            if proxy is not None:
                through = f" through the proxy in {variable}"
                hint = "Check that http:// proxy, or add the bot's host to NO_PROXY"
                if proxy.scheme != "http":
                    return HttpResult(0, f"{proxy.scheme}:// is not supported{through}", hint)
            return self._exchange(url, proxy, body, timeout)
        except ssl.SSLCertVerificationError as error:
            hint = "Set SSL_CERT_FILE to a file of the certificates to trust"
            return HttpResult(0, f"{error.verify_message}{through}", hint)
        except Exception as error:
            # Only the type: the text of a protocol error can quote the token.
            return HttpResult(0, type(error).__name__ + through, hint)

    def _exchange(
        self, url: SplitResult, proxy: SplitResult | None, body: bytes | None, timeout: float
    ) -> HttpResult:
        headers = {"Content-Type": "application/json", "Connection": "close"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}".encode().decode("latin-1")
        target = quote(url.path, safe="/%:@") + (f"?{url.query}" if url.query else "")
        if proxy is not None and url.scheme == "http":
            target = f"http://{url.netloc}{target}"
            headers |= _proxy_headers(proxy)
        with contextlib.closing(_connection(url, proxy, timeout)) as connection:
            connection.connect()
            connection.sock.settimeout(timeout)
            # A server may refuse a large body, and answer, before it has read it all.
            with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
                connection.request("GET" if body is None else "POST", target, body, headers)
            with connection.getresponse() as response:
                return _reply(response)

    def _find_own_bot(self) -> bool:
        """False while a bot that was found is gone, as another program may have its port."""
        found = next(own_bot.own_bots(lambda text: warn_once("own bot", text)), None)
        if found is None:
            return not self._was_found
        self.url, token = found
        self._token = self._token if own_bot.project_key(self._token) else token
        self._was_found = True
        return True


def _reply(response: http.client.HTTPResponse) -> HttpResult:
    hint = "See the log of `calldebug-bot serve`"
    if response.status == 401:
        hint = "Set CALL_WEBHOOK_TOKEN to the bot's own value"
    wait = response.getheader("Retry-After", "")
    retry_after = min(int(wait), _LONGEST_RETRY_AFTER_SECONDS) if wait.isdecimal() else 0
    body = response.read(_LARGEST_REPLY)
    return HttpResult(response.status, f"HTTP {response.status}", hint, body, retry_after)


def _connection(
    url: SplitResult, proxy: SplitResult | None, timeout: float
) -> http.client.HTTPConnection:
    host, port = _host_and_port(proxy or url)
    timeout = min(timeout, _CONNECT_SECONDS)
    if url.scheme == "http":
        connection = http.client.HTTPConnection(host, port, timeout)
    else:
        context = _tls_context(ssl.SSLContext)
        connection = http.client.HTTPSConnection(host, port, timeout=timeout, context=context)
        if proxy is not None:
            connection.set_tunnel(*_host_and_port(url), _proxy_headers(proxy))
    connection._create_connection = _open_socket  # type: ignore[attr-defined]
    return connection


def _open_socket(address: tuple[str, int], timeout: float, source: None) -> Any:
    """Like `socket.create_connection`, which under gevent would start a loop on our thread."""
    error = OSError("the name has no address")
    for family, kind, protocol, _, place in _getaddrinfo(*address, 0, socket.SOCK_STREAM):
        opened = None
        try:
            opened = _Socket(family, kind, protocol)
            opened.settimeout(timeout)
            opened.connect(place)
            return opened
        except OSError as failure:
            error = failure
            if opened is not None:
                opened.close()
    raise error


@functools.cache
def _tls_context(context_class: type) -> ssl.SSLContext:
    """Cached by class, as a context stops working when gevent replaces the class."""
    return ssl.create_default_context()


def _host_and_port(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or (443 if url.scheme == "https" else 80)


def _proxy_headers(proxy: SplitResult) -> dict[str, str]:
    if proxy.username is None:
        return {}
    login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    return {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}


def _proxy_for(url: SplitResult) -> tuple[str, SplitResult | None]:
    """The variable that applies to this URL, and its proxy.

    Only variables count: asking macOS for its own settings can crash a forked process.
    """
    for variable in (f"{url.scheme.upper()}_PROXY", "ALL_PROXY"):
        if (proxy := _proxy_variable(variable)) and not _is_exempt(url):
            return variable, urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    return "", None


def _proxy_variable(name: str) -> str:
    # Under CGI, a request's "Proxy" header sets HTTP_PROXY.
    is_from_request = name == "HTTP_PROXY" and "REQUEST_METHOD" in os.environ
    return os.environ.get(name.lower(), "" if is_from_request else os.environ.get(name, ""))


def _is_exempt(url: SplitResult) -> bool:
    """The standard library's own check ignores networks in NO_PROXY."""
    host, port = _host_and_port(url)
    listed = _proxy_variable("NO_PROXY").lower().replace(",", " ").split()
    for entry in ("localhost", "127.0.0.0/8", "::1", *listed):
        name = entry.removesuffix(f":{port}").lstrip("*.").strip("[]")
        if entry == "*" or f".{host}".endswith(f".{name}"):
            return True
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False):
                return True
    return False
