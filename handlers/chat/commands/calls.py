"""Open one call or export its run: /get, and the buttons Full, Image, More, Trace and Timeline."""

import io
import mimetypes
import re
from typing import Any

from PIL import Image

from calldebug._event import CALL_KINDS, Event
from domain.alerting.alerts import read_alert
from domain.call_summary import identifiers
from domain.calls import Call
from domain.runs import Run
from formatters.export.documents import call_document
from formatters.export.formats import FormatError, convert, format_name
from formatters.export.timeline import Bar, draw_timeline
from formatters.html import MAX_UNITS, code, fits, pre
from formatters.paths import PathError, select
from formatters.telegram.renderer import Rendered
from formatters.telegram.summaries import call_line, run_title
from formatters.yaml_view.images import first_images, has_image
from formatters.yaml_view.readable import readable_view
from handlers.chat.access import Refused
from handlers.chat.commands import browsing, steps
from handlers.chat.request import Answer, Request
from handlers.views.messages import (
    ROW,
    Attachment,
    Button,
    DeliveryButton,
    Outgoing,
    ReplyButton,
    button,
    in_rows,
    link_buttons,
    mute_button,
    one_row,
    run_buttons,
    stop_button,
)
from handlers.views.runs import (
    call_file,
    expired_note,
    run_caption,
    run_report,
    run_stem,
    text_file,
    trace_file,
    whole_run,
)
from handlers.views.steps import alert_text, event_context

_NUMBER = re.compile(r"([#/]?[0-9]{1,15}(?![0-9])|last(?:-failed)?(?![\w-]))(.*)", re.S | re.I)
_FORMAT = re.compile(r"\s(?:--|—)?as\s+([^\s\"'”’\]]+)$", re.IGNORECASE)
_BLOCK_UNITS = 3400  # leaves room for the path above a block and the notes below it
_TABLE_ROWS = (100, 60, 40, 25, 15, 10, 5, 3)
_SUFFIXES = {"markdown": "md", "table": "txt"}
# Telegram's limits for a photo.
_PHOTO_BYTES = 10_000_000
_PHOTO_SIDES = 10_000
_PHOTO_RATIO = 20
_MOST_BARS = 10_000


def has_no_path(argument: str) -> bool:
    return (found := _NUMBER.fullmatch(argument)) is not None and not found[2]


def get(request: Request, argument: str) -> Answer:
    word, path, format = _read_argument(argument)
    number = steps.number_of(request, word)
    run = request.reader.runs.find(number)
    if not path and not format:
        return show(request, number)
    if run is not None and not path and format == "markdown":
        return markdown(request, number)
    if run is None:
        value, note = call_document(_events(request, number)), ""
    else:
        value, note = whole_run(request.reader, run)
    title = f"/{number} {code(path, 100)}" if path else f"/{number}"
    title += f"\n<i>{note}</i>" if note else ""
    name = f"{'call' if run is None else 'run'}-{number}{'-part' if path else ''}"
    try:
        value = select(value, path, bounded=True) if path else value
        return _converted(title, name, value, format) if format else _readable(title, name, value)
    except (PathError, FormatError) as error:
        raise Refused(f"{title}\n{pre(str(error))}") from None  # it may quote the payload's keys


def _read_argument(argument: str) -> tuple[str, str, str]:
    if (found := _NUMBER.fullmatch(argument)) is None:
        raise Refused(
            "Give the number from a message: <code>/get 12</code>, <code>/get last-failed</code> "
            "or <code>/get 12 .output.items as table</code>"
        )
    word, rest = found.groups()
    if (named := _FORMAT.search(rest)) is None:
        return word, rest.strip(), ""
    try:
        return word, rest[: named.start()].strip(), format_name(named[1])
    except FormatError as error:
        raise Refused(pre(str(error))) from None


def _readable(title: str, name: str, value: Any) -> Answer:
    view = readable_view(value, _BLOCK_UNITS)
    notes = f"\n<i>{' · '.join(view.notes)}</i>" if view.notes else ""
    messages = [Outgoing(f"{title}\n{pre(view.text, view.language)}{notes}")]
    if view.hides_data:
        messages.append(_file(title, name, convert(value, "yaml"), "yaml.txt"))
    return Answer(messages)


