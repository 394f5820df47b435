"""Render a message's first lines: the outcome, the name, the number and the caller."""

from typing import Final

from calldebug._event import CALL_KINDS, RUN_TAGS, Event
from domain.usage import read_usage
from formatters.html import code
from formatters.telegram.summaries import dollars_text, tags_text
from formatters.text import duration_text, plural

_ICONS: Final = {
    "running": "🛠️",
    "ok": "✅",
    "error": "❌",
    "cancelled": "🚫",
    "unknown": "⚪",
    "paused": "⏸",
}
_RUN_ICONS: Final = _ICONS | {"running": "▶️", "ok": "📰"}
_RUN_VERBS: Final = {
    "running": "started",
    "ok": "finished",
    "error": "failed",
    "cancelled": "cancelled",
    "unknown": "ended",
    "paused": "paused",
}


def header(number: int, event: Event, figures: str = "", failed_calls: int = 0) -> str:
    """Return one to three lines of HTML. `figures` replaces the event's duration and usage."""
    first = _first_line(number, event, failed_calls)
    if event.duration_ms is not None and not figures:
        first += f" · {duration_text(event.duration_ms)}"
    rest = " · ".join(details(event, with_usage=not figures))
    return "\n".join(line for line in (first, figures, rest) if line)


def details(event: Event, *, with_usage: bool) -> list[str]:
    parts = []
    if event.agent and event.agent != subject(event):
        parts.append(f"from {code(event.agent, 32)}")
    if event.model and event.model != subject(event):
        parts.append(code(event.model, 32))
    if not event.run_id:  # otherwise its run shows them
        parts += tags_text(event, *RUN_TAGS)
    if with_usage:
        parts += _usage(event)
    return [*parts, "came late"] if event.late else parts


def subject(event: Event) -> str:
    if event.kind == "model_call":
        return event.label or event.model or ""
    return event.label or ("" if event.kind in CALL_KINDS else event.agent or "")


def _first_line(number: int, event: Event, failed_calls: int) -> str:
    name = code(who) if (who := subject(event)) else ""
    if event.kind in ("digest", "run"):
        # The outcome leads, as a lock screen shows only the start of a message.
        icon, verb, remark = _RUN_ICONS[event.status], _RUN_VERBS[event.status], ""
        is_empty = isinstance(event.output, str) and not event.output.strip()
        if event.status == "ok" and failed_calls:
            remark = f" · {plural(failed_calls, 'call')} failed"
        elif event.status in ("ok", "unknown") and is_empty:
            remark = " · empty answer"
        elif event.status == "running" and event.resume_key:
            verb = "resumed"
        return f"{icon} {name or 'Run'} {verb} /{number}{remark}"
    if event.kind == "attention":
        return f"🔔 Waiting for you{': ' if name else ''}{name} /{number}"
    icon = _ICONS[event.status]
    if event.kind == "note" and event.status in ("ok", "running"):
        icon = "📝"
    kind = event.kind.replace("_", " ").capitalize().replace("Mcp", "MCP")
    if event.kind == "model_call" and name:
        name = f"{kind} {name}"
    return f"{icon} {name or kind} /{number}{' · cancelled' if event.status == 'cancelled' else ''}"


def _usage(event: Event) -> list[str]:
    if event.usage.get("from_cache") is True:
        return ["from the cache"]
    usage = read_usage(event.usage)
    parts = [f"{usage.tokens:,.0f} tokens"] if usage.tokens else []
    return [*parts, dollars_text(usage.cost_usd)] if usage.cost_usd else parts
