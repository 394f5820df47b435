"""A run's steps, for the messages that tell of it."""

from domain.runs import Run
from domain.steps import Step
from formatters.telegram.steps import LINE, message_line, short_line
from store.read.reader import Reader


def last_steps(reader: Reader, run: Run, count: int, before: int | None = None) -> list[str]:
    """What led up to the run's end, or to the call of that number: a line of a phone each."""
    call = reader.find_call(before) if before and before != run.number else None
    lines: list[str] = []
    for step in reader.story(run, call, count * 2 + 2, back=True).steps:
        if step.turn and not step.subagent:
            asked = [message for message in step.turn.told if message.role == "user"]
            lines += [message_line(message, LINE - 3) for message in asked[-1:]]
        if _is_news(step):
            lines.append(short_line(step))
    return lines[-count:] if count > 0 else []


def _is_news(step: Step) -> bool:
    """A turn that only asks for calls says no more than they do."""
    if step.call.kind == "model_call" and step.call.status == "ok":
        return bool(step.turn and step.turn.said.strip())
    return step.call.kind not in ("digest", "alert")
