"""A run as Markdown within a size budget, failures first: the thing to paste to a model."""

from collections.abc import Iterable, Sequence
from typing import Any, Final

from calldebug._event import Event
from domain.runs import Run
from formatters.export.documents import call_document, iso_time
from formatters.export.tables import cell
from formatters.export.value_markdown import fenced
from formatters.text.durations import duration_text
from formatters.text.nouns import plural
from formatters.yaml_view.readable import readable_view

_Document = dict[str, Any]

_CAPS: Final = (4000, 2000, 1000, 500, 200)
_PARTS: Final = ("error", "input", "output")
_SECTION_ROOM: Final = 100  # a section's heading, and its line about what was left out
_STATUS_WORDS: Final = {"error": "failed", "running": "still running", "unfinished": "unfinished"}


def run_markdown(
    run: Run, calls: Iterable[tuple[int, Sequence[Event]]], budget: int = 60_000
) -> str:
    """At most `budget` characters, if that is 1,000 or more. What is cut or left out is said."""
    documents = _documents(run, calls)
    sections: dict[str, list[_Document]] = {
        "Failures": [],
        "Input and result": [],
        "Unfinished calls": [],
        "Other calls": [],
    }
    for document in documents:
        if section := _section_name(document):
            sections[section].append(document)
    text = f"# {cell(run.title, markdown=True, limit=100)}\n\n{_summary(run)}\n"
    filled = [(name, members) for name, members in sections.items() if members]
    for later, (name, members) in zip(range(len(filled) - 1, -1, -1), filled, strict=True):
        room = budget - len(text) - _SECTION_ROOM * (later + 1)
        text += f"\n## {name}\n" + _section(members, room * 2 // 3 if later else room)
    return text


def _documents(run: Run, calls: Iterable[tuple[int, Sequence[Event]]]) -> list[_Document]:
    """Only a call that can still end keeps the status `running`."""
    documents = [{"number": number, **call_document(events)} for number, events in calls if events]
    for document in documents:
        if document["status"] != "running" or document["kind"] == "run":
            continue
        if "call_id" not in document:  # nothing could be paired with it
            document["status"] = "no result reported"
        elif run.ended is not None:
            document["status"] = "unfinished"
    return documents


def _section_name(document: _Document) -> str | None:
    if document["status"] == "error":
        return "Failures"
    if document["kind"] in ("run", "digest"):
        return "Input and result"
    if document["kind"] == "model_call":
        return None  # these are only summed
    return "Unfinished calls" if document["status"] in ("running", "unfinished") else "Other calls"


def _summary(run: Run) -> str:
    facts = [_STATUS_WORDS.get(run.status, run.status)] if run.number > 0 else []
    facts.append(plural(run.calls, "call"))
    if run.failed:
        facts.append(f"{run.failed:,} failed")
    if run.running:
        facts.append(f"{run.running:,} {'still running' if run.ended is None else 'unfinished'}")
    if run.tokens:
        facts.append(f"{run.tokens:,.0f} tokens")
    if run.cost_usd:
        facts.append(f"${run.cost_usd:,.4f}")
    return " · ".join([*facts, f"started {iso_time(run.started)}"])


def _section(documents: list[_Document], room: int) -> str:
    """The fullest form in which all fit, or else the last ones: they led to the run's end."""
    for cap in _CAPS:
        entries = _fitting((_entry(document, cap) for document in documents), room)
        if len(entries) == len(documents):
            return "".join(entries)
    detailed = documents[0]["status"] == "error"
    backwards = (_entry(each, _CAPS[-2]) if detailed else _line(each) for each in documents[::-1])
    entries = _fitting(backwards, room)
    missing = len(documents) - len(entries)
    note = f"\n{missing:,} earlier left out to fit the size limit.\n" if missing else ""
    return note + ("" if detailed else "\n") + "".join(entries[::-1])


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
    facts = [cell(label or document["kind"], markdown=True, limit=80)]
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
    for part in _PARTS:
        if part in document:
            view = readable_view(document[part], cap)
            notes = f" ({', '.join(view.notes)})" if view.notes else ""
            text += f"\n{part.title()}{notes}:\n\n{fenced(view.text, view.language or '')}"
    return text


def _line(document: _Document) -> str:
    parts = [
        f" · {part}: {cell(document[part], markdown=True, limit=60)}"
        for part in _PARTS
        if part in document
    ]
    return f"- {_heading(document)}{''.join(parts)}\n"
