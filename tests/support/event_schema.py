"""The JSON Schema of an event. `python -m tests.support.event_schema` rewrites the docs' copy."""

import json
from pathlib import Path
from typing import get_type_hints

from pydantic import TypeAdapter

from calldebug._event import Event
from domain.usage import Usage

FILE = Path(__file__).parents[2] / "docs/event.schema.json"
_AMOUNT = {"type": ["number", "null"], "minimum": 0, "maximum": 1e15}
_TEXT = {"type": ["string", "null"]}
# Where the wire takes more, or says more, than the parsed type does.
_ON_THE_WIRE = {
    "time": {
        "description": "ISO 8601, or epoch seconds or milliseconds",
        "type": ["string", "number", "null"],
    },
    "duration_ms": {"type": ["number", "null"], "maximum": 1e15},
    "continues": {
        "type": ["object", "null"],
        "properties": {
            "call_id": _TEXT,
            "run_id": _TEXT,
            "messages": {"type": "integer", "minimum": 0},
        },
    },
    "error": {
        "type": ["string", "object", "null"],
        "properties": {"type": {}, "message": {}, "traceback": {}},
    },
    "usage": {
        "type": ["object", "null"],
        "properties": dict.fromkeys(
            [name for name in Usage._fields if name != "unsplit_tokens"], _AMOUNT
        ),
    },
    "links": {
        "type": ["array", "null"],
        "items": {"type": "object", "properties": {"label": _TEXT, "url": _TEXT}},
    },
}


def _field(name, annotation):
    if name in _ON_THE_WIRE:
        return _ON_THE_WIRE[name]
    if annotation in (str, str | None):
        return {"type": ["string", "number", "null"]}
    return TypeAdapter(annotation if name == "kind" else annotation | None).json_schema()


def event_schema():
    fields = {name: _field(name, hint) for name, hint in get_type_hints(Event).items()}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "calldebug event",
        "description": "The plain form of an event. The webhook forgives more: see events.md.",
        "type": "object",
        "required": ["kind"],
        "properties": fields | {"input": {}, "output": {}},
    }
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    FILE.write_text(event_schema())
