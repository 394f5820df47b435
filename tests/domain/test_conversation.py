import json

import pytest

from calldebug._event import Event
from domain.conversation import Message, ToolCall, read_messages, read_turn

ASKED = ToolCall("c1", "weather", {"city": "Oslo"})
EXPECTED = [
    Message("system", "Be brief."),
    Message("user", "Rain?"),
    Message("assistant", "I'll look.", "Needs a tool.", [ASKED]),
    Message("tool", "wet", tool_call_id="c1"),
]
ARGUMENTS = json.dumps(ASKED.arguments)
OURS = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Rain?"},
    {"role": "assistant", "content": "I'll look.", "reasoning": "Needs a tool.",
     "tool_calls": [vars(ASKED)]},
    {"role": "tool", "content": "wet", "tool_call_id": "c1"},
]  # fmt: skip
CHAT = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Rain?"}]},
    {"role": "assistant", "content": "I'll look.", "reasoning_content": "Needs a tool.",
     "function_call": None, "tool_calls": [
        {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}]},
    {"role": "tool", "content": "wet", "tool_call_id": "c1", "name": "weather"},
]  # fmt: skip
RESPONSES = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Rain?"}]},
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Needs a tool."}]},
    {"type": "message", "role": "assistant",
     "content": [{"type": "output_text", "text": "I'll look."}]},
    {"type": "function_call", "id": "fc_9", "call_id": "c1", "name": "weather",
     "arguments": ARGUMENTS},
    {"type": "function_call_output", "call_id": "c1", "output": "wet"},
]  # fmt: skip
ANTHROPIC = [
    {"role": "user", "content": "Rain?"},
    {"role": "assistant", "content": [
        {"type": "thinking", "thinking": "Needs a tool.", "signature": "x"},
        {"type": "text", "text": "I'll look."},
        {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}}]},
    {"role": "user", "content": [
        {"type": "tool_result", "tool_use_id": "c1",
         "content": [{"type": "text", "text": "wet"}]}]},
]  # fmt: skip
GEN_AI = [
    {"role": "system", "parts": [{"type": "text", "content": "Be brief."}]},
    {"role": "user", "parts": [{"type": "text", "content": "Rain?"}]},
    {"role": "assistant", "parts": [
        {"type": "reasoning", "content": "Needs a tool."},
        {"type": "text", "content": "I'll look."},
        {"type": "tool_call", **vars(ASKED)}]},
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "wet"}]},
]  # fmt: skip


@pytest.mark.parametrize(
    "value",
    [
        OURS,
        CHAT,
        {"model": "m", "messages": CHAT},
        {"instructions": "Be brief.", "input": RESPONSES},
        {"system": [{"type": "text", "text": "Be brief."}], "messages": ANTHROPIC},
        GEN_AI,
        json.dumps(GEN_AI),
    ],
)
def test_each_shape_gives_the_same_conversation(value):
    assert read_messages(value) == EXPECTED


@pytest.mark.parametrize(
    "value",
    [
        OURS[2],
        {"choices": [{"message": CHAT[2], "finish_reason": "tool_calls"}]},
        {"instructions": "Be brief.", "output": RESPONSES[1:4]},
        {"type": "message", "stop_reason": "tool_use", **ANTHROPIC[1]},
        GEN_AI[2:3],
    ],
)
def test_each_shape_gives_the_same_reply(value):
    assert read_messages(value) == EXPECTED[2:3]


@pytest.mark.parametrize(
    "value",
    [
        None,
        7,
        "hello",
        {},
        {"prompt": "hi"},
        ["hi"],
        [*OURS, {"rows": 3}],
        [{"role": "admin", "content": "x"}],
        {"role": "user", "name": "Ann"},
        {"choices": [{"text": "hi"}]},
        {"role": "assistant", "tool_calls": "many"},
        {"role": "assistant", "tool_calls": [3]},
    ],
)
def test_other_json_is_no_conversation(value):
    assert read_messages(value) is None


def test_a_part_that_is_no_text_is_named():
    parts = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": "x"}}]
    assert read_messages({"role": "user", "content": parts})[0].text == "Look\n\n[image_url]"


@pytest.mark.parametrize("result", [[], {"rows": []}, "", None, [{"type": "bug", "id": 3}]])
def test_a_result_stays_the_value_that_it_was(result):
    assert read_messages([{"role": "tool", "content": result}])[0].content == result


def test_a_turn_was_told_what_came_after_the_model_last_spoke():
    turn = read_turn(Event("model_call", input=OURS, output="It rains."))
    assert (turn.system, turn.told, turn.said) == (EXPECTED[:1], EXPECTED[3:], "It rains.")


def test_a_turn_tells_content_kept_out_from_an_unknown_shape():
    turn = read_turn(Event("model_call", output={"answer": 4}))
    assert (turn.input, turn.output) == ([], None)
