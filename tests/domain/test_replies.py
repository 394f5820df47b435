import pytest

from calldebug._event import parse_event
from domain.replies import bad_reply

SAID = {"role": "assistant", "content": "The ord"}
CALL = {"id": "1", "name": "search", "arguments": {}}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"output": SAID, "finish_reason": "length"}, "cut"),
        ({"finish_reason": "MAX_TOKENS"}, "cut"),
        ({"output": {"choices": [{"message": SAID, "finish_reason": "length"}]}}, "cut"),
        ({"output": {"choices": [{"message": {"content": None, "refusal": "No."}}]}}, "refused"),
        ({"output": {"output": [{"content": [{"type": "refusal", "refusal": "No."}]}]}}, "refused"),
        ({"output": {"output": [], "incomplete_details": {"reason": "max_output_tokens"}}}, "cut"),
        ({"output": SAID | {"stop_reason": "refusal"}}, "refused"),
        ({"output": {"candidates": [{"finishReason": "SAFETY"}]}}, "filtered"),
        ({"output": {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}}, "filtered"),
        ({"output": " \n"}, "empty"),
        ({"output": SAID | {"content": None, "reasoning": "Hm."}}, "empty"),
        ({"output": SAID | {"refusal": None}, "finish_reason": "stop"}, None),
        ({"output": SAID | {"content": "", "tool_calls": [CALL]}}, None),
        ({"output": {"approved": False, "reason": "safety"}}, None),
        ({"output": SAID, "finish_reason": ["length"]}, None),
        ({"output": "", "status": "cancelled"}, None),
        ({"output": [0.1, 0.2]}, None),
        ({}, None),
    ],
)
def test_a_bad_reply_is_read_from_any_providers_response(fields, expected):
    assert bad_reply(parse_event({"kind": "model_call", **fields}, now=1)) == expected
