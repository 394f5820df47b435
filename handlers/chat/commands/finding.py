"""Search: /find, and Origins, which shows where a call's arguments first appeared."""

import re

from domain.call_summary import identifiers
from domain.calls import joined
from formatters.html import code
from formatters.telegram.summaries import INDENT, call_icon, moment, run_title
from handlers.chat.access import Refused
from handlers.chat.commands.browsing import SHORT_PAGE, listing, saved_text, text_key
from handlers.chat.commands.steps import number_of, run_of
from handlers.chat.request import Answer, Request, say
from handlers.chat.wording import ago
from handlers.views.messages import ReplyButton, button
from store.read.search import MODEL_OUTPUT_PLACES, Findings

_LONGEST_SEARCH = 200
_IN_RUN = re.compile(r"in: ?([#/]?[0-9]+|last(?:-failed)?)(?:\s+|$)", re.IGNORECASE)
_MOST_ORIGINS = 5
_SHORTEST_HALF = 3


def find(request: Request, typed: str, resume: int = 0) -> Answer:
    within = _IN_RUN.match(typed)
    text = typed[within.end() :] if within else typed
    if not 0 < len(text) <= _LONGEST_SEARCH:
        raise Refused(
            f"Give up to {_LONGEST_SEARCH} characters to look for: <code>/find timeout</code>, "
            "or in one run <code>/find in:12 timeout</code>"
        )
    title = f"🔎 {code(text)}"
    if within:
        number = number_of(request, within[1])
        run = run_of(request, number)
        typed = f"in:{number} {text}"  # `last` moves on
        title += f" in {run_title(run)}"
        findings = request.reader.search.in_run(text, run.number, resume, SHORT_PAGE)
        label, whole = "Later ›", "Searched the whole run, oldest first."
        reach = f"Searched as far as /{findings.resume}, oldest first."
    else:
        findings = request.reader.search.everywhere(text, resume, SHORT_PAGE)
        label, whole = "Older ›", "Searched back to the oldest stored event."
        reached = findings.reached_time or 0
        reach = f"Searched back to {moment(reached)}, {ago(reached, request.now)}."
    lines = _match_lines(request, findings)
    if findings.resume is None:
        none = "No further match." if resume else "No match."
        return listing(request, [title, *(lines or [none]), f"<i>{whole}</i>"], [])
    further = button(label, ReplyButton.FIND, text_key(typed), findings.resume)
    lines = lines or ["Nothing so far, and there is more to search."]
    return listing(request, [title, *lines, reach], [[further]], typed)


def find_further(request: Request, key: int, resume: int) -> Answer:
    return find(request, saved_text(request, key), resume)


def origins(request: Request, number: int) -> Answer:
    """Show where each argument first appeared. Those that the model made up come first."""
    call = request.call(number)
    if not (parts := request.reader.events.of_call(number)):
        raise request.missing(number)
    if not (values := identifiers(joined(parts).input)[:_MOST_ORIGINS]):
        raise Refused(f"/{number} has no argument that looks like an id, a path or a name.")
    lines = [f"<b>Origins</b> of /{number}", "<i>Where its arguments first appear in the run</i>"]
    traced = {value: request.reader.search.in_run(value, call.run, 0, 1) for value in values}
    for value in sorted(values, key=lambda value: not _is_models_own(traced[value])):
        findings = traced[value]
        found = _match_lines(request, findings) or [f"Not in the steps up to /{findings.resume}."]
        lines += ["", f"🔎 {code(value)}", found[0]]
        if _is_models_own(findings):
            lines += _similar_value(request, value, call.run)
    return say("\n".join(lines))


def _is_models_own(findings: Findings) -> bool:
    return next(iter(findings.places.values()), None) in MODEL_OUTPUT_PLACES


def _similar_value(request: Request, value: str, run: int) -> list[str]:
    """Look for the first half of a value, which the model may have copied wrongly."""
    if len(half := value[: len(value) // 2]) < _SHORTEST_HALF:
        return []
    findings = request.reader.search.in_run(half, run, 0, 1)
    found = [] if _is_models_own(findings) else _match_lines(request, findings)
    return [f"Its first part, {code(half)}, appeared earlier:", found[0]] if found else []


def _match_lines(request: Request, findings: Findings) -> list[str]:
    calls = request.reader.calls.find_many(findings.excerpts)
    lines = []
    for number, excerpt in findings.excerpts.items():
        if (call := calls.get(number)) is not None:
            is_named = call.label and call.kind != "model_call"
            name = f" {code(call.label, 32)} ·" if is_named else ""
            place = findings.places[number]
            lines.append(f"{call_icon(call)} /{number}{name} {place}\n{INDENT}{code(excerpt, 100)}")
    return lines
