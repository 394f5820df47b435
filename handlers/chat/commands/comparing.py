"""/diff and the Compare button."""

from formatters.telegram.comparison import comparison_html
from handlers.chat.access import Refused
from handlers.chat.commands.steps import number_of, run_of
from handlers.chat.request import Answer, Request, say
from handlers.views.comparisons import NothingToCompare, comparison_of


def diff(request: Request, argument: str) -> Answer:
    if not 0 < len(words := argument.split()) <= 2:
        raise Refused(
            "Give a stored run, and perhaps a second: <code>/diff 12</code>, "
            "<code>/diff 12 7</code> or <code>/diff last-failed</code>"
        )
    return compare(request, *(number_of(request, word) for word in words))


def compare(request: Request, number: int, other: int | None = None) -> Answer:
    run, other_run = run_of(request, number), None if other is None else run_of(request, other)
    try:
        return say(comparison_html(*comparison_of(request.reader, run, other_run)))
    except NothingToCompare as refusal:
        return say(str(refusal))
