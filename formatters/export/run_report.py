"""Write a run as Markdown for pasting to a model: within a size, with failures first."""

from collections.abc import Iterable, Sequence
from typing import Any, Final

from calldebug._event import Event
from domain.calls import joined
from domain.conversation import SPEAKERS, Message, Turn, read_turn
from domain.runs import Run
from formatters.export.documents import call_document, iso_time
from formatters.export.markdown import cell, fenced
from formatters.text import duration_text, plural
from formatters.yaml_view.readable import one_line_view, readable_view

_Document = dict[str, Any]

_CAPS: Final = (4000, 2000, 1000, 500, 200)
_PARTS: Final = ("error", "input", "output")
_SECTION_ROOM: Final = 100  # a section's heading, and its line about what was left out
_SYSTEM_SHARE: Final = 4
_STATUS_WORDS: Final = {
    "error": "failed",
    "lost": "lost contact",
    "running": "still running",
    "unfinished": "unfinished",
}


def run_markdown(
    run: Run, calls: Iterable[tuple[int, Sequence[Event]]], budget: int = 60_000
) -> str:
    """Write at most `budget` characters, which must be 1,000 or more, and mark each cut."""
    documents = _documents(run, calls)
    sections: dict[str, list[_Document]] = {
        "Failures": [],
        "Input and result": [],
        "Conversation": [],
        "Unfinished calls": [],
        "Other calls": [],
    }
    for document in documents:
        sections[_section_name(document)].append(document)
    text = f"# {cell(run.title, markdown=True, limit=100)}\n\n{_summary(run)}\n"
    filled = [(name, members) for name, members in sections.items() if members]
    for later, (name, members) in zip(range(len(filled) - 1, -1, -1), filled, strict=True):
        room = budget - len(text) - _SECTION_ROOM * (later + 1)
        text += f"\n## {name}\n" + _section(members, room * 2 // 3 if later else room)
    return text


def conversation_markdown(messages: Iterable[Message], cap: int | None = None) -> str:
    """Write messages as Markdown, with each text cut to `cap` if it is given."""
    text = ""
    for message in messages:
        if message.reasoning:
            text += _block("Reasoning", message.reasoning, cap)
        if message.content != "" or not message.tool_calls:
            of = f" of {_plain(message.tool_call_id)}" if message.tool_call_id else ""
            # Where an instruction was changed, its start and end seldom show it.
            room = cap and cap * (_SYSTEM_SHARE if message.role == "system" else 1)
            text += _block(SPEAKERS[message.role] + of, message.content, room)
        for call in message.tool_calls:
            known_as = f" as {_plain(call.id)}" if call.id else ""
            text += _block(f"Calls {_plain(call.name)}{known_as}", call.arguments, cap)
    return text


def _documents(run: Run, calls: Iterable[tuple[int, Sequence[Event]]]) -> list[_Document]:
    """Return each call's document. Only a call that can still end stays `running`."""
    documents = [
        {"number": number, "turn": _turn(events), **call_document(events)}
        for number, events in calls
        if events
    ]
    for document in documents:
        if document["status"] != "running" or document["kind"] == "run":
            continue
        if "call_id" not in document:  # nothing could be paired with it
            document["status"] = "no result reported"
        elif run.status != "running":
            document["status"] = "unfinished"
    return documents


def _turn(events: Sequence[Event]) -> Turn | None:
    return read_turn(joined(events)) if events[0].kind == "model_call" else None


def _section_name(document: _Document) -> str:
    if document["status"] == "error":
        return "Failures"
    if document["kind"] in ("run", "digest"):
        return "Input and result"
    if document["kind"] == "model_call":
        return "Conversation"
    return "Unfinished calls" if document["status"] in ("running", "unfinished") else "Other calls"


def _summary(run: Run) -> str:
    facts = [_STATUS_WORDS.get(run.status, run.status)] if run.number > 0 else []
    facts.append(plural(run.calls, "call"))
    if run.failed:
        facts.append(f"{run.failed:,} failed")
    if run.running:
        facts.append(
            f"{run.running:,} {'still running' if run.status == 'running' else 'unfinished'}"
        )
    if run.tokens:
        parts = f" ({run.input_tokens or 0:,.0f} in, {run.output_tokens or 0:,.0f} out)"
        facts.append(f"{run.tokens:,.0f} tokens" + ("" if run.input_tokens is None else parts))
    if run.cost_usd:
        about, more = "≈" if run.cost_is_estimate else "", "+" if run.cost_is_partial else ""
        facts.append(f"{about}${run.cost_usd:,.4f}{more}")
    return " · ".join([*facts, f"started {iso_time(run.started)}"])


def _section(documents: list[_Document], room: int) -> str:
    """Write the fullest form in which all fit, or else the last ones, which led to the end."""
    for cap in _CAPS:
        entries = _fitting((_entry(document, cap) for document in documents), room)
        if len(entries) == len(documents):
            return "".join(entries)
    is_conversation = documents[0]["turn"] is not None and documents[0]["status"] != "error"
    detailed = is_conversation or documents[0]["status"] == "error"
    # A conversation's first turn has the system prompt and the task.
    first = _fitting([_entry(documents[0], _CAPS[1])], room // 3) if is_conversation else []
    rest = documents[len(first) :]
    backwards = (_entry(each, _CAPS[-2]) if detailed else _line(each) for each in rest[::-1])
    entries = _fitting(backwards, room - sum(map(len, first)))
    missing = len(rest) - len(entries)
    note = f"\n{missing:,} earlier left out to fit the size limit.\n" if missing else ""
    return "".join([*first, note, "" if detailed else "\n", *entries[::-1]])


def _fitting(entries: Iterable[str], room: int) -> list[str]:
    kept = []
    for entry in entries:
        room -= len(entry)
        if room < 0:
            break
        kept.append(entry)
    return kept


def _heading(document: _Document) -> str:
    label = ":".join(document[part] for part in ("server", "name") if part in document)
    facts = [cell(label or document.get("model") or document["kind"], markdown=True, limit=80)]
    if document.get("agent", label) != label:
        facts.append("from " + cell(document["agent"], markdown=True, limit=40))
    if (document["kind"], document["status"]) != ("run", "running"):
        status: str = document["status"]
        facts.append(_STATUS_WORDS.get(status, status))
    if "duration_ms" in document:
        facts.append(duration_text(document["duration_ms"]))
    return f"#{document['number']} " + " · ".join(facts)


def _entry(document: _Document, cap: int) -> str:
    text = f"\n### {_heading(document)}\n"
    turn: Turn | None = document["turn"]
    for part in _PARTS:
        messages = getattr(turn, part, None)
        if messages is not None:
            # The reply before it is in the entry before it.
            is_echo = part == "input" and bool(messages) and messages[0].role == "assistant"
            text += conversation_markdown(messages[1:] if is_echo else messages, cap)
        elif part in document:
            text += _block(part.title(), document[part], cap)
    return text


def _block(title: str, value: Any, cap: int | None) -> str:
    view = readable_view(value, cap)
    notes = f" ({', '.join(view.notes)})" if view.notes else ""
    return f"\n{title}{notes}:\n\n{fenced(view.text, view.language or '')}"


def _line(document: _Document) -> str:
    parts = [
        f" · {part}: {_plain(one_line_view(document[part]))}" for part in _PARTS if part in document
    ]
    return f"- {_heading(document)}{''.join(parts)}\n"


def _plain(text: str) -> str:
    return cell(text, markdown=True, limit=60)
