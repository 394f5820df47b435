"""The sender's HTTP connection, and the only module of the library that knows httpx."""

import contextlib
import encodings.idna  # noqa: F401  (or the first lookup imports it, outside the guard on fork)
import ipaddress
import urllib.request
from dataclasses import dataclass
from typing import Final

import httpx

_CONNECT_SECONDS: Final = 3
_START_IT: Final = "Start `calldebug-bot serve`, or correct CALL_URL"


class UnreachableError(ConnectionError):
    """No answer came."""

    def __init__(self, cause: str, cure: str = _START_IT) -> None:
        super().__init__(cause)
        self.cure = cure


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    retry_after: str

    @property
    def is_busy(self) -> bool:
        """Whether the same request may well succeed later."""
        return self.status in (408, 429) or self.status > 500


class Connection:
    def __init__(self, url: str, token: str) -> None:
        self._url = url
        self._headers = {b"Content-Type": b"application/json"}
        if token:
            self._headers[b"Authorization"] = f"Bearer {token}".encode()
        self._variable, self._proxy = _proxy_for(httpx.URL(url))
        self._transport: httpx.HTTPTransport | None = None
        with contextlib.suppress(ImportError, ValueError, httpx.InvalidURL):  # `post` explains
            # A bare transport, as httpx.Client would write each request into the agent's log.
            # Loading certificates is slow, and plain HTTP has no use for them.
            uses_tls = url.lower().startswith("https:") or self._proxy is not None
            self._transport = httpx.HTTPTransport(proxy=self._proxy, verify=uses_tls)

    def post(self, body: bytes, route: str = "", seconds: float = 15) -> Reply:
        if self._transport is None:
            is_socks = (self._proxy or "").startswith("socks5")
            cure = "Install httpx[socks]" if is_socks else "Use an http:// or socks5:// URL"
            raise self._unreachable("no way", cure)
        timeout = httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)).as_dict()
        request = httpx.Request(
            "POST",
            self._url + route,
            headers=self._headers,
            content=body,
            extensions={"timeout": timeout},
        )
        try:
            response = self._transport.handle_request(request)
            answer = response.read()
        except httpx.HTTPError as error:
            # Only the type: the text of a protocol error can quote the token.
            raise self._unreachable(type(error).__name__, "Check that proxy") from None
        return Reply(response.status_code, answer, response.headers.get("Retry-After", ""))

    def close(self) -> None:
        if self._transport is not None:
            self._transport.close()

    def _unreachable(self, cause: str, proxy_cure: str) -> UnreachableError:
        if self._proxy is None:
            return UnreachableError(cause)
        return UnreachableError(
            f"{cause} through the proxy in {self._variable}",
            f"{proxy_cure}, or add the bot's host to NO_PROXY",
        )


def _proxy_for(url: httpx.URL) -> tuple[str, str | None]:
    """The variable that applies, and its proxy.

    Only variables count: asking macOS for its own settings can crash a forked process.
    """
    proxies = urllib.request.getproxies_environment()
    scheme = url.scheme if url.scheme in proxies else "all"
    if scheme not in proxies or _is_exempt(url, proxies.get("no", "")):
        return "", None
    proxy = proxies[scheme]
    return f"{scheme.upper()}_PROXY", proxy if "://" in proxy else f"http://{proxy}"


def _is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    port = url.port or (443 if url.scheme == "https" else 80)
    for entry in ("localhost", "127.0.0.0/8", "::1", *no_proxy.lower().replace(",", " ").split()):
        name = entry.removesuffix(f":{port}").lstrip("*.").strip("[]")
        if entry == "*" or f".{url.host}".endswith(f".{name}"):
            return True
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(url.host) in ipaddress.ip_network(name, strict=False):
                return True
    return False
