"""Every way in which the webhook says no."""

from typing import Final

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
    "overloaded": 503,
    "store_unavailable": 503,
}


class Refusal(Exception):
    """A request, or one event of it, that is not taken. The text names the cause and the cure."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.status = _STATUSES[code]