def _converted(title: str, name: str, value: Any, format: str) -> Answer:
    # A table says how many rows it shows, so it can give some up and stay in the chat.
    for rows in _TABLE_ROWS if format == "table" else _TABLE_ROWS[:1]:
        text = convert(value, format, max_lines=rows)
        if len(text) <= MAX_UNITS and text.strip():
            html = f"{title}\n{pre(text, None if format == 'table' else format)}"
            if fits(html):
                return Answer([Outgoing(html)])
    text = convert(value, format) if format == "table" else text
    return Answer([_file(title, name, text, format)])


def _file(title: str, name: str, text: str, format: str) -> Outgoing:
    return Outgoing(title, attachment=text_file(f"{name}.{_SUFFIXES.get(format, format)}", text))


def show(request: Request, number: int) -> Answer:
    reader = request.reader
    if reader.runs.find(number):
        return browsing.card(request, number)
    call, parts = request.call(number), _events(request, number, history=False)
    run = request.run(call.run)
    start = parts[0] if parts[0].status == "running" else None
    end = parts[-1] if parts[-1].status != "running" else None
    if call.kind == "alert":
        text = alert_text(request.reader, call.number, read_alert(parts[0]), run)
        rendered: Rendered | None = Rendered(text, cut=False)
    elif call.kind == "model_call":
        rendered = steps.conversation(request, run, call)
    elif call.kind == "digest" and run.number > 0:
        context = event_context(reader, number, run, has_failed=call.status == "error")
        rendered = request.renderer.render(number, parts[-1], context)
    else:
        rendered = request.renderer.render_call(number, start, end, squeeze=True)
    if rendered is None:
        raise request.missing(number)
    has_lost_start = call.start_event is not None and start is None
    note = "\n\n<i>The start of this call has expired.</i>" if has_lost_start else ""
    full = button("Full", DeliveryButton.FULL, number)
    is_browsing = button("", ReplyButton.GET, number).data in request.buttons
    if call.kind == "digest" and run.number > 0 and not is_browsing:
        buttons = run_buttons(run, number if rendered.cut or call.status == "error" else None)
    else:
        own = [full, *_attachments(number, parts)] if rendered.cut else _attachments(number, parts)
        buttons = steps.neighbours(request, call)
        if call.kind not in CALL_KINDS or steps.has_turns(request, run):
            buttons += [*_why_or_prompt(call), *own]
        else:  # with no turn to show, Why only says so, and goes last
            buttons += [*own, *_why_or_prompt(call)] if run.number > 0 else own
    has_more = run.number > 0 or len(buttons) > ROW
    keyboard = one_row(buttons, number if has_more else None)
    # The row has no room for these two, and a command is one tap as well.
    commands = []
    if rendered.cut and not any(full in row for row in keyboard):
        commands.append(f"/full{number}")
    is_failed_tool = call.status == "error" and call.kind in CALL_KINDS
    if is_failed_tool and run.number > 0 and identifiers(parts[0].input):
        commands.append(f"Where its input came from: /origins{number}")
    if commands:
        note += "\n\n" + "\n".join(commands)
    return Answer([Outgoing(rendered.html + note, keyboard)], in_place=True)


def more(request: Request, number: int) -> Answer:
    """Show every button of a call or a run."""
    call, run = request.reader.calls.find(number), steps.run_of(request, number)
    parts = request.reader.events.of_call(number, history=False)
    buttons = (
        [button("Full", DeliveryButton.FULL, number), *_attachments(number, parts)] if parts else []
    )
    if call and call.kind not in ("run", "digest", "alert"):
        buttons += [*_why_or_prompt(call), button("Steps", DeliveryButton.STEPS_AROUND, number)]
        if call.kind in CALL_KINDS:
            buttons.append(button("Origins", DeliveryButton.ORIGINS, number))
        if run.number > 0:
            buttons.append(button(f"Run /{run.number}", DeliveryButton.CARD, run.number))
        return Answer([Outgoing(call_line(call), in_rows(buttons))])
    is_muted = any(run.number in one.muted_runs for one in request.access.here)
    buttons = [
        *run_buttons(run),
        button("Slowest", DeliveryButton.SLOWEST, run.number, 0),
        button("Timeline", DeliveryButton.TIMELINE, run.number),
        button("Trace", DeliveryButton.FULL_RUN, run.number),
        button("Markdown", DeliveryButton.MARKDOWN, run.number),
        *mute_button(run, is_muted),
        *stop_button(run),
        *buttons,
    ]
    for place, (word, tag) in enumerate(browsing.TAG_WORDS.items()):
        if getattr(run, tag):
            buttons.append(button(f"Same {word}", DeliveryButton.RUNS_LIKE, run.number, place))
    return Answer([Outgoing(run_title(run), in_rows(buttons))])


