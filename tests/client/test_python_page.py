"""The snippets of docs/how-to/python.md, run as they are written."""

import re
from pathlib import Path

from tests.support.reporting import outline

PAGE = Path(__file__).parents[2] / "docs/how-to/python.md"


def test_the_snippets_report_a_run_with_its_call_and_a_tool(bot):
    names = {"question": "Where?", "arguments": {"id": 7}, "get_order": dict, "answer": "Here."}
    names |= {"messages": [{"role": "user", "content": "Hi"}], "reply": "Hello", "usage": {}}
    for snippet in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        exec(snippet, names)
    names["search"]("tea")
    assert outline(bot.flushed()) == [
        "run Support running by Support",
        "mcp_call orders:get_order running by Support",
        "mcp_call orders:get_order ok by Support",
        "digest Support ok by Support",
        "run Chat running by Chat",
        "digest Chat ok by Chat",
        "tool_call search running",
        "tool_call search ok",
    ]
