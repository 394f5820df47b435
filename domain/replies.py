"""Tell whether a model's reply went wrong without an error."""

from typing import Any

from calldebug._event import Event
from domain.conversation import read_output

EMPTY = "empty"
# The keys are stored.
BAD_REPLIES = {
    "cut": "Reply cut off by the token limit",
    "refused": "The model refused to answer",
    "filtered": "Reply blocked by a content filter",
    EMPTY: "The answer is empty",
}
_REASONS = {
    **dict.fromkeys(
        ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"), "cut"
    ),
    "refusal": "refused",
    **dict.fromkeys(
        (
            "content_filter", "content-filter", "content_filtered", "guardrail_intervened",
            "safety", "recitation", "blocklist", "prohibited_content", "spii", "image_safety",
        ),
        "filtered",
    ),
}  # fmt: skip
_REASON_KEYS = (
    "finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "blockReason",
)  # fmt: skip
# The keys that lead from a provider's response to its reason or its refusal.
_CONTAINERS = (
    "choices", "candidates", "message", "output", "content", "promptFeedback",
    "response_metadata",
)  # fmt: skip
_DEEPEST = 4


def bad_reply(event: Event) -> str | None:
    """Return the key in `BAD_REPLIES` for a model call that succeeded with such a reply."""
    if event.kind != "model_call" or event.status != "ok":
        return None
    if reason := bad_reason(event.extra, depth=0) or bad_reason(event.output):
        return _REASONS[reason.lower()]
    return EMPTY if is_empty_reply(event) else None


def is_empty_reply(event: Event) -> bool:
    """False if the reply was kept out, or its shape is unknown."""
    said = read_output(event) or []
    return bool(said) and not any(one.text.strip() or one.tool_calls for one in said)


def bad_reason(value: Any, depth: int = _DEEPEST) -> str | None:
    """Find a provider's word for a cut, refused or filtered reply in its response."""
    place = value[-1] if isinstance(value, list) and value else value
    if not isinstance(place, dict):
        return None
    if place.get("refusal") and isinstance(place["refusal"], str):
        return "refusal"
    reasons = list(map(place.get, _REASON_KEYS))
    if isinstance(details := place.get("incomplete_details"), dict):
        reasons.append(details.get("reason"))
    for reason in reasons:
        if isinstance(reason, str) and reason.lower() in _REASONS:
            return reason
    inner = (bad_reason(place[key], depth - 1) for key in _CONTAINERS if depth and key in place)
    return next(filter(None, inner), None)
