"""Render calls and runs in a line each, for folds, lists and cards."""

from datetime import UTC, datetime

from calldebug._event import Event
from domain.calls import Call
from domain.runs import Run
from domain.summary import RunTotals
from formatters.html import code
from formatters.text import duration_text, plural

_STATUS_ICONS = {
    "running": "⏳",
    "ok": "✅",
    "error": "❌",
    "cancelled": "🚫",
    "lost": "📵",
    "unknown": "⚪",
    "paused": "⏸",
}
_KIND_ICONS = {
    "digest": "📰", "note": "📝", "attention": "🔔", "alert": "🔔", "run": "▶️", "model_call": "🤖",
}  # fmt: skip
INDENT = "      "


def icon(kind: str, status: str) -> str:
    is_ordinary = status in ("ok", "running")
    return _KIND_ICONS[kind] if is_ordinary and kind in _KIND_ICONS else _STATUS_ICONS[status]


def call_icon(call: Call) -> str:
    never_ends = call.status == "running" and not call.is_open and call.kind != "run"
    return "🛠️" if never_ends else icon(call.kind, call.status)


def call_line(call: Call, when: str = "") -> str:
    """Render a call's number, name, outcome and duration, then its error or main argument."""
    parts = [call_icon(call), f"/{call.number}"]
    parts.append(code(call.label, 32) if call.label else call.kind.replace("_", " "))
    if call.duration_ms is not None:
        parts.append(duration_text(call.duration_ms))
    parts += ["·", when] if when else []
    if call.cause:  # on a line of its own, since a phone would wrap it anyway
        return f"{' '.join(parts)}\n{INDENT}{code(call.cause, 80)}"
    if call.hint:
        parts += ["·", code(both_ends(call.hint, 32), 64)]
    return " ".join(parts)


def both_ends(text: str, limit: int) -> str:
    head = limit // 3
    return text if len(text) <= limit else f"{text[:head]}…{text[head + 1 - limit :]}"


def run_title(run: Run) -> str:
    if run.number < 0:
        return code(run.project, 32) if run.project != "default" else "Outside any run"
    return f"{code(run.name, 32) if run.name else 'Run'} /{run.number}"


def call_counts(run: Run) -> list[str]:
    counts = [plural(run.calls, "call")]
    if run.failed:
        counts.append(f"{run.failed:,} failed")
    if run.running:
        counts.append(f"{run.running:,} {'running' if run.status == 'running' else 'unfinished'}")
    return counts


def spending(run: Run) -> list[str]:
    spent = [] if run.tokens is None else [f"{tokens_text(run.tokens)} tokens"]
    return spent if run.cost_usd is None else [*spent, cost_text(run)]


def cost_text(run: Run | RunTotals) -> str:
    """Render a run's cost. `≈` marks an estimate, and `+` that some tokens had no price."""
    text = ("≈" if run.cost_is_estimate else "") + dollars_text(run.cost_usd or 0)
    return f"{text}+" if run.cost_is_partial else text


def run_figures(run: Run, now: float | None = None) -> str:
    seconds = run.seconds(now)
    duration = [duration_text(seconds * 1000)] if seconds > 0 else []
    return " · ".join([*(call_counts(run) if run.calls else []), *duration, *spending(run)])


def digest_figures(run: Run) -> str:
    """Render the line under a digest's outcome: its run's number and totals."""
    name = f"run /{run.number}" if run.calls else ""
    if run.status == "error":  # by an event of its own, whatever the digest says
        name = f"❌ run /{run.number} failed"
    return " · ".join(filter(None, [name, run_figures(run)]))


def tags_text(of: Run | Event, *tags: str, limit: int = 24) -> list[str]:
    """Render those of a session, user and release that are known, such as `user ann`."""
    known = {tag: value for tag in tags if (value := getattr(of, tag))}
    return [f"{tag.removesuffix('_id')} {code(value, limit)}" for tag, value in known.items()]


def failure_text(call: Call) -> str:
    cause = f"\n{INDENT}{code(call.cause, 80)}" if call.cause else ""
    return f"/{call.number} {code(call.label or call.kind, 32)}{cause}"


def tokens_text(tokens: float) -> str:
    if tokens >= 999_950:
        return f"{tokens / 1e6:,.2f}M"
    return f"{tokens / 1000:.1f}k" if tokens >= 10_000 else f"{tokens:,.0f}"


def dollars_text(dollars: float) -> str:
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def moment(epoch: float) -> str:
    """Render a time in the reader's time zone, with UTC for clients that can't."""
    text = datetime.fromtimestamp(epoch, UTC).strftime("%b %d %H:%M UTC")
    return f'<tg-time unix="{int(epoch)}" format="dt">{text}</tg-time>'
