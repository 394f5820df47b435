"""Golden files: a new PyYAML, or a change of ours, must not alter the output unnoticed.

After an intended change, run with UPDATE_GOLDEN=1 and read the diff.
"""

import json
import os
from pathlib import Path

import pytest

from calldebug._event import parse_event
from formatters.telegram.renderer import Renderer
from formatters.yaml_view.exact import exact_yaml, fallback_text
from tests.formatters.awkward import load_11, load_12
from tests.support.tdlib import parse_html

GOLDEN = Path(__file__).parent / "golden"
MCP_SAMPLES = sorted((Path(__file__).parents[1] / "samples").glob("mcp-*.json"))
STYLES = {
    "plain": ["день 😀", "1.2.3", "a:b", r"C:\new"],
    "other types": ["no", "Off", "~", "1e3", "0o17", "1_000", "12:30", "2026-01-01", "<<", "="],
    "indicators": ["- a", "*a", "{{a}}", "a: b"],
    "blocks": ["a\n\n  b\n", " a\nb", "word " * 25],
    "escapes": ["\x1b[0m\x00\x07\x85\u2028\ufeff", "a\r\nb"],
    "numbers": [1, 1.5, 1e17, True, None],
    "nesting": [[], {}, [[1, 2]], {"a": {"b": [1]}}],
}


def assert_golden(name, text):
    path = GOLDEN / name
    if os.environ.get("UPDATE_GOLDEN") == "1":
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")


def test_each_style_is_written_as_before():
    assert_golden("styles.yaml", exact_yaml(STYLES))


def test_the_stock_fallback_is_written_as_before():
    assert_golden("styles-fallback.yaml", fallback_text(STYLES)[0])


def test_a_pruned_result_is_written_as_before():
    output = {"log": "a line\n\n" * 500, "rows": [{"id": n} for n in range(500)], "isError": False}
    event = parse_event({"kind": "tool_call", "name": "query", "output": output}, now=0)
    assert_golden("pruned.html", Renderer(output_cap=500).render(12, event).html + "\n")


@pytest.mark.parametrize("sample", MCP_SAMPLES, ids=lambda sample: sample.stem)
def test_a_real_mcp_result_gives_its_message_and_loads_back(sample):
    result = json.loads(sample.read_text(encoding="utf-8"))
    fields = {"kind": "mcp_call", "server": "demo", "name": "tool", "duration_ms": 340}
    html = Renderer().render(12, parse_event(fields | {"output": result}, now=0)).html
    assert parse_html(html)[0][0] == ("❌" if "error" in sample.stem else "✅")
    assert_golden(f"{sample.stem}.html", html + "\n")
    assert load_11(exact_yaml(result)) == load_12(exact_yaml(result)) == result
