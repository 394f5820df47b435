import io
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calldebug._cli import main
from calldebug._commands import send
from calldebug._json_splitter import Value
from tests.support.recorder import Recorder

EVENTS = [{"kind": "note", "input": "день 🦊\u2028]},\n"}, {"kind": "digest", "output": None}]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)
NOTE = '{"kind": "note"}\n'


@pytest.fixture
def bot():
    with Recorder() as recorder:
        yield recorder


def run_send(bot, content, *flags):
    Path("events.json").write_bytes(content if isinstance(content, bytes) else content.encode())
    return main(["send", "events.json", "--url", bot.url, *flags])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\r\n" + LINES.replace("\n", "\r\n\r\n"),
        json.dumps(EVENTS),
        json.dumps(EVENTS, indent=2, ensure_ascii=False),
        "".join(json.dumps(event, indent=2) for event in EVENTS),
    ],
    ids=["lines", "crlf", "array", "pretty array", "pretty objects"],
)
def test_every_ordinary_form_of_a_file_gives_the_same_events(bot, text, encoding, capsys):
    assert run_send(bot, text.encode(encoding)) == 0
    assert [event.kind for event in bot.events] == ["note", "digest"]
    assert (bot.events[0].input, bot.events[1].output) == (EVENTS[0]["input"], None)
    assert capsys.readouterr().out == "2 accepted, 0 duplicate, 0 rejected\n"


@given(
    chunk=st.integers(4, 40),
    indent=st.sampled_from([None, 1]),
    values=st.lists(st.text(max_size=8) | st.floats(allow_nan=False) | st.none(), max_size=5),
)
def test_events_do_not_depend_on_where_the_reads_end(chunk, indent, values):
    events = [{"input": value} for value in values]
    text = json.dumps(events, indent=indent, ensure_ascii=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(send, "_CHUNK_BYTES", chunk)
        found = list(send.read_values(io.BufferedReader(io.BytesIO(text.encode("utf-16"))), print))
    assert [json.loads(item.text) for item in found] == events


def test_numbers_arrive_as_they_were_written(bot):
    run_send(bot, '{"kind": "note", "input": 0.10000000000000000000001}')
    assert b"0.10000000000000000000001" in bot.requests[0].body


def test_flags_reach_the_route_and_only_when_given(bot):
    bot.token = "t0ken"
    assert run_send(bot, NOTE, "--token", "t0ken") == 0
    assert run_send(bot, NOTE, "--token", "t0ken", "--store-only", "--project", "a&b") == 0
    paths = [request.path for request in bot.requests]
    assert paths == ["/v1/events", "/v1/events?deliver=0&project=a%26b"]


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        (b'{"kind": "nope"}', "kind is"),
        (b'{"kind": "note", "input": "cut', "not JSON"),
        (b'{"kind": "note"', "not JSON"),
        (b"Traceback \x1b[31m", "not JSON"),
        (b"42", "not an event"),
        (b'{"kind": "note", "input": "caf\xe9"}', "not UTF-8"),
        (b'{"input": ' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(7),
)
def test_a_bad_line_is_named_and_the_rest_still_arrives(bot, bad, why, capsys):
    assert run_send(bot, NOTE.encode() + b"\n" + bad + b"\n" + NOTE.encode()) == 1
    said = capsys.readouterr()
    assert f"events.json, line 3: {why}" in said.err
    assert said.out == "2 accepted, 0 duplicate, 1 rejected\n"


def test_broken_utf_16_stops_the_command_with_the_cause(bot, capsys):
    assert run_send(bot, NOTE.encode("utf-16") + b"\x00\xdcx\x00") == 1
    assert "stopped at line 1, as what follows is not utf-16" in capsys.readouterr().err


def test_a_rejection_in_a_pretty_array_names_the_line_where_the_event_starts(bot, capsys):
    assert run_send(bot, json.dumps([{"kind": "note"}, {"name": "x"}], indent=2)) == 1
    assert "line 5: kind is missing" in capsys.readouterr().err


def test_an_array_that_is_cut_short_fails(bot, capsys):
    assert run_send(bot, '[{"kind": "note"},\n{"kind": "note"}') == 1
    assert "the rest of this array was not read" in capsys.readouterr().err


def test_an_event_over_the_limit_is_rejected_alone(bot, capsys):
    huge = json.dumps({"kind": "note", "input": "x" * 17 * 1024 * 1024})
    assert run_send(bot, f"{NOTE}{huge}\n{NOTE}") == 1
    assert "line 2: the event is over 16 MiB" in capsys.readouterr().err
    assert len(bot.events) == 2


def test_a_long_file_goes_in_order_in_batches_within_the_limits(bot):
    assert run_send(bot, json.dumps([{"kind": "note", "input": n} for n in range(2500)])) == 0
    assert [event.input for event in bot.events] == list(range(2500))
    assert len(bot.requests) == 3


def test_a_smaller_body_limit_on_the_way_loses_nothing(bot):
    bot.max_body = 300
    assert run_send(bot, NOTE * 20) == 0
    assert len(bot.events) == 20


def test_a_big_array_is_not_held_in_memory():
    path = Path("big.json")
    path.write_text(json.dumps([{"input": "x" * 10_000}] * 2000))
    tracemalloc.start()
    with path.open("rb") as stream:
        count = sum(isinstance(item, Value) for item in send.read_values(stream, print))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000
    assert peak < path.stat().st_size / 5


def test_a_busy_bot_is_tried_again_with_the_same_ids(bot):
    bot.refusals = [(503, {"Retry-After": "0"})] * 2
    assert run_send(bot, NOTE + '{"kind": "note", "event_id": "mine"}') == 0
    assert len(bot.requests) == 3
    assert len({request.body for request in bot.requests}) == 1
    assert bot.events[0].event_id
    assert bot.events[1].event_id == "mine"


def test_a_bot_that_stays_busy_fails_the_command(bot, capsys, monkeypatch):
    monkeypatch.setattr(send, "RETRY_PAUSES", (0.01, 0.02))
    bot.refusals = [(503, {"Retry-After": "0"})] * (len(send.RETRY_PAUSES) + 1)
    assert run_send(bot, NOTE) == 1
    assert "Stopped at line 1 of events.json, with 0 stored" in capsys.readouterr().err


def test_an_answer_that_does_not_count_the_events_is_no_success(bot):
    bot.refusals = [(202, {})]
    assert run_send(bot, NOTE) == 1


def test_a_missing_bot_token_or_file_is_one_line_with_the_hint(bot, capsys):
    bot.token = "t0ken"
    assert run_send(bot, NOTE) == 1
    assert main(["send", "absent.json", "--url", bot.url]) == 1
    assert main(["send", "events.json", "--url", bot.url.replace("http", "ftp")]) == 1
    bot.set_mode("down")
    assert run_send(bot, NOTE) == 1
    token, file, url, down = capsys.readouterr().err.splitlines()
    assert "pass --token" in token
    assert "can't read absent.json" in file
    assert "not a URL" in url
    assert "Start `calldebug-bot serve`" in down


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows can't tell that a pipe is idle")
def test_events_from_a_slow_pipe_go_out_before_it_closes(bot):
    command = [sys.executable, "-m", "calldebug", "send", "--url", bot.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(NOTE.encode())
        process.stdin.flush()
        bot.wait_for(1)
        assert process.communicate(NOTE.encode())[0].startswith(b"2 accepted")
    assert process.returncode == 0
