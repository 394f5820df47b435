import socket
import sys
import urllib.request
from contextlib import closing

import httpx
import pytest

from calldebug._sending import transport
from calldebug._sending.transport import Connection, UnreachableError
from tests.support.recorder import Recorder


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def named_bot(monkeypatch):
    """Its URL has a name that isn't loopback's, though it leads there."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest))
    with Recorder() as bot:
        yield f"http://bot.test:{bot.port}/v1/events"


def post(url):
    with closing(Connection(url, "")) as connection:
        return connection.post(b"[]").status


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_direct"),
    [
        ("http://bot.test:8787", "", False),
        ("http://bot.test:8787", "other, bot.test:8787", True),
        ("http://bot.test:8787", "bot.test:80,ot.test,", False),
        ("http://bot.test", "BOT.test:80", True),
        ("http://a.bot.test", "*.bot.test", True),
        ("http://bot.test", "*", True),
        ("http://10.1.2.3", "10.0.0.0/8", True),
        ("http://11.1.2.3", "10.0.0.0/8", False),
        ("http://[fd00::1]:8787", "[fd00::1]:8787", True),
        ("http://localhost:8787", "", True),
        ("http://[::1]:8787", "", True),
        ("https://bot.test", "", True),
    ],
)
def test_which_addresses_go_through_the_proxy(monkeypatch, url, no_proxy, is_direct):
    monkeypatch.setenv("HTTP_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    _, proxy = transport._proxy_for(httpx.URL(url))
    assert proxy == (None if is_direct else "http://proxy.test:3128")


def test_a_dead_proxy_is_named_without_its_password_and_no_proxy_passes_it(monkeypatch, named_bot):
    with Recorder("down") as dead:
        monkeypatch.setenv("HTTP_PROXY", f"http://me:hunter2@127.0.0.1:{dead.port}")
        with pytest.raises(UnreachableError, match="proxy in HTTP_PROXY") as caught:
            post(named_bot)
        assert "NO_PROXY" in caught.value.cure and "hunter2" not in str(caught.value)
        monkeypatch.setenv("NO_PROXY", httpx.URL(named_bot).netloc.decode())
        assert post(named_bot) == 202


@pytest.mark.parametrize(("scheme", "cure"), [("socks5", "httpx[socks]"), ("ftp", "http://")])
def test_a_proxy_that_cannot_be_used_is_named_with_its_cure(monkeypatch, named_bot, scheme, cure):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{httpx.URL(named_bot).netloc.decode()}")
    with pytest.raises(UnreachableError, match="proxy in ALL_PROXY") as caught:
        post(named_bot)
    assert cure in caught.value.cure


def test_the_systems_proxy_settings_are_never_asked_for(monkeypatch, named_bot):
    for unsafe_after_a_fork in ("getproxies", "proxy_bypass"):
        monkeypatch.delattr(urllib.request, unsafe_after_a_fork)
    assert post(named_bot) == 202
