"""Render a run's steps in a line or two each."""

from dataclasses import replace

from calldebug._event import ABSENT, CALL_KINDS
from domain.conversation import Message
from domain.replies import BAD_REPLIES, EMPTY
from domain.steps import LARGE_RESULT, Step
from formatters.html import code, plain_text
from formatters.telegram.prose.fragments import Fragment, fragments_html, without_autolinks
from formatters.telegram.summaries import INDENT, both_ends, call_icon, tokens_text
from formatters.text import plural
from formatters.yaml_view.readable import one_line_view

LINE = 40  # characters across a phone
ROLE_ICONS = {"system": "⚙️", "user": "👤", "assistant": "🤖", "tool": "↩️"}
_NESTED = "┆ "


def step_lines(steps: list[Step], after_turn: bool = False) -> list[str]:
    """Render the steps. A subagent's are indented under its name."""
    lines, speaker = [], ""
    for place, step in enumerate(steps):
        margin = _NESTED if step.subagent else ""
        if step.subagent not in ("", speaker):
            lines.append(f"{margin}<i>in</i> {code(step.subagent, 32)}")
        speaker = step.subagent
        for message in [*step.turn.system[:1], *step.turn.told[-3:]] if step.turn else []:
            # Between two turns with no call, only the model's input has the results.
            if message.role != "tool" or after_turn:
                lines.append(margin + message_line(message, LINE * 2 - 8))
        cause = step.call.cause
        if step.call.kind == "digest" and cause and place and cause == steps[place - 1].call.cause:
            lines.append(f"{_head(step)} The run failed with that error")
        elif not step.is_redundant(steps[place:]):
            lines += [margin + line for line in _wide_lines(step) + warnings(step)]
        after_turn = step.call.kind == "model_call"
    return lines


def short_line(step: Step) -> str:
    """Render a step within one line of a phone."""
    head = _NESTED + _head(step) if step.subagent else _head(step)
    room = LINE - len(head) - 1
    if step.call.kind not in CALL_KINDS:
        return f"{head} {words(_summary(step), room)}"
    outcome = _outcome(step)
    label = code(_label(step), max(room - len(outcome) - 3, room // 2) if outcome else room)
    room -= len(plain_text(label)) + 3
    return f"{head} {label}" + (f" → {words(outcome, room)}" if outcome else "")


def warnings(step: Step) -> list[str]:
    """Warn of trimmed history or a bad reply, neither of which raises an error."""
    lines = []
    if step.dropped:
        lines.append(f"✂️ <b>{plural(step.dropped, 'message')} dropped from the history</b>")
    if (bad := step.bad_reply) and bad != EMPTY:  # that step's own line says so
        lines.append(f"{'✂️' if bad == 'cut' else '⚠️'} <b>{BAD_REPLIES[bad]}</b>")
    return lines


def message_line(message: Message, limit: int) -> str:
    text = one_line_view(message.content) if message.role == "tool" else message.text
    return f"{ROLE_ICONS[message.role]} {words(text or '(empty)', limit)}"


def words(text: str, limit: int) -> str:
    """Render an agent's text on one line, with nothing that Telegram would make tappable."""
    line = code(text, limit)
    fragments = [
        replace(one, tag=one.tag and "code")
        for one in without_autolinks([Fragment(plain_text(line))])
    ]
    # A message has few entities to spend.
    return (
        fragments_html(fragments)
        if sum(bool(fragment.tag) for fragment in fragments) <= 1
        else line
    )


def _wide_lines(step: Step) -> list[str]:
    call, head = step.call, _head(step)
    if call.kind not in CALL_KINDS:
        tokens = f" · <b>{tokens_text(step.large_prompt)} tokens</b>" if step.large_prompt else ""
        room = LINE * 2 - 8 - len(head + plain_text(tokens))
        return [f"{head} {words(_summary(step), room)}{tokens}"]
    first = f"{head} {code(_label(step), 28)}"
    if step.failed_inside:
        first += f" · <b>{step.failed_inside:,} failed inside</b>"
    elif call.status == "error" and step.event and step.event.input:  # any of them may be why
        first += f" {words(one_line_view(step.event.input), LINE * 3 - len(plain_text(first)))}"
    elif call.hint:
        first += f" {words(both_ends(call.hint, max(LINE - 2 - len(plain_text(first)), 14)), LINE)}"
    if not (outcome := _outcome(step)):
        return [first]
    if len(plain_text(first)) + len(outcome) + 3 <= LINE:
        return [f"{first} → {words(outcome, LINE)}"]
    return [first, f"{INDENT}→ {words(outcome, LINE * 2 - 12 if call.cause else LINE - 5)}"]


def _head(step: Step) -> str:
    return f"{call_icon(step.call)} /{step.call.number}"


def _label(step: Step) -> str:
    return step.call.label or step.call.kind.replace("_", " ")


def _outcome(step: Step) -> str:
    call, event = step.call, step.event
    if call.cause or call.status == "cancelled":
        return call.cause or "cancelled"
    if event is None or event.output is ABSENT:
        return "(not shown here)" if event is None and call.end_event is not None else ""
    size = step.result_size
    return (f"{size // 1000:,} kB: " if size > LARGE_RESULT else "") + one_line_view(event.output)


def _summary(step: Step) -> str:
    """Summarise a step that is not a tool or agent call."""
    call, event, turn = step.call, step.event, step.turn
    if call.cause:
        return call.cause
    if turn is not None:
        names = ", ".join(dict.fromkeys(asked.name for asked in turn.tool_calls))
        thought = turn.reasoning.strip() and f"💭 {turn.reasoning[: LINE * 8]}"
        if said := turn.said.strip() or thought or (names and f"calls {names}"):
            return said
        return "(an empty reply)" if turn.output else _label(step)
    if event is None or call.kind == "alert":
        return _label(step)
    payload = event.input if event.output is ABSENT else event.output
    return _label(step) if payload is None else one_line_view(payload)
