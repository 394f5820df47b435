"""Messages and events in a terminal."""

import io
import re

import pytest

from bot.terminal import draw, dump_event
from calldebug._event import parse_event
from formatters.telegram.renderer import Renderer

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
HOSTILE = "\x1b]0;title\x1b[2J\x1bc\x9b31m\r\x08[red]:smile:\ud83d"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def colour_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


def event(kind="mcp_call", **fields):
    return parse_event({"kind": kind, **fields}, now=0)


def drawn(html, stream):
    draw(html, stream)
    return stream.getvalue()


def dumped(event, stream=None):
    stream = stream or io.StringIO()
    dump_event(12, event, stream)
    return stream.getvalue()


def test_a_message_is_plain_in_a_pipe_and_coloured_on_a_terminal_with_no_line_wrapped():
    line = "word " * 60 + "<end>"
    html = Renderer().render(12, event(name="f", input={"n": 1, "text": line})).html
    plain, coloured = drawn(html, io.StringIO()), drawn(html, Terminal())
    assert plain == f"🛠️ f /12\n\nn: 1\ntext: |-\n  {line}\n\n"
    assert COLOUR.sub("", coloured) == plain
    assert re.search(r"\x1b\[[\d;]+mtext", coloured)


def test_links_show_their_address_and_quotes_their_bar():
    html = '<a href="https://a.io/">doc</a>\n<blockquote>a\nb</blockquote>'
    assert drawn(html, io.StringIO()) == "doc (https://a.io/)\n│ a\n│ b\n\n"


@pytest.mark.parametrize("kind", ["mcp_call", "note", "digest"])
def test_no_escape_sequence_from_an_agent_reaches_the_terminal(kind):
    hostile = event(kind, name=HOSTILE, agent=HOSTILE, input={HOSTILE: 1}, output=HOSTILE)
    for output in (
        drawn(Renderer().render(1, hostile).html, Terminal()),
        dumped(hostile, Terminal()),
    ):
        text = COLOUR.sub("", output)
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud83d]", text)
        assert "[red]:smile:" in text


def test_a_stream_that_cannot_hold_emoji_still_gets_the_message():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    draw("✅ done", stream)
    assert stream.buffer.getvalue() == b"? done\n\n"


def test_a_call_is_dumped_under_the_hook_titles():
    call = {"server": "fs", "name": "read_text_file"}
    assert dumped(event(**call, agent="Triage", input={"path": "/a"})) == (
        "[MCP Hook][fs] Tool read_text_file called (#12, from Triage)\n"
        "[MCP Hook] Arguments (YAML):\npath: /a\n"
    )
    assert dumped(event(**call, output='{"a": 1}', duration_ms=5)) == (
        "[MCP Hook][fs] Tool read_text_file ended (#12, 5ms)\n"
        "[MCP Hook][fs] Tool read_text_file returned:\na: 1\n(JSON text unpacked)\n"
    )


def test_a_note_is_dumped_uncut():
    rows = "".join(f"- {number}\n" for number in range(3000))
    note = event("note", name="envelope", input=list(range(3000)))
    assert dumped(note) == "[bot][PAYLOAD] envelope (#12)\n" + rows


def test_an_error_and_extra_fields_are_dumped():
    assert dumped(event("digest", error="boom", attempt=2)) == (
        "[bot][DIGEST] error (#12)\n[bot][DIGEST] Error:\nboom\n[bot][DIGEST] Extra:\nattempt: 2\n"
    )
