"""The error codes with which the webhook refuses a request or an event."""

from typing import Final

from calldebug._event import MAX_NESTING

_STATUSES: Final = {
    "unreadable": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "too_slow": 408,
    "too_large": 413,
    "too_many_events": 413,
    "too_many_values": 413,
    "too_deep": 413,
    "invalid_event": 422,
    "wrong_project": 422,  # not 403, after which a client would keep it in its spool
    "overloaded": 503,
    "store_unavailable": 503,
}


class Refusal(Exception):
    """A request, or one event of it, that is refused. The text gives the cause and a hint."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.status = _STATUSES[code]


def too_deep() -> Refusal:
    hint = "flatten it, or send it as text"
    return Refusal("too_deep", f"a value is nested over {MAX_NESTING} deep: {hint}")
