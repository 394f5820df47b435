"""An event's error as something to read."""

from typing import Any, Final

_LONGEST_REPEATED_CAUSE: Final = 200


def readable_error(error: str | dict[str, Any]) -> object:
    """`Type: message` above its traceback. An error of any other shape is left as it is."""
    if not isinstance(error, dict):
        return error
    fields = {key: value for key, value in error.items() if value is not None}
    if not fields.keys() <= {"type", "message", "traceback"}:
        return error
    if not fields or not all(isinstance(value, str) for value in fields.values()):
        return error
    cause = ": ".join(part for key in ("type", "message") if (part := fields.get(key)))
    traceback = fields.get("traceback", "").rstrip()
    if len(cause) > _LONGEST_REPEATED_CAUSE and traceback.endswith(cause.rstrip()):
        return traceback
    return "\n".join(part for part in (cause, traceback) if part)
