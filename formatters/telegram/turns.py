"""Render a model call as a conversation: its new messages and its reply."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from calldebug._event import Event
from domain.calls import Call
from domain.conversation import SPEAKERS, Message, ToolCall, Turn
from domain.failures import failure_of
from domain.steps import Step
from domain.text import storable
from domain.usage import read_usage
from formatters.html import MAX_ENTITIES, MAX_UNITS, code, measure, pre
from formatters.telegram.prose.fragments import Fragment, fragments_html, without_autolinks
from formatters.telegram.renderer import Rendered
from formatters.telegram.steps import LINE, ROLE_ICONS, message_line, warnings, words
from formatters.telegram.summaries import call_icon, dollars_text
from formatters.text import duration_text, plural
from formatters.yaml_view.readable import readable_view, text_view

CONTENT_OMITTED = "Its prompt and reply were not recorded. CALL_MODEL_CONTENT=0 is one cause."
_UNKNOWN = "in an unknown message format, so it is shown as YAML"
_CAPS = (1200, 600, 300, 200)  # of what the model said; what it was told gets less
_MOST_MESSAGES = 5
_SHORT_LINE = 25  # a line takes a phone's room however few characters it has
_ROOM = 300  # for what a caller puts around it


@dataclass
class _Page:
    """One attempt at a message, which records whether it left anything out."""

    cap: int
    calls: Mapping[str, Call] = field(default_factory=dict)  # by the id that the model gave
    parts: list[str] = field(default_factory=list)
    cut: bool = False

    @property
    def html(self) -> str:
        return "\n".join(self.parts)

    @property
    def fits(self) -> bool:
        size = measure(self.html)
        return size.fits(MAX_UNITS - _ROOM) and size.entities < MAX_ENTITIES - 10

    def text(self, title: str, text: str, cap: int) -> None:
        view = text_view(text.strip(), cap)
        self.cut |= view.cut
        quote = fragments_html(without_autolinks([Fragment(view.text.rstrip(), quoted=True)]))
        self.parts += ["", f"{title}\n{quote}"]

    def value(self, title: str, value: Any, cap: int) -> None:
        view = readable_view(value, cap)
        if (lines := view.text.count("\n")) > (most := max(cap // _SHORT_LINE, 8)):
            view = readable_view(value, max(len(view.text) * most // lines, _CAPS[-1] // 2))
        self.cut |= view.hides_data
        notes = f"\n<i>{' · '.join(view.notes)}</i>" if view.hides_data else ""
        self.parts += ["", f"{title}\n{pre(view.text, view.language)}{notes}"]

    def message(self, message: Message, cap: int) -> None:
        title = f"{ROLE_ICONS[message.role]} <b>{SPEAKERS[message.role]}</b>"
        if message.role == "tool":
            call = self.calls.get(storable(message.tool_call_id))
            title += f" of {code(call.label, 28)} /{call.number}" if call else ""
            self.value(title, message.content, cap)
            return
        if message.reasoning.strip():
            self.text("💭 <b>Reasoning</b>", message.reasoning, cap)
        if message.text.strip() or not message.tool_calls:
            self.text(title, message.text, cap)
        for asked in message.tool_calls[:_MOST_MESSAGES]:
            self.request(asked, cap // 2)
        self.leave_out(len(message.tool_calls) - _MOST_MESSAGES, "more call")

    def request(self, asked: ToolCall, cap: int) -> None:
        call = self.calls.get(storable(asked.id))
        title = f"🛠️ <b>Calls</b> {code(asked.name, 28)}" + (f" /{call.number}" if call else "")
        if asked.arguments in (None, {}):
            self.parts += ["", title]
        else:
            self.value(title, asked.arguments, cap)

    def leave_out(self, count: int, noun: str) -> None:
        if count > 0:
            self.cut = True
            self.parts.append(f"<i>{plural(count, noun)} not shown</i>")


def turn_html(
    step: Step, earlier: Mapping[str, Call], later: Mapping[str, Call], about: Call | None = None
) -> Rendered:
    """Render a turn. `earlier` and `later` are its neighbouring calls by id; `about` goes first."""
    event, turn = step.event, step.turn
    if event is None or turn is None:
        return _header_only(step)
    for cap in _CAPS:
        page = _Page(cap, earlier, [_header(step), *warnings(step)])
        if event.error is not None:
            page.value("<b>error</b>", failure_of(event).headline, cap // 2)
            page.cut = True
        _add_input(page, event, turn)
        page.calls = later
        if turn.output is None:
            page.value(f"<b>output</b>, {_UNKNOWN}", event.output, cap)
        for message in (turn.output or [])[:_MOST_MESSAGES]:
            if about:
                message.tool_calls.sort(key=lambda asked: later.get(storable(asked.id)) != about)
            page.message(message, cap)
        if event.input is None and turn.output == []:
            page.parts += ["", f"<i>{CONTENT_OMITTED}</i>"]
        if page.fits:
            return Rendered(page.html, page.cut)
    return _header_only(step)


def prompt_html(number: int, event: Event, messages: list[Message]) -> Rendered:
    """Render a model's whole input if it fits a message, and otherwise its system prompt."""
    sizes = [len(message.text) for message in messages]
    top = [
        f"<b>Prompt</b> of /{number}",
        f"{plural(len(sizes), 'message')} · {plural(sum(sizes), 'character')}",
        *_missing_history_note(event),
    ]
    if isinstance(tools := event.extra.get("tools"), list) and tools:
        top.append(f"Tools: {words(', '.join(map(str, tools[:50])), 300)}")
    if sum(sizes) < MAX_UNITS and len(messages) < MAX_ENTITIES:
        page = _Page(MAX_UNITS, parts=top.copy())
        for message in messages:
            page.message(message, MAX_UNITS)
        if page.fits and not page.cut:
            return Rendered(page.html, cut=False)
    size, largest = max(zip(sizes, messages, strict=True), key=lambda pair: pair[0])
    if largest.role != "system":
        top.append(f"The largest has {size:,}:\n{message_line(largest, LINE - 3)}")
    system = "\n\n".join(message.text for message in messages if message.role == "system")
    for cap in (3000, *_CAPS) if system else ():
        page = _Page(cap, parts=top.copy())
        page.message(Message("system", system), cap)
        if page.fits:
            return Rendered(page.html, cut=True)
    return Rendered("\n".join([*top, "It has no system prompt."]), cut=True)


