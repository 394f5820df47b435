"""The sender's HTTP connection, and the only module of the library that knows httpx."""

import encodings.idna  # noqa: F401  (or the first lookup imports it, outside the guard on fork)
import ipaddress
import urllib.request
from dataclasses import dataclass
from typing import Final

import httpx

_TIMEOUTS: Final = {"timeout": httpx.Timeout(15, connect=3).as_dict()}


class UnreachableError(Exception):
    """No answer came."""


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    retry_after: str


class Connection:
    def __init__(self, url: str, token: str) -> None:
        self._url = httpx.URL(url)
        self._headers = {b"Content-Type": b"application/json"}
        if token:
            self._headers[b"Authorization"] = f"Bearer {token}".encode()
        proxy = _proxy_for(self._url)
        # A bare transport, as httpx.Client would write each request into the agent's log.
        # Loading certificates is slow, and plain HTTP has no use for them.
        uses_tls = self._url.scheme == "https" or proxy is not None
        self._transport = httpx.HTTPTransport(proxy=proxy, verify=uses_tls)

    def post(self, body: bytes) -> Reply:
        request = httpx.Request(
            "POST", self._url, headers=self._headers, content=body, extensions=_TIMEOUTS
        )
        try:
            response = self._transport.handle_request(request)
            answer = response.read()
        except httpx.HTTPError as error:
            # Only the type: the text of a protocol error can quote the token.
            raise UnreachableError(type(error).__name__) from None
        return Reply(response.status_code, answer, response.headers.get("Retry-After", ""))

    def close(self) -> None:
        self._transport.close()


def _proxy_for(url: httpx.URL) -> str | None:
    try:
        is_local = ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        is_local = url.host == "localhost"
    if is_local or urllib.request.proxy_bypass(url.host):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
