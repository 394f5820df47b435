"""Spans written by hand, and requests fed to the translator on a clock that the test moves."""

import json

from calldebug._event import parse_event
from calldebug._masking.masker import Masker
from handlers.translators.otlp.reading import read_operations
from handlers.translators.otlp.trace import Trace

TRACE = "ab" * 16
WEB = {"http.route": "/"}
AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "Triage"}
ANSWERING = AGENT | {"final_result": "Done."}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
MCP = {"mcp.method.name": "tools/call", "gen_ai.tool.name": "search"}
CHAT = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 7}
MASKER = Masker()


def span(number, parent, attributes, **fields):
    """Spans with higher numbers start later and end sooner."""
    typed = {str: "stringValue", int: "intValue"}
    return {
        "traceId": TRACE,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}",
        "name": "span",
        "startTimeUnixNano": str(10**18 + number * 10**6),
        "endTimeUnixNano": str(10**18 + 10**11 - number * 10**6),
        "attributes": [
            {"key": key, "value": {typed[type(value)]: str(value)}}
            for key, value in attributes.items()
        ],
        **fields,
    }


def request(*spans, scope=None):
    """A span may name its own `scope`."""
    scopes = [{"scope": each.get("scope", scope), "spans": [each]} for each in spans]
    return json.dumps({"resourceSpans": [{"scopeSpans": scopes}]}).encode()


def spans_in(file):
    """In the order in which they ended, and so were exported."""
    spans = [
        each | {"scope": group["scope"]}
        for resource in json.loads(file.read_bytes())["resourceSpans"]
        for group in resource["scopeSpans"]
        for each in group["spans"]
    ]
    return sorted(spans, key=lambda each: int(each["endTimeUnixNano"]))


class Feed:
    """Between requests it keeps only what the database would."""

    def __init__(self):
        self.now = 1000
        self.states = {}
        self.events = []

    def post(self, body, *, is_json=True, project=None):
        events = []
        traces = read_operations(body, is_json=is_json, project=project, masker=MASKER)
        for key, ops in traces.items():
            trace = Trace.load(self.states[key]) if key in self.states else Trace(*key, key[1])
            trace.add(ops, self.now)
            events += self._advance(key, trace)
        return events

    def send(self, *spans):
        return self.post(request(*spans))

    def wait(self, seconds):
        self.now += seconds
        traces = {key: Trace.load(state) for key, state in self.states.items()}
        due = {key: trace for key, trace in traces.items() if (trace.due_at or 1e18) <= self.now}
        return [event for key, trace in due.items() for event in self._advance(key, trace)]

    def _advance(self, key, trace):
        wires, self.states[key] = trace.advance(self.now, MASKER)
        json.dumps(wires, allow_nan=False)
        events = [parse_event(wire, now=1) for wire in wires]
        self.events += events
        return events