def _why_or_prompt(call: Call) -> list[Button]:
    if call.kind == "model_call":
        return [button("Prompt", DeliveryButton.PROMPT, call.number)]
    return [button("Why", DeliveryButton.WHY, call.number)] if call.kind in CALL_KINDS else []


def _attachments(number: int, parts: list[Event]) -> list[Button]:
    links = {link["url"]: link for event in parts for link in event.links}
    image = [button("Image", DeliveryButton.IMAGE, number)] if has_image(_payloads(parts)) else []
    return image + link_buttons(links.values())


def full(request: Request, number: int) -> Answer:
    whole = call_file(number, _events(request, number))
    return Answer([Outgoing(f"/{number} in full", attachment=whole)])


def images(request: Request, number: int) -> Answer:
    found = first_images(_payloads(_events(request, number)))
    if not found:
        raise Refused(f"/{number} holds no image that can be decoded.")
    messages = []
    for place, (data, media_type) in enumerate(found, 1):
        name = f"call-{number}-{place}{mimetypes.guess_extension(media_type) or '.bin'}"
        messages.append(Outgoing(f"/{number}", attachment=Attachment(name, data, _is_photo(data))))
    return Answer(messages)


def _is_photo(data: bytes) -> bool:
    """Whether Telegram accepts the image as a photo. If not, it is sent as a file."""
    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP")) as picture:
            short, long = sorted(picture.size)
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
    return (
        len(data) <= _PHOTO_BYTES and short + long <= _PHOTO_SIDES and long <= short * _PHOTO_RATIO
    )


def _events(request: Request, number: int, *, history: bool = True) -> list[Event]:
    if not (found := request.reader.events.of_call(number, history=history)):
        raise request.missing(number)
    return found


def _payloads(parts: list[Event]) -> list[object]:
    return [payload for event in parts[::-1] for payload in (event.output, event.input)]


def trace(request: Request, number: int) -> Answer:
    run = request.run(number)
    file, note = trace_file(request.reader, run)
    return _sent(run, note, file)


def markdown(request: Request, number: int) -> Answer:
    run = request.run(number)
    text, note = run_report(request.reader, run)
    return _sent(run, note, text_file(f"{run_stem(run)}.md", text))


def timeline(request: Request, number: int) -> Answer:
    run = request.run(number)
    calls, stored = request.reader.lists.calls_of_run(number, _MOST_BARS)
    if not calls:
        raise Refused("This run has no calls to draw.")
    callers = {call.call_id: call.label for call in calls if call.kind == "agent_call"}
    bars = [_bar(call, call.agent or callers.get(call.parent_id) or run.name) for call in calls]
    now = run.agent_time(request.now)
    picture = Attachment(
        f"{run_stem(run)}.png",
        draw_timeline(run.title + (" · failed" if run.status == "error" else ""), bars, now),
        is_photo=True,
    )
    cut = f"The last {len(calls):,} of {stored:,} calls. " if stored > len(calls) else ""
    return _sent(run, (cut + expired_note(run.calls - stored)).strip(), picture)


def _bar(call: Call, agent: str) -> Bar:
    ended = None if call.is_open else call.started + (call.duration_ms or 0) / 1000
    return Bar(
        call.number,
        call.label or call.kind,
        agent,
        call.started,
        ended,
        call.status,
        call.kind == "agent_call",
    )


def _sent(run: Run, note: str, attachment: Attachment) -> Answer:
    return Answer([Outgoing(run_caption(run, note), attachment=attachment)])
