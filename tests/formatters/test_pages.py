"""The examples of the formatting and payloads pages, run as they are written."""

import json
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from calldebug._event import Event
from formatters.export.documents import call_document, calls_document
from formatters.telegram.renderer import Renderer
from tests.support.tdlib import parse_html

DOCS = Path(__file__).parents[2] / "docs"
FORMATTING, PAYLOADS = (
    (DOCS / "reference" / name).read_text(encoding="utf-8")
    for name in ("formatting.md", "payloads.md")
)
ITEMS = [{"name": name, "price": price} for name, price in [("a", 5), ("b", 20), ("c", 7)]]
CALL = Event("tool_call", "error", output={"items": ITEMS, "total": 3, "odd key": 1})


def blocks(page, language=""):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    return [text for name, text in fenced if name == language]


def formatted(value, *arguments):
    return CliRunner().invoke(app, ["format", *arguments], input=json.dumps(value))


def test_the_shown_message_is_what_the_renderer_writes():
    text = "# Demo\n\nA scratch project.\n"
    result = {"content": [{"type": "text", "text": text}], "structuredContent": {"content": text}}
    call = Event("mcp_call", server="fs", name="read_text_file", agent="Triage", output=result)
    call.duration_ms = 340
    shown = parse_html(Renderer().render(12, call).html)[0]
    assert shown.split() == blocks(FORMATTING)[1].split()


def test_the_custom_formatters_work_on_a_command_and_on_an_mcp_result():
    names, problems = {}, []
    exec(*blocks(FORMATTING, "python"), names)
    names["setup"](renderer := Renderer(on_fallback=problems.append))
    result = {"content": [], "structuredContent": {"rows": list(range(9))}}
    query = renderer.render(1, Event("mcp_call", server="db", name="query_all", output=result))
    bash = renderer.render(2, Event("tool_call", "running", name="Bash", input={"command": "ls"}))
    assert problems == []
    assert "- 4" in query.html and "- 5" not in query.html
    assert '"language-bash">ls<' in bash.html


@pytest.mark.parametrize("page", [FORMATTING, PAYLOADS], ids=["formatting", "payloads"])
def test_the_opening_command_prints_what_is_under_it(page):
    source, command = blocks(page, "sh")[0].split(" | calldebug-bot format")
    value, arguments = shlex.split(source)[-1], shlex.split(command)
    assert formatted(json.loads(value), *arguments).stdout == blocks(page)[0]


PATHS = {
    ".output.items[0].name": "a",
    '.output."odd key"': 1,
    ".output.items[].name": ["a", "b", "c"],
    ".output.items[2:5]": ITEMS[2:],
    "..name": ["a", "b", "c"],
    '.calls[?@.status == "error"].number': [187],
    "$.output.items[?@.price > 10].name": ["b"],
}


def test_every_path_of_the_table_is_tried():
    cells = re.findall(r"^\| (`[.$].*?`) \|", PAYLOADS, re.MULTILINE)
    assert {path for cell in cells for path in re.findall("`(.*?)`", cell)} == {".", *PATHS}


@pytest.mark.parametrize("path", PATHS)
def test_a_path_gives_what_the_table_says(path):
    value = calls_document([(187, [CALL])], {}) if "calls" in path else call_document([CALL])
    assert json.loads(formatted(value, "--path", path, "--as", "json").stdout) == PATHS[path]


def test_a_wrong_path_is_explained_in_the_pages_words():
    refusal = formatted({"output": {"items": [], "total": 0}}, "--path", ".output.itms")
    assert blocks(PAYLOADS)[2] in refusal.stderr
