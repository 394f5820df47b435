"""The bot's own messages: alerts about a run, and notices about delivery."""

from calldebug._event import Event
from formatters.telegram.summaries import RunFacts, dollars_text, run_title, tokens_text
from formatters.text.durations import duration_text
from formatters.text.html import code
from formatters.text.nouns import plural


def alert_html(alert: Event, run: RunFacts) -> str:
    """The first line says what is wrong, as that is all a lock screen shows."""
    facts = alert.input
    if alert.name in ("cost", "tokens"):
        amount = dollars_text if alert.name == "cost" else tokens_text
        unit = "" if alert.name == "cost" else " tokens"
        return (
            f"💸 {run_title(run)} is over budget\n"
            f"{amount(facts['spent'])} of {amount(facts['budget'])}{unit}"
        )
    call = f"{code(facts['tool']) if facts['tool'] else 'Call'} #{facts['call']}"
    if alert.name == "stall":
        lines = [f"⏱ Stuck for {duration_text(facts['seconds'] * 1000)}: {call}"]
        detail = f"and {plural(facts['others'], 'other call')} " if facts["others"] else ""
    else:
        lines = [f"🔁 {facts['times']} times in a row: {call}"]
        detail = "same input, same outcome, "
    if facts["argument"]:
        lines.append(code(facts["argument"], 100))
    return "\n".join([*lines, f"{detail}in {run_title(run)}"])


def notice_html(kind: str, amount: int, thread: int) -> str:
    events = plural(amount, "event")
    if kind == "missed":
        return f"🔔 The mute has ended. {events} came meanwhile: see /runs and /errors."
    if kind == "quiet_runs":
        return f"💤 {plural(amount, 'run')} went silent with no card here: see /runs."
    if kind == "expired":
        return (
            f"🗑 {events} expired before delivery to this chat. To keep more, raise "
            "<code>CALL_RETENTION_DAYS</code> or <code>CALL_RETENTION_MB</code>."
        )
    return f"🧵 Topic {thread} is closed or gone, so its messages come here."
