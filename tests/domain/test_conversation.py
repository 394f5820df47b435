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


PNG = "iVBORw0KGg" + "A" * 4086


@pytest.mark.parametrize(
    ("part", "named"),
    [
        ({"inlineData": {"mimeType": "image/png", "data": PNG}}, "image/png"),
        ({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}, "image/png"),
        ({"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"}, "image/png"),
        ({"type": "image", "source": {"media_type": "image/png", "data": PNG}}, "image/png"),
        ({"type": "input_audio", "input_audio": {"format": "wav", "data": PNG}}, "audio"),
        ({"type": "blob", "mime_type": "image/png", "content": PNG}, "image/png"),
        ({"type": "image", "mime_type": "image/png", "base64": PNG}, "image/png"),
        ({"image": {"format": "png", "source": {"bytes": PNG}}}, "image/png"),
        ({"document": {"format": "pdf", "source": {"bytes": PNG}}}, "document/pdf"),
    ],
)
def test_media_is_named_with_its_size_beside_the_text(part, named):
    [message] = read_messages([{"role": "user", "parts": [{"text": "Look"}, part]}])
    assert message.text == f"Look\n\n[{named}, 3.0 KB]"
    [result] = read_messages([{"role": "tool", "content": [part]}])
    assert result.content == f"[{named}, 3.0 KB]"


@pytest.mark.parametrize(
    "mark", [{"cachePoint": {"type": "default"}}, {"text": None, "thought_signature": "c2ln"}]
)
def test_a_part_that_is_only_for_the_provider_is_not_shown(mark):
    [message] = read_messages([{"role": "assistant", "content": [{"text": "Hello"}, mark]}])
    assert message.text == "Hello"


def test_bedrocks_response_is_a_reply():
    response = {"output": {"message": {"role": "assistant", "content": [{"text": "Hello"}]}}}
    assert read_turn(Event("model_call", output=response)).said == "Hello"


def test_gemini_gives_the_same_conversation():
    reply = [
        {"text": "Needs a tool.", "thought": True},
        {"text": "I'll look."},
        {"functionCall": {"id": "c1", "name": "weather", "args": {"city": "Oslo"}}},
    ]
    result = {"functionResponse": {"id": "c1", "name": "weather", "response": "wet"}}
    contents = [{"parts": [{"text": "Rain?"}]}, {"role": "model", "parts": reply}]
    request = {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": contents}
    contents.append({"role": "user", "parts": [result]})
    assert read_messages(request) == EXPECTED
    assert read_messages({"candidates": [{"content": {"parts": reply}}]}) == EXPECTED[2:3]


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("apply_patch", {"operation": {"path": "a.py"}}),
        ("code_interpreter", {"code": "1 + 1"}),
        ("file_search", {"queries": ["tea"]}),
        ("computer", {"actions": [{"type": "click"}]}),
    ],
)
def test_a_built_in_tool_has_its_own_fields_as_arguments(kind, fields):
    item = {"type": f"{kind}_call", "id": "c1", "status": "completed", **fields}
    assert read_messages({"output": [item]})[0].tool_calls == [ToolCall("c1", kind, fields)]


def test_an_unknown_item_is_named_and_the_other_messages_are_kept():
    listed = {"type": "mcp_list_tools", "tools": []}
    messages = read_messages([RESPONSES[0], listed, *RESPONSES[1:]])
    assert [one.text for one in messages] == ["Rain?", "[mcp_list_tools]\n\nI'll look.", "wet"]
    assert read_messages([listed]) is None


def test_a_server_side_call_in_a_span_has_its_arguments_and_result():
    call = {"type": "server_tool_call", "id": "s1", "name": "search"}
    call["server_tool_call"] = {"type": "search", "query": "tea"}
    result = {"type": "server_tool_call_response", "id": "s1"}
    result["server_tool_call_response"] = {"hits": 3}
    parts = [call, result, {"type": "text", "content": "Three."}]
    reply, found = read_messages([{"role": "assistant", "parts": parts}])
    assert (reply.text, reply.tool_calls) == (
        "Three.",
        [ToolCall("s1", "search", {"query": "tea"})],
    )
    assert (found.tool_call_id, found.content) == ("s1", {"hits": 3})


@pytest.mark.parametrize(
    ("part", "is_error"),
    [
        ({"type": "tool_result", "content": "no", "is_error": True}, True),
        ({"type": "tool_result", "content": "error rates are low"}, False),
        ({"functionResponse": {"name": "f", "response": {"error": "no"}}}, True),
        ({"functionResponse": {"name": "f", "response": {"error": None}}}, False),
    ],
)
def test_a_result_is_an_error_when_its_format_flags_it(part, is_error):
    assert read_messages([{"role": "user", "content": [part]}])[0].is_error is is_error
