"""The command menu, the help, and phrases that several replies share."""

from formatters.html import code
from formatters.text import plural
from store.rows import Level, Scope

MENU = (
    ("runs", "[project, name, user:U, session:S or release:R]", "Recent runs"),
    ("errors", "[project or name]", "Recent failures"),
    ("issues", "", "Failures, grouped into issues"),
    ("summary", "[7d, daily, weekly or off]", "Runs, failures and cost of a period"),
    ("get", "N [PATH] [as FORMAT]", "Open a call or a run by its number"),
    ("find", "[in:N] text", "Search all events, or only run N"),
    ("diff", "N [M]", "Compare run N with the last good run, or with run M"),
    ("stop", "N", "Stop a run, if its agent allows that"),
    ("expect", "[NAME every 1d]", "Alert if a job doesn't run"),
    ("status", "", "Backlog, last event, last delivery error"),
    ("level", "", "Choose how much this chat gets"),
    ("mute", "[30m]", "Pause messages for a time"),
    ("unmute", "", "Resume messages"),
    ("subscribe", "[project]", "Get a project's messages in this chat"),
    ("unsubscribe", "[project]", "Stop getting a project's messages"),
    ("invite", "[project]", "Invite someone; “/invite list” shows who has access"),
    ("chats", "", "List or remove the chats that get messages"),
    ("help", "", "What each command does"),
)
HELP = "\n".join(
    [
        *(" ".join(filter(None, (f"/{name}", usage, "—", what))) for name, usage, what in MENU),
        "",
        "Tap a number in a message to open it. N may also be last or last-failed.",
        "For example: <code>/get 187 .output.items as table</code>",
    ]
)
LEVELS: dict[Level, str] = {
    "calls": "every call, as it happens",
    "runs": "one live card per run, then its result",
    "errors": "only failures and alerts",
}
_MOST_NAMED = 10


def projects_text(scope: Scope) -> str:
    if scope is None:
        return "all projects"
    names = [code(project, 40) for project in sorted(scope)[:_MOST_NAMED]]
    rest = len(scope) - len(names)
    return ", ".join(names) + (f" and {rest:,} more" if rest else "")


def ago(epoch: float, now: float) -> str:
    seconds = max(0, int(now - epoch))
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size * 2:
            return f"{seconds // size}{unit} ago"
    return f"{seconds}s ago"


def start_link(bot_username: str, secret: str) -> str:
    return f"https://t.me/{bot_username}?start={secret}"


def typed_project(argument: str) -> str:
    """Read a typed project: strip its quotes, and turn `*` into the empty name that means all."""
    is_quoted = len(argument) > 1 and argument[0] in "\"'“‘«" and argument[-1] in "\"'”’»"
    return argument[1:-1] if is_quoted else "" if argument == "*" else argument


def wrong_tokens_text(count: int, last: float, now: float) -> str:
    return f"{plural(count, 'request')} refused for a wrong token, the last {ago(last, now)}"