def _add_input(page: _Page, event: Event, turn: Turn) -> None:
    page.parts += _missing_history_note(event)
    if turn.input is None:
        page.value(f"<b>input</b>, {_UNKNOWN}", event.input, page.cap)
        return
    if turn.system:
        page.parts += ["", message_line(turn.system[0], LINE * 2)]
    added = [message for message in turn.input if message.role != "system"]
    if added and added[0].role == "assistant":  # its own last reply, which is a step of its own
        del added[0]
    page.leave_out(len(added) - _MOST_MESSAGES, "earlier message")
    for message in added[-_MOST_MESSAGES:]:
        page.message(message, page.cap // (4 if message.role == "tool" else 2))


def _header_only(step: Step) -> Rendered:
    cause = f"\n{code(step.call.cause, 80)}" if step.call.cause else ""
    why = "Its messages are too large to show here, or have expired."
    return Rendered(f"{_header(step)}{cause}\n\n<i>{why}</i>", cut=True)


def _missing_history_note(event: Event) -> list[str]:
    return ["<i>The start of its history never reached the bot.</i>"] if event.continues else []


def _header(step: Step) -> str:
    call = step.call
    first = f"{call_icon(call)} {code(call.label, 28) if call.label else 'Model'} /{call.number}"
    if call.duration_ms is not None:
        first += f" · {duration_text(call.duration_ms)}"
    if step.subagent or call.agent:
        first += f" · in {code(step.subagent or call.agent, 28)}"
    usage = read_usage(step.event.usage if step.event else {})
    figures = []
    if step.event and step.event.usage.get("from_cache") is True:
        figures = ["from the cache"]
    elif usage.unsplit_tokens:
        figures = [f"{usage.tokens:,.0f} tokens"]
    elif usage.tokens:
        figures = [f"{usage.input_tokens:,.0f} tokens in", f"{usage.output_tokens:,.0f} out"]
        if usage.cached_input_tokens:
            figures[0] += f" ({usage.cached_input_tokens:,.0f} cached)"
        if usage.reasoning_tokens:
            figures[1] += f" ({usage.reasoning_tokens:,.0f} reasoning)"
    if usage.cost_usd:
        figures.append(dollars_text(usage.cost_usd))
    return f"{first}\n{' · '.join(figures)}".strip()
