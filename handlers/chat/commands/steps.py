"""Commands that explain a run: Steps, Previous, Next, Why, Prompt and Compare."""

from domain.calls import Call, joined
from domain.conversation import read_turn
from domain.runs import Run
from domain.steps import StepPage
from formatters.export.run_report import conversation_markdown
from formatters.html import code, fits
from formatters.telegram.comparison import comparison_html
from formatters.telegram.renderer import Rendered
from formatters.telegram.steps import step_lines
from formatters.telegram.summaries import run_title
from formatters.telegram.turns import CONTENT_OMITTED, prompt_html, turn_html
from handlers.chat.access import Refused
from handlers.chat.request import Answer, Request, say
from handlers.views.messages import Button, DeliveryButton, Outgoing, ReplyButton, button, one_row
from handlers.views.runs import NothingToCompare, call_file, comparison_of, text_file
from handlers.views.steps import run_ends
from store.read.lists import NoNumber

_PAGE = 10
_AFTER = 3  # steps shown after the one that was asked for
_LONG_RUN = 40  # calls
_LAST_OFFSET = 100_000
_NO_TURNS = "No model calls were reported in this run"


def number_of(request: Request, word: str) -> int:
    try:
        return request.reader.lists.number_of(word)
    except NoNumber as error:
        raise Refused(str(error)) from None


def run_of(request: Request, number: int) -> Run:
    """Return the run with this number, or the run of the call with this number."""
    call = request.reader.calls.find(number)
    return request.run(call.run if call else number)


def of_run(request: Request, number: int, offset: int) -> Answer:
    """Show a good run's first steps, or another's last. Only old buttons have an offset."""
    run = request.run(number)
    if offset > 0:
        passed = request.reader.steps.adjacent(number, None, min(offset, _LAST_OFFSET), back=False)
        return _page(request, run, passed[-1] if passed else None, back=False)
    return _page(request, run, None, back=run.status != "ok")


def around(request: Request, number: int) -> Answer:
    call = request.call(number)
    later = request.reader.steps.adjacent(call.run, call, _AFTER + 1, back=False)
    return _page(request, request.run(call.run), next(iter(later[_AFTER:]), None), back=True)


def page(request: Request, number: int, step: int, back: int) -> Answer:
    run = request.run(number)
    return _page(request, run, request.reader.calls.find(step), back=bool(back))


def _page(request: Request, run: Run, call: Call | None, *, back: bool) -> Answer:
    # Twice a page, as turns that only ask for calls take no line.
    shown = request.reader.steps.page(run, call, _PAGE * 2, back=back)
    if call is not None and len(shown.steps) < _PAGE:  # a whole page at either end
        back = not back
        shown = request.reader.steps.page(run, None, _PAGE * 2, back=back)
    for count in (_PAGE, _PAGE // 2, 1):
        shown = shown.shortened(count, back=back)
        if fits(html := _steps_html(request, run, shown)):
            break

    def page_button(label: str, start: int, back: bool) -> Button:
        return button(label, ReplyButton.STEPS_FROM, run.number, start, back)

    buttons = []
    if shown.earlier and shown.steps:
        buttons += [
            page_button("« First", 0, False),
            page_button("‹ Earlier", shown.steps[0].call.number, True),
        ]
    if shown.later and shown.steps:
        buttons += [
            page_button("Later ›", shown.steps[-1].call.number, False),
            page_button("Last »", 0, True),
        ]
    elif run.ended is None:
        buttons.append(page_button("Refresh", 0, True))
    return Answer([Outgoing(html, one_row(buttons))], in_place=True)


def _steps_html(request: Request, run: Run, shown: StepPage) -> str:
    opening, ending = run_ends(request.reader, run, shown)
    after_turn = shown.earlier is not None and shown.earlier.kind == "model_call"
    lines = [*opening, *step_lines(shown.steps, after_turn), *ending]
    notes = []
    turns = [step.event for step in shown.steps if step.turn and step.event]
    if not shown.steps:
        notes.append("<i>No steps of this run are stored.</i>")
    elif turns and all(one.input is None and read_turn(one).output == [] for one in turns):
        notes.append("<i>The prompts and replies were not recorded.</i>")
    elif not turns and run.number > 0 and not has_turns(request, run):
        notes.append(f"<i>{_NO_TURNS}.</i>")
    if run.calls > _LONG_RUN and (jump_targets := request.reader.steps.jump_targets(run, 3)):
        notes.append("Jump to: " + " ".join(f"/{call.number}" for call in jump_targets))
    parts = [f"<b>Steps</b> · {run_title(run)}", "\n".join(lines), "\n".join(notes)]
    return "\n\n".join(filter(None, parts))


def has_turns(request: Request, run: Run) -> bool:
    return bool(request.reader.steps.adjacent(run.number, None, 1, back=False, turns=True))


def neighbours(request: Request, call: Call) -> list[Button]:
    return [
        button(label, ReplyButton.GET, other.number)
        for label, back in (("‹ Previous", True), ("Next ›", False))
        for other in request.reader.steps.adjacent(call.run, call, 1, back=back)
    ]


def conversation(request: Request, run: Run, turn: Call, about: Call | None = None) -> Rendered:
    reader = request.reader
    earlier, later = (reader.steps.calls_around(run, turn, back=back) for back in (True, False))
    return turn_html(reader.steps.of_calls(run, [turn])[0], earlier, later, about)


def why(request: Request, number: int) -> Answer:
    call = request.call(number)
    run = request.run(call.run)
    if (found := request.reader.steps.requesting_turn(call)) is None:
        reason = "No model call came before it" if has_turns(request, run) else _NO_TURNS
        raise Refused(f"{reason}, so I can't show what led to /{number}.")
    turn, has_asked = found
    title = f"<b>Why</b> {code(call.label or call.kind, 28)} /{number}"
    if not has_asked:
        title += (
            "\n<i>I can't tell which model call asked for it. This is the last one before it.</i>"
        )
    buttons = [
        button("Prompt", DeliveryButton.PROMPT, turn.number),
        button("Origins", DeliveryButton.ORIGINS, number),
        button("Steps", DeliveryButton.STEPS_AROUND, number),
    ]
    rendered = conversation(request, run, turn, call)
    return Answer([Outgoing(f"{title}\n{rendered.html}", one_row(buttons, turn.number))])


def prompt(request: Request, number: int) -> Answer:
    if not (parts := request.reader.events.of_call(number)):
        raise request.missing(number)
    event = joined(parts)
    if (messages := read_turn(event).input) is None:
        caption = f"The input of /{number} is in an unknown message format."
        return Answer([Outgoing(caption, attachment=call_file(number, parts))])
    if not messages:
        raise Refused(CONTENT_OMITTED)
    shown = prompt_html(number, event, messages)
    replies = [Outgoing(shown.html)]
    if shown.cut:
        file = text_file(f"prompt-{number}.txt", conversation_markdown(messages))
        replies.append(Outgoing(f"The full prompt of /{number}", attachment=file))
    return Answer(replies)


def diff(request: Request, argument: str) -> Answer:
    if not 0 < len(words := argument.split()) <= 2:
        raise Refused(
            "Give one or two run numbers: <code>/diff 12</code>, "
            "<code>/diff 12 7</code> or <code>/diff last-failed</code>"
        )
    return compare(request, *(number_of(request, word) for word in words))


def compare(request: Request, number: int, other: int | None = None) -> Answer:
    run, other_run = run_of(request, number), None if other is None else run_of(request, other)
    try:
        return say(comparison_html(*comparison_of(request.reader, run, other_run)))
    except NothingToCompare as refusal:
        return say(str(refusal))
