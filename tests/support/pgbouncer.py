"""A real PgBouncer in session mode, in front of a test's database."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from sqlalchemy import make_url

from tests.support.bot_process import wait_for
from tests.support.running_bot import free_port

_SETTINGS = """
[databases]
* = host={server.host} port={server.port} user={server.username} {password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = session
"""


@contextlib.contextmanager
def pgbouncer(url):
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        pytest.skip("pgbouncer is not installed")
    server, port = make_url(url), free_port()
    password = f"password={server.password}" if server.password else ""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "pgbouncer.ini")
        file.write_text(_SETTINGS.format(server=server, port=port, password=password))
        user = ["--user=nobody"] if os.geteuid() == 0 else []  # it won't run as root
        with subprocess.Popen([program, "--quiet", *user, file]) as process:
            try:
                wait_for(lambda: _listens(port))
                yield server.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
