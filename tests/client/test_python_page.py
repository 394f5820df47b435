"""The snippets of docs/how-to/python.md, run as they are written."""

import re
from pathlib import Path

from tests.support.reporting import outline

PAGE = Path(__file__).parents[2] / "docs/how-to/python.md"


def test_the_snippets_report_a_run_with_its_tool_and_a_model_call(bot):
    names = {"messages": [{"role": "user", "content": "Hi"}], "reply": "Hello", "usage": {}}
    for snippet in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        exec(snippet, names)
    events = bot.flushed()
    assert outline(events) == [
        "run Support running by Support",
        "tool_call get_order running by Support",
        "tool_call get_order ok by Support",
        "digest Support ok by Support",
        "run Chat running by Chat",
        "digest Chat ok by Chat",
    ]
    assert events[3].output in PAGE.read_text("utf-8")
    assert [event.model for event in events if event.kind == "model_call"] == ["gpt-5"]
