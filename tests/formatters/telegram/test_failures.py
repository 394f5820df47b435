import json
from pathlib import Path

import pytest

from calldebug._event import Event
from formatters.telegram.failures import EventContext, screen_lines
from formatters.telegram.renderer import Renderer
from tests.support.tdlib import parse_html

STACKS = Path(__file__).parents[2] / "samples" / "stacks"
LIBRARY = '  File "/app/.venv/lib/python3.12/site-packages/agents/run.py", line 9, in run\n    x\n'
CRASH = (
    f"Traceback (most recent call last):\n{LIBRARY * 9}"
    '  File "/app/report.py", line 41, in add_up\n    return sum(row["total"] for row in rows)\n'
    "KeyError: 'total'\n\nThe above exception was the direct cause of the following exception:\n\n"
    'Traceback (most recent call last):\n  File "/app/main.py", line 7, in main\n    run()\n'
    f"{LIBRARY * 40}agents.exceptions.UserError: Error running tool add_up: 'total'\n"
)
BULK = "a long line of text, wider than any phone can show\n" * 900
STEPS = tuple(f"✅ /{number} <code>db:query → rows: []</code>" for number in range(20, 26))


def shown(kind="tool_call", context=None, **fields):
    event = Event(kind, "error", **{"name": "nightly"} | fields)
    message = Renderer().render(12, event, context or EventContext())
    assert screen_lines(message.html) <= 25
    return parse_html(message.html)[0]


def test_a_failed_run_opens_with_the_real_error_and_the_users_own_frames():
    error = {"type": "UserError", "message": "Error running tool add_up", "traceback": CRASH}
    text = shown("digest", EventContext("/1 · 14 calls", "new", STEPS[:1]), error=error)
    assert text.split("\n") == [
        "❌ nightly: KeyError: 'total'",
        "/1 · 14 calls · new",
        "",
        "at: |",
        "  report.py:41 in add_up",
        '    return sum(row["total"] for row in rows)',
        "  main.py:7 in main",
        "    run()",
        "  + 49 library frames",
        "raised_as: UserError",
        "",
        "Last steps",
        "✅ /20 db:query → rows: []",
    ]


@pytest.mark.parametrize(
    ("error", "headline", "frame"),
    [
        (CRASH, "KeyError: 'total'", "report.py:41"),
        (
            CRASH.replace("KeyError: 'total'", f"KeyError: {BULK}"),
            "KeyError: a long",
            "report.py:41",
        ),
        ((STACKS / "node.txt").read_text(), "TypeError: Cannot read", "agent.js:2 in addUp"),
        ((STACKS / "go.txt").read_text(), "panic: runtime error: index", "main.go:7"),
        (f"Upload failed: 502\n{BULK}", "Upload failed: 502", ""),
    ],
    ids=["python", "long message", "node", "go", "long text"],
)
@pytest.mark.parametrize("kind", ["tool_call", "digest"])
def test_however_much_there_is_it_fits_a_screen_with_its_headline(kind, error, headline, frame):
    bulk = {"input": BULK, "output": [BULK], "extra": {"log": BULK}, "agent": "a" * 99}
    text = shown(kind, EventContext("/1 · 9 calls", "7th time", STEPS), error=error, **bulk)
    assert text.startswith(f"❌ nightly: {headline}") and frame in text


def test_a_failed_call_shows_its_input_and_offers_no_file_if_all_is_there():
    event = Event("tool_call", "error", name="refund", input={"id": 7}, output="Error: too late")
    message = Renderer().render(3, event)
    assert parse_html(message.html)[0] == "❌ refund: Error: too late\n/3\n\ninput\nid: 7"
    assert not message.cut


ESCAPED = "HTTP 404: " + json.dumps({"detail": "нет такого заказа, " * 5})


@pytest.mark.parametrize(
    "fields",
    [
        {"error": ESCAPED},
        {"error": {"type": "HTTPError", "message": ESCAPED}},
        {"error": {"traceback": CRASH.split("KeyError")[0] + f"OSError: {ESCAPED}\n"}},
        {"output": f"Error: {ESCAPED}"},
    ],
)
def test_letters_that_json_escaped_are_read_in_the_headline_and_marked(fields):
    text = shown(**fields)
    assert "нет такого" in text.split("\n")[0]
    assert "\\u" not in text and "escapes decoded" in text
