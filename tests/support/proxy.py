"""An HTTP CONNECT and SOCKS5 proxy on loopback, which leads to one loopback server only.

with Proxy(telegram.url) as proxy:      # `async with` works too
    ...                                 # use proxy.http_url or proxy.socks_url
    assert proxy.connections
"""

import contextlib
import ipaddress
import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target):
        """`target` is a URL or `(host, port)`. A request for any other address is refused."""
        if isinstance(target, str):
            target = urlsplit(target).hostname, urlsplit(target).port
        if not ipaddress.ip_address(target[0]).is_loopback:
            raise ValueError(f"{target[0]} is not a loopback address")
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.target = tuple(target)
        self.connections = 0
        self.refused = 0
        self.counting = threading.Lock()
        self.closing = threading.Event()
        self.port = self.server_address[1]
        self.http_url = f"http://127.0.0.1:{self.port}"
        self.socks_url = f"socks5://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.closing.set()
        self.shutdown()
        self.server_close()

    async def __aenter__(self):
        return self.__enter__()

    async def __aexit__(self, *exc_info):
        self.__exit__()


class _Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError, ValueError):
            is_socks = self.request.recv(1, socket.MSG_PEEK) == b"\x05"
            wanted, granted, denied = self._greet_socks() if is_socks else self._greet_http()
            allowed = wanted == self.server.target
            with self.server.counting:
                self.server.connections += allowed
                self.server.refused += not allowed
            if not allowed:
                self.request.sendall(denied)
                return
            with socket.create_connection(self.server.target) as upstream:
                self.request.sendall(granted)
                self._relay(upstream)

    def _read(self, size):
        data = self.request.recv(size, socket.MSG_WAITALL)
        if len(data) < size:
            raise ConnectionError("the client left during the greeting")
        return data

    def _greet_http(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += self._read(1)
        verb, address, _ = head.decode("latin-1").split(" ", 2)
        host, _, port = address.rpartition(":")
        wanted = (host, int(port)) if verb == "CONNECT" else None
        return wanted, b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 403 Forbidden\r\n\r\n"

    def _greet_socks(self):
        self._read(self._read(2)[1])
        self.request.sendall(b"\x05\x00")  # no authentication
        address_type = self._read(4)[3]
        if address_type == 3:
            host = self._read(self._read(1)[0]).decode()
        else:
            host = str(ipaddress.ip_address(self._read(4 if address_type == 1 else 16)))
        wanted = host, int.from_bytes(self._read(2))
        bound_to = b"\x00\x01" + bytes(6)
        return wanted, b"\x05\x00" + bound_to, b"\x05\x02" + bound_to

    def _relay(self, upstream):
        other_end = {self.request: upstream, upstream: self.request}
        while not self.server.closing.is_set():
            for source in select.select(list(other_end), [], [], 0.1)[0]:
                if not (data := source.recv(65536)):
                    return
                other_end[source].sendall(data)
