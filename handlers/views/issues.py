"""Issues and alerts as messages that both deliveries and replies send."""

import enum

from domain.alerting.alerts import Alert, LostContact
from domain.runs import Run
from formatters.telegram.alerts import alert_html
from handlers.views.steps import last_steps
from store.read.reader import Reader

_LAST_STEPS = 5


class IssueAction(enum.StrEnum):
    """As with `Action` and `Control`, a capital changes its own message."""

    OPEN = "j"  # issue
    LEVEL_RUNS = "z"
    LIST = "I"  # offset
    SHOW = "J"  # issue
    JUDGE = "Z"  # issue, the new state's place in STATES


def alert_text(reader: Reader, number: int, alert: Alert, run: Run) -> str:
    is_lost = isinstance(alert, LostContact)
    steps = last_steps(reader, run, _LAST_STEPS, before=number) if is_lost else []
    remark = reader.issue_remark(number)
    return alert_html(alert, run, "" if remark == "new" else remark, steps)
