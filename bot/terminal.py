"""Print messages and events in a terminal."""

from html.parser import HTMLParser
from typing import Final, TextIO

from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from calldebug._event import ABSENT, Event
from formatters.html import visible
from formatters.telegram.failures import readable_error
from formatters.text import duration_text
from formatters.yaml_view.readable import readable_view

_STYLES: Final = {"b": "bold", "i": "dim italic", "s": "strike", "u": "underline", "code": "cyan"}
_PREFIXES: Final = {
    "mcp_call": "[MCP Hook]",
    "tool_call": "[Tool Hook]",
    "agent_call": "[Agent Hook]",
}
# Highlighting is slow, and the bot does nothing else while it prints.
_LONGEST_HIGHLIGHTED: Final = 50_000


def draw(html: str, stream: TextIO) -> None:
    """Draw a finished message: in colour on a terminal, and as plain text anywhere else."""
    console = _console(stream)
    message = _MessageReader(highlight=console.is_terminal)
    message.feed(html)
    message.close()
    _write(console, message.text.append("\n\n"), stream)


def dump_event(number: int | None, event: Event, stream: TextIO) -> None:
    """Print every payload of an event, uncut, for `CALL_DEBUG=1`."""
    console = _console(stream)
    for title, value in _payloads(number, event):
        _write(console, Text(visible(title).replace("\n", " ") + "\n", "bold"), stream)
        if value is ABSENT:
            continue
        view = readable_view(value, None)
        block = _block(view.text.rstrip("\n"), view.language if console.is_terminal else None)
        if view.notes:
            block.append(f"\n({', '.join(view.notes)})", "dim")
        _write(console, block.append("\n"), stream)


def _payloads(number: int | None, event: Event) -> list[tuple[str, object]]:
    """Return each title to print for this event, with the value that goes under it."""
    facts = [
        f"#{number}" if number is not None else "",
        f"from {event.agent}" if event.agent else "",
        duration_text(event.duration_ms) if event.duration_ms is not None else "",
    ]
    suffix = f" ({', '.join(filter(None, facts))})" if any(facts) else ""
    error = ABSENT if event.error is None else readable_error(event.error)
    payloads: list[tuple[str, object]] = []
    if prefix := _PREFIXES.get(event.kind):
        noun = "Agent" if event.kind == "agent_call" else "Tool"
        place = f"{prefix}[{event.server}]" if event.server else prefix
        subject = f"{place} {noun} {event.name or '(unnamed)'}"
        verb = {"running": "called", "error": "failed", "cancelled": "was cancelled"}
        payloads.append((f"{subject} {verb.get(event.status, 'ended')}{suffix}", ABSENT))
        titles = (f"{prefix} Arguments (YAML):", f"{subject} returned:", f"{subject} error:")
    else:
        prefix = "[bot][PAYLOAD]" if event.kind == "note" else f"[bot][{event.kind.upper()}]"
        status = "" if event.status == "ok" else event.status
        title = " ".join(filter(None, (prefix, event.label or event.model, status)))
        payloads.append((title + suffix, ABSENT if event.input is None else event.input))
        titles = ("", f"{prefix} Output:", f"{prefix} Error:")
    values = (ABSENT if event.input is None else event.input, event.output, error)
    payloads += (
        pair for pair in zip(titles, values, strict=True) if pair[0] and pair[1] is not ABSENT
    )
    if event.usage:
        payloads.append((f"{prefix} Usage:", event.usage))
    if event.extra:
        payloads.append((f"{prefix} Extra:", event.extra))
    return payloads


def _console(stream: TextIO) -> Console:
    return Console(file=stream, soft_wrap=True, markup=False, emoji=False, highlight=False)


def _write(console: Console, text: Text, stream: TextIO) -> None:
    if console.is_terminal and len(text) <= _LONGEST_HIGHLIGHTED:
        with console.capture() as captured:
            console.print(text, end="")
        output = captured.get()
    else:
        output = text.plain
    # A console in a legacy encoding has no emoji, and that must not lose the message.
    encoding = getattr(stream, "encoding", None) or "utf-8"
    stream.write(output.encode(encoding, "replace").decode(encoding))
    stream.flush()


def _block(text: str, language: str | None) -> Text:
    text = visible(text)
    if not language or len(text) > _LONGEST_HIGHLIGHTED:
        return Text(text)
    coloured = Syntax(text, language, theme="ansi_dark", background_color="default").highlight(text)
    coloured.rstrip()
    return coloured


class _MessageReader(HTMLParser):
    """Reads Telegram's HTML into styled text."""

    def __init__(self, highlight: bool) -> None:
        super().__init__()
        self.text = Text()
        self._highlight = highlight
        self._open: list[tuple[str, dict[str, str | None]]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._open.append((tag, dict(attrs)))
        if tag == "blockquote":
            self.text.append("│ ", "dim")

    def handle_endtag(self, tag: str) -> None:
        address = self._open.pop()[1].get("href") if self._open else None
        if address and not self.text.plain.endswith(address):
            self.text.append(f" ({visible(address)})", "dim")

    def handle_data(self, data: str) -> None:
        tags = [tag for tag, _ in self._open]
        if "blockquote" in tags:
            data = data.replace("\n", "\n│ ")
        if "pre" in tags:
            language = (self._open[-1][1].get("class") or "").removeprefix("language-")
            self.text.append_text(_block(data, language if self._highlight else None))
        else:
            self.text.append(
                visible(data), " ".join(_STYLES[tag] for tag in tags if tag in _STYLES)
            )
