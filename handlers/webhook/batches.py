"""Validate, mask and serialise a request's events."""

import hashlib
import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Final

from pydantic_core import PydanticSerializationError, to_json

from calldebug._event import (
    ABSENT,
    DEFAULT_PROJECT,
    MAX_NESTING,
    RUN_TAGS,
    Event,
    EventError,
    parse_event,
)
from calldebug._masking.masker import Masker
from domain.call_summary import failure_cause, main_argument
from domain.calls import Incoming
from domain.failures import failure_of
from domain.json_values import is_deeper_than
from handlers.webhook.refusals import Refusal, too_deep

log = logging.getLogger(__name__)

_IDS: Final = ("event_id", "run_id", "call_id", "parent_id", "resume_key", *RUN_TAGS)
_MASKED_FIELDS: Final = (
    *_IDS, "project", "name", "agent", "server", "model",
    "input", "output", "error", "usage", "links", "extra",
)  # fmt: skip


@dataclass(slots=True)
class Batch:
    """The events of one request. A rejection is the event's index and the reason."""

    events: list[Incoming] = field(default_factory=list)
    rejections: list[tuple[int, Refusal]] = field(default_factory=list)
    masked: int = 0
    new: int = 0  # how many were stored for the first time

    def reject_unstored(self, places: list[int]) -> None:
        """Move the events at these places in `events` to the rejections."""
        rejected = {index for index, _ in self.rejections}
        indexes = [one for one in range(len(self.events) + len(rejected)) if one not in rejected]
        refusal = Refusal("invalid_event", "this event could not be stored: see the bot's log")
        for place in reversed(places):
            del self.events[place]
            self.rejections.append((indexes[place], refusal))
        self.rejections.sort(key=lambda rejection: rejection[0])


def prepare_batch(
    values: Iterable[Any],
    masker: Masker,
    *,
    now: float,
    project: str = DEFAULT_PROJECT,
    release: str | None = None,
    deliver: bool = True,
    late: bool = False,
    model_content: bool = True,
) -> Batch:
    """A bad value is rejected alone, and the others are kept."""
    batch = Batch()
    for index, value in enumerate(values):
        if isinstance(value, Refusal):
            batch.rejections.append((index, value))
            continue
        try:
            event = parse_event(value, now=now, project=project)
            event.late |= late
            if event.run_id and not event.release:
                event.release = release
            if event.kind == "model_call" and not model_content:
                event.input, event.output, event.continues = None, ABSENT, None
            body = _body(event)
            if masker.may_hold_secret(body) and (masked := _masked(event, masker)):
                event, body = masked, _serialise(masked.to_wire())
                batch.masked += 1
            failure = failure_of(event) if event.status == "error" else None
            hint, cause = main_argument(event), failure_cause(failure)
            batch.events.append(Incoming(event, body, deliver, hint, cause, failure))
        except EventError as error:
            batch.rejections.append((index, Refusal("invalid_event", str(error))))
        except RecursionError:
            batch.rejections.append((index, too_deep()))
        except Exception:
            log.exception("An event could not be prepared")
            message = "an internal error occurred while reading this event: see the bot's log"
            batch.rejections.append((index, Refusal("invalid_event", message)))
    return batch


def _body(event: Event) -> str:
    """Serialise it. Depth is checked on this form, so that any export can be posted again."""
    wire = event.to_wire()
    body = _serialise(wire)
    if body.count("[") + body.count("{") > MAX_NESTING and is_deeper_than(wire, MAX_NESTING + 1):
        raise RecursionError
    return body


def _serialise(wire: dict[str, Any]) -> str:
    try:
        return to_json(wire, inf_nan_mode="constants").decode()
    except PydanticSerializationError:  # it is faster, but refuses half a surrogate pair
        return json.dumps(wire, ensure_ascii=False, separators=(",", ":"))


def _masked(event: Event, masker: Masker) -> Event | None:
    """A masked copy, or None if the event holds no secret."""
    changes: dict[str, Any] = {}
    for name in _MASKED_FIELDS:
        value = getattr(event, name)
        if not value or value is ABSENT:
            continue
        masked, count = masker.mask(value)
        if count:
            changes[name] = masked + _id_suffix(value) if name in _IDS else masked
    if event.continues:
        masked, count = masker.mask(earlier := event.continues["call_id"])
        if count:
            changes["continues"] = event.continues | {"call_id": masked + _id_suffix(earlier)}
    return replace(event, **changes) if changes else None


def _id_suffix(secret_id: str) -> str:
    """Keep masked ids distinct, or different events would be dropped as duplicates."""
    return hashlib.sha256(secret_id.encode(errors="surrogatepass")).hexdigest()[:16]
