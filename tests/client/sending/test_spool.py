import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calldebug._sending import spool
from calldebug._sending.spool import Spool

ADDRESS = "http://127.0.0.1:1"  # only a name here: nothing connects
FOLDER = Path("state/calldebug/spool")


class Rig:
    def __init__(self, address=ADDRESS):
        self.said, self.posted = [], []
        self.spool = Spool(address, self.said.append)

    def keep(self, *bodies, route="/v1/events"):
        for body in bodies:
            self.spool.keep(route, body)
        return self

    def drain(self, answer=lambda body: 202, seconds=20):
        def post(route, body):
            self.posted.append((route, body))
            return answer(body)

        return self.spool.drain(post, seconds)

    @property
    def bodies(self):
        return [body for _, body in self.posted]


def kept():
    return sorted(FOLDER.glob("*.request"))


def test_requests_go_once_in_order_to_their_own_routes_marked_late():
    rig = Rig().keep(b"a").keep(b"b\nc", route="/v1/hooks/codex?project=x")
    assert {path.stat().st_mode & 0o777 for path in [FOLDER, *kept()]} == {0o700, 0o600}
    assert rig.drain() and rig.drain()
    assert rig.posted == [
        ("/v1/events?late=1", b"a"),
        ("/v1/hooks/codex?project=x&late=1", b"b\nc"),
    ]


@pytest.mark.parametrize(
    ("address", "bodies"), [("http://LocalHost:1", [b"a"]), ("http://127.0.0.1:2", [])]
)
def test_a_request_goes_only_to_its_own_address(address, bodies):
    Rig().keep(b"a")
    other = Rig(address)
    assert other.drain() and other.bodies == bodies


@pytest.mark.parametrize(
    ("status", "is_clear", "tried", "left", "lines"),
    [
        (204, True, 4, 0, 0),
        (422, True, 4, 0, 4),
        (503, False, 1, 4, 0),
        (429, False, 1, 4, 0),
        (401, False, 1, 4, 0),
        (0, False, 1, 4, 0),
        (200, True, 3, 4, 0),
    ],
)
def test_a_request_stays_unless_a_bot_has_judged_it(status, is_clear, tried, left, lines):
    rig = Rig().keep(b"a", b"b", b"c", b"d")
    assert rig.drain(lambda body: status) == is_clear
    assert (len(rig.posted), len(kept()), len(rig.said)) == (tried, left, lines)


def test_a_request_that_crashes_the_bot_does_not_hold_up_the_next():
    assert Rig().keep(b"poison", b"b").drain(lambda body: 500 if body == b"poison" else 202)
    assert len(kept()) == 1


def test_a_smaller_body_limit_loses_nothing():
    rig = Rig().keep(b"a\nb\nc")
    assert rig.drain(lambda body: 413 if len(body) > 1 else 202)
    assert ([body for body in rig.bodies if len(body) == 1], rig.said) == ([b"a", b"b", b"c"], [])


def test_draining_stops_at_its_time_and_yields_to_another_process():
    rig, rival = Rig().keep(b"a"), Rig()
    assert not rig.drain(seconds=-1)
    assert rig.drain(lambda body: 500 if rival.drain() else 202)
    assert (rig.bodies, rival.bodies, kept()) == ([b"a"], [], [])


def test_a_full_spool_drops_the_oldest_and_tells_the_chat_how_many(monkeypatch):
    monkeypatch.setattr(spool, "MAX_BYTES", 10 * 4096)
    rig = Rig().keep(*(b"%d" % number for number in range(30)))
    assert len(list(FOLDER.iterdir())) <= 10
    rig.drain()
    [note] = [json.loads(body) for body in rig.bodies if not body.isdigit()]
    numbers = [int(body) for body in rig.bodies if body.isdigit()]
    assert numbers == list(range(30 - len(numbers), 30))
    assert f": {30 - len(numbers)} in all" in note["input"]


@pytest.mark.parametrize(("days", "is_kept"), [(6.9, True), (7.1, False)])
def test_a_request_is_kept_for_a_week(monkeypatch, days, is_kept):
    rig, later = Rig().keep(b"a"), time.time_ns() + int(days * 86400e9)
    monkeypatch.setattr(spool.time, "time_ns", lambda: later)
    rig.drain()
    [body] = rig.bodies
    assert body == b"a" if is_kept else b": 1 in all" in body


@settings(max_examples=40)
@given(start=st.integers(0, 30), length=st.integers(1, 40), junk=st.binary(max_size=4))
def test_a_damaged_file_costs_one_line_and_only_itself(start, length, junk):
    rig = Rig().keep(b'{"kind":"note"}', b"next")
    whole = kept()[0].read_bytes()
    damaged = whole[:start] + junk + whole[start + length :]
    kept()[0].write_bytes(damaged)
    assert rig.drain() and not kept()
    assert (rig.bodies[-1], len(rig.said), len(rig.bodies)) == (
        (b"next", 0, 2) if damaged == whole else (b"next", 1, 1)
    )


@pytest.mark.skipif(os.name == "nt", reason="needs modes, links and named pipes")
@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.chmod(0o666),
        lambda path: path.symlink_to(path.rename("elsewhere").absolute()),
        lambda path: path.unlink() or os.mkfifo(path),
        lambda path: path.unlink() or path.mkdir(),
    ],
    ids=["writable", "link", "pipe", "folder"],
)
def test_only_a_private_plain_file_is_sent(spoil):
    rig = Rig().keep(b"a", b"b")
    spoil(kept()[0])
    assert rig.drain()
    assert (rig.bodies, len(rig.said)) == ([b"b"], 1)


def test_nothing_is_kept_in_a_folder_that_others_can_write_to():
    rig = Rig().keep(b"a")
    FOLDER.chmod(0o777)
    with pytest.raises(OSError, match="another user"):
        rig.keep(b"b")


@pytest.mark.slow
def test_many_processes_write_and_drain_at_once_and_each_request_goes_once_in_order():
    program = f"""
import os, sys
from calldebug._sending.spool import Spool
spool, log = Spool({ADDRESS!r}, print), os.open("posted", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
for number in range(100):
    spool.keep("/v1/events", f"{{sys.argv[1]}} {{number}}\\n".encode())
    spool.drain(lambda route, body: os.write(log, body) and 202, 20)
"""
    writers = [subprocess.Popen([sys.executable, "-c", program, name]) for name in "abcd"]
    assert [writer.wait(60) for writer in writers] == [0] * 4
    rest = Rig()
    rest.drain()
    lines = (Path("posted").read_bytes() + b"".join(rest.bodies)).decode().splitlines()
    for name in "abcd":
        assert [int(line[2:]) for line in lines if line[0] == name] == list(range(100))
