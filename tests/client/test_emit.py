import collections
import dataclasses
import datetime
import decimal
import enum
import io
import subprocess
import sys
from collections.abc import Iterable

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calldebug
from calldebug._event import MAX_BODY_BYTES, MAX_NESTING
from calldebug._sending.own_bot import OWN_BOT
from calldebug._sending.snapshot import Snapshot, snapshot
from tests.support.recorder import Recorder

pytestmark = pytest.mark.usefixtures("fresh_client")


def test_the_public_names_are_exactly_these():
    names = ["Stopped", "call", "configure", "emit", "flush", "instrument", "run", "tool", "watch"]
    assert calldebug.__all__ == dir(calldebug) == names
    assert all(callable(getattr(calldebug, name)) for name in names)
    assert not hasattr(calldebug, "Event")


def test_importing_loads_nothing_and_being_off_starts_nothing():
    program = """
import sys
before = set(sys.modules)
import calldebug
assert set(sys.modules) - before == {"calldebug"}
calldebug.instrument()
with calldebug.run("Triage"):
    calldebug.emit("note")
assert calldebug.flush()
assert len(sys._current_frames()) == 1 and not {"ssl", "http.client"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_an_event_arrives_with_its_fields_an_id_and_a_time(bot):
    calldebug.emit("note", name="payload", input={"день": 1}, output=None, shard=3)
    [event] = bot.flushed()
    assert (event.name, event.input, event.output) == ("payload", {"день": 1}, None)
    assert event.extra == {"shard": 3}
    assert event.event_id
    assert b'"time":' in bot.requests[0].body


def test_settings_come_from_the_environment_unless_given(monkeypatch):
    with Recorder(token="s3cret") as bot:
        monkeypatch.setenv("CALL_URL", f" 127.0.0.1:{bot.port}/v1/events/ ")
        monkeypatch.setenv("CALL_WEBHOOK_TOKEN", "s3cret\n")
        monkeypatch.setenv("CALL_PROJECT", "shop")
        calldebug.emit("note")
        calldebug.configure(project="lab")
        calldebug.emit("note")
        assert [event.project for event in bot.flushed()] == ["shop", "lab"]


@pytest.mark.parametrize(("value", "url"), [("1", OWN_BOT), ("0", None), ("Off", None), ("", None)])
def test_call_debug_means_the_users_own_bot(monkeypatch, fresh_client, value, url):
    monkeypatch.setenv("CALL_DEBUG", value)
    calldebug.configure()
    assert getattr(fresh_client.worker, "url", None) == url


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://127.0.0.1:port", "http://[", "http://"])
def test_a_bad_url_is_one_warning_and_no_exception(url, capsys):
    calldebug.configure(url=url)
    calldebug.emit("note")
    assert capsys.readouterr().err.count("CALL_URL must be") == 1


def test_a_proxy_is_not_used_for_loopback(monkeypatch):
    with Recorder() as proxy, Recorder() as bot, bot.connected():
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        calldebug.emit("note")
        assert len(bot.flushed()) == 1
        assert not proxy.requests


def test_the_agents_log_stays_clean(bot, caplog):
    caplog.set_level("INFO")
    calldebug.emit("note")
    bot.flushed()
    assert not caplog.records


def test_later_changes_to_a_payload_are_not_reported(bot):
    payload = {"rows": [{"n": 1}]}
    calldebug.emit("note", input=payload)
    payload["rows"][0]["n"] = 2
    assert bot.flushed()[0].input == {"rows": [{"n": 1}]}


def test_generators_and_files_are_never_consumed(bot):
    class Page(pydantic.BaseModel):
        rows: Iterable[int]

    rows, file, page = (n for n in range(3)), io.StringIO("text"), Page(rows=iter([1, 2]))
    calldebug.emit("note", input=[rows, file, page])
    assert "generator" in bot.flushed()[0].input[0]
    assert (list(rows), file.read(), list(page.rows)) == ([0, 1, 2], "text", [1, 2])


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Login:
    user: str
    password: str = dataclasses.field(repr=False)


class Order(pydantic.BaseModel):
    day: datetime.date
    note: str | None = None


class Broken:
    def __repr__(self):
        raise RuntimeError


def cycle():
    loop = {"n": 1}
    loop["self"] = loop
    return loop


ODD_VALUES = {
    "model": (Order(day="2026-03-01"), {"day": "2026-03-01", "note": None}),
    "dataclass": (Login("ann", "hidden"), {"user": "ann"}),
    "named tuple": (collections.namedtuple("Point", "x y")(1, 2), {"x": 1, "y": 2}),
    "set": ({1}, [1]),
    "enum": (Colour.RED, "red"),
    "decimal": (decimal.Decimal("1.10"), "1.10"),
    "text bytes": ("день".encode(), "день"),
    "binary": (b"\xff\x00", "/wA="),
    "clashing keys": ({1: "a", "1": "b"}, {"1": "a", "1'": "b"}),
    "half a surrogate pair": ("a\ud83d\x00", "a\ud83d\x00"),
    "infinity": (float("inf"), float("inf")),
    "big integer": (2**70, 2**70),
    "unprintable integer": (1 << 20_000, hex(1 << 20_000)),
    "cycle": (cycle(), {"n": 1, "self": "<cycle>"}),
    "broken repr": (Broken(), "<unreadable Broken: RuntimeError>"),
}


@pytest.mark.parametrize("case", ODD_VALUES)
def test_any_value_arrives(bot, case):
    value, expected = ODD_VALUES[case]
    calldebug.emit("note", input=value)
    assert bot.flushed()[0].input == expected


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=15,
    )
)
def test_json_is_copied_exactly_by_the_quick_walk_and_the_careful_one(value):
    assert snapshot({"input": value})[0]["input"] == Snapshot().copy(value) == value


def test_deep_nesting_is_cut_within_the_webhooks_limit(bot):
    value = []
    for _ in range(5000):
        value = [value]
    calldebug.emit("note", input=value)
    assert "nested too deep" in str(bot.flushed()[0].input)
    assert bot.requests[0].body.count(b"[") < MAX_NESTING


def test_ten_megabytes_arrive_whole(bot):
    calldebug.emit("note", input="x" * 10_000_000)
    assert bot.flushed()[0].input == "x" * 10_000_000


@pytest.mark.parametrize("filler", ["x", "\x01", "😀"])
@pytest.mark.slow
def test_an_oversized_payload_is_trimmed_and_its_small_siblings_survive(bot, filler):
    text = "head" + filler * MAX_BODY_BYTES + "tail"
    calldebug.emit("mcp_call", output={"content": [{"text": text}], "isError": True}, name="read")
    [event] = bot.flushed()
    kept = event.output["content"][0]["text"]
    assert (kept[:4], kept[-4:], event.status, event.name) == ("head", "tail", "error", "read")
    assert "characters trimmed by the client" in kept


def test_a_trim_counts_what_is_missing():
    *kept, mark = Snapshot(room=100).copy(list(range(1000)))
    assert mark == f"... {1000 - len(kept)} items trimmed by the client ..."
    head, mark, tail = Snapshot(room=1000).copy("x" * 5000).split("\n")
    assert mark == f"... {5000 - len(head + tail)} characters trimmed by the client ..."
