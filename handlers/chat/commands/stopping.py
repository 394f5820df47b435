"""/stop and the Stop button: an owner stops a run, after a tap on Confirm."""

from domain.runs import Run
from formatters.html import code
from formatters.telegram.summaries import run_figures, run_title
from handlers.chat.access import Refused
from handlers.chat.commands.steps import number_of, run_of
from handlers.chat.request import Answer, Request
from handlers.views.messages import Outgoing, ReplyButton, button
from store.write.monitoring import request_stop


def stop(request: Request, argument: str) -> Answer:
    if not argument:
        raise Refused("Give a run's number, as in <code>/stop 12</code>. /runs lists them.")
    return ask(request, number_of(request, argument))


def ask(request: Request, number: int) -> Answer:
    if request.access.origin.user is not None:  # otherwise the tap on Confirm shows who it is
        request.access.require_owner()
    run = _stoppable_run(request, number)
    lines = f"Stop {run_title(run)}?", run_figures(run, request.now), "This can't be undone."
    confirm_button = button("Confirm", ReplyButton.STOP, run.number)
    return Answer([Outgoing("\n".join(filter(None, lines)), [[confirm_button]])])


def confirm(request: Request, number: int) -> Answer:
    owner, run = request.access.require_owner(), _stoppable_run(request, number)
    request_stop(request.connection, run, owner.name or "an owner", request.now)
    text = f"Stopping {run_title(run)}. Within 20 s, its next model request or tool call ends it."
    return Answer([Outgoing(text)], in_place=True)


def _stoppable_run(request: Request, number: int) -> Run:
    run = run_of(request, number)
    if run.is_stoppable:
        return run
    if run.status != "running":
        state = {"lost": "is out of contact", "paused": "is paused"}.get(run.status, "has ended")
        raise Refused(f"{run_title(run)} {state}, so it can't be stopped.")
    if run.stopped_by:
        raise Refused(f"{code(run.stopped_by, 32)} has asked {run_title(run)} to stop already.")
    raise Refused(
        f"{run_title(run)} doesn't allow Stop. Start the agent with "
        "<code>calldebug-bot run</code>, or with <code>CALL_ALLOW_STOP=1</code>."
    )
