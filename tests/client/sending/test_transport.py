import select
import socket
import threading
from base64 import b64encode
from urllib.parse import urlsplit

import pytest

from calldebug._sending import transport
from calldebug._sending.transport import Transport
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
    monkeypatch.setattr(transport, "_getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest))
    with Recorder() as bot:
        yield f"http://bot.test:{bot.port}"


def post(url):
    return Transport(url, "").post("/v1/events", b"[]")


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
    _, proxy = transport._proxy_for(urlsplit(url))
    assert proxy == (None if is_direct else urlsplit("http://proxy.test:3128"))


def test_a_dead_proxy_is_named_without_its_password_and_no_proxy_passes_it(monkeypatch, named_bot):
    with Recorder("down") as dead:
        monkeypatch.setenv("HTTP_PROXY", f"http://me:hunter2@127.0.0.1:{dead.port}")
        reply = post(named_bot)
        assert "proxy in HTTP_PROXY" in reply.error and "NO_PROXY" in reply.hint
        assert "hunter2" not in str(reply)
        monkeypatch.setenv("NO_PROXY", urlsplit(named_bot).netloc)
        assert post(named_bot).status == 202


def test_a_proxy_gets_the_whole_url_and_its_password(monkeypatch):
    with Recorder() as proxy:
        monkeypatch.setenv("http_proxy", f"http://me:a%40b@127.0.0.1:{proxy.port}")
        post("http://bot.test:8787")
    [request] = proxy.requests
    assert request.path == "http://bot.test:8787/v1/events"
    assert request.headers["proxy-authorization"] == f"Basic {b64encode(b'me:a@b').decode()}"


@pytest.mark.parametrize("scheme", ["socks5", "https"])
def test_a_proxy_that_cannot_be_used_is_named_with_a_hint(monkeypatch, named_bot, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{urlsplit(named_bot).netloc}")
    reply = post(named_bot)
    assert (reply.status, "proxy in ALL_PROXY" in reply.error) == (0, True)
    assert "http://" in reply.hint


@pytest.fixture
def tls_bot():
    """Its certificate is for bot.test, and is in cert.pem."""
    with Recorder("down") as bot:
        bot.use_tls("bot.test")
        bot.set_mode("up")
        transport._tls_context.cache_clear()
        yield bot
    transport._tls_context.cache_clear()


@pytest.mark.usefixtures("named_bot")
def test_https_needs_a_trusted_certificate_for_the_right_name(monkeypatch, tls_bot):
    assert "SSL_CERT_FILE" in post(f"https://bot.test:{tls_bot.port}").hint
    transport._tls_context.cache_clear()
    monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
    assert "mismatch" in post(f"https://other.test:{tls_bot.port}").error
    assert post(f"https://bot.test:{tls_bot.port}").status == 202


def test_https_goes_through_a_proxys_tunnel(monkeypatch, tls_bot):
    asked = []

    def tunnel(listener):
        with (
            listener.accept()[0] as near,
            socket.create_connection(("127.0.0.1", tls_bot.port)) as far,
        ):
            asked.append(near.recv(4096))
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (ready := select.select([near, far], [], [], 20)[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=tunnel, args=(listener,), daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
        assert post("https://bot.test").status == 202
    assert asked[0].startswith(b"CONNECT bot.test:443 ")
