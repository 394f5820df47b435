"""Render waiting events as blocks, each once however many chats get it, and add their buttons."""

import asyncio
import bisect
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from bot.delivery.planner import Block, group_rows, is_too_large
from calldebug._event import CALL_KINDS, Event
from domain.alerting.alerts import CallAlert, read_alert
from domain.calls import joined
from domain.runs import Run
from domain.text import storable
from formatters.html import Size, measure
from formatters.telegram.failures import EventContext
from formatters.telegram.renderer import Rendered, Renderer
from formatters.yaml_view.images import has_image
from handlers.views.messages import (
    ROW,
    Button,
    DeliveryButton,
    Keyboard,
    button,
    in_rows,
    link_buttons,
    mute_button,
    one_row,
    run_buttons,
    stop_button,
)
from handlers.views.render_pool import Lane, RenderPool
from handlers.views.steps import alert_text, event_context
from store.chats.outbox import Pending
from store.db.database import Database
from store.db.errors import is_outage
from store.read.reader import Reader
from store.rows import Scope

log = logging.getLogger(__name__)

_CACHED_BLOCKS = 1000
_MOST_LINKS = 8


@dataclass(frozen=True)
class RenderedBlock:
    html: str
    size: Size
    is_cut: bool = False
    has_image: bool = False
    links: list[Button] = field(default_factory=list)
    run: Run | None = None  # of a digest or an alert
    about_call: int | None = None  # of an alert


_EXPIRED = RenderedBlock("", Size())


class BlockRenderer:
    def __init__(self, renderer: Renderer, pool: RenderPool) -> None:
        self._renderer = renderer
        self._pool = pool
        self._cache: dict[object, asyncio.Task[RenderedBlock | None]] = {}

    async def render(
        self, scope: Scope, rows: Sequence[Pending], *, unlimited: bool = False
    ) -> dict[Block, RenderedBlock]:
        """Render the rows in order. Give up, and return nothing, past three messages' worth."""
        waiting, total = group_rows(rows), Size()
        rendered: dict[Block, RenderedBlock] = {}
        while waiting:
            block = waiting.pop(0)
            result = await self._cached(scope, block)
            if result is None and len(block) == 2:  # the start and the end go separately
                for row in block:
                    bisect.insort(waiting, (row,), key=lambda one: min(r.event for r in one))
                continue
            rendered[block] = result or _EXPIRED
            total += rendered[block].size
            if is_too_large(total) and not unlimited:
                return {}
        return rendered

    async def _cached(self, scope: Scope, block: Block) -> RenderedBlock | None:
        # A restored backup hands ids out again, but not with the same time of arrival.
        key = tuple((row.event, row.at, row.run_version) for row in block)
        task = self._cache.pop(key, None)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = asyncio.create_task(self._render_one(scope, block))
        self._cache[key] = task
        if len(self._cache) > _CACHED_BLOCKS:
            del self._cache[next(iter(self._cache))]
        return await asyncio.shield(task)  # other chats may be waiting for it too

    async def _render_one(self, scope: Scope, block: Block) -> RenderedBlock | None:
        work = partial(render_block, renderer=self._renderer, block=block)
        try:
            return await self._pool.run(Lane.DELIVERY, scope, work)
        except Exception as error:
            if is_outage(error):
                raise
            text = report_error(self._pool.database, scope, f"/{block[0].number}", error)
            html = error_line(text, block)
            return RenderedBlock(html, measure(html))


def report_error(database: Database, scope: Scope, subject: str, error: Exception) -> str:
    """Log that something could not be rendered, add it to `/status`, and return that text."""
    text = f"{subject} could not be shown ({type(error).__name__})"
    log.warning("rendering a message raised", exc_info=error)
    database.report(text, min(scope) if scope and len(scope) == 1 else None)
    return text


def error_line(text: str, rows: Sequence[Pending]) -> str:
    mark = "❌" if rows[-1].has_failed else "⚠️"
    return f"{mark} {text}. It is stored: try <code>calldebug-bot show {rows[0].number}</code>."


def render_block(reader: Reader, renderer: Renderer, block: Block) -> RenderedBlock | None:
    """Return None if an event is out of date, or if a start and its end don't fit one message."""
    stored = reader.events.by_id([row.event for row in block])
    if len(stored) < len(block):
        return None
    parts = [stored[row.event] for row in block]
    number, last, end = block[0].number, block[-1], parts[-1]
    run = reader.runs.find(last.run) if last.is_about_run else None
    if end.status == "paused" and run and run.status != "paused":
        return None  # it would arrive after the message that says how the run went on
    has_failed = end.status == "error"
    if has_failed and end.call_id:  # add its input, which may have been sent long before
        end = joined(reader.events.of_call(number, history=False) or parts)
    # The steps have their own size limit, and a failure must not wait for the large lane.
    reader = reader.without_size_limit()
    if last.kind == "alert" and run:
        html = alert_text(reader, number, alert := read_alert(end), run)
        about_call = alert.call if isinstance(alert, CallAlert) else None
        return RenderedBlock(html, measure(html), run=run, about_call=about_call)
    rendered: Rendered | None
    if len(parts) == 2 and not has_failed:
        rendered = renderer.render_call(number, parts[0], end)
    else:
        event = end if last.is_start else _with_start_fields(reader, number, end, run)
        try:
            context = event_context(reader, number, run, has_failed=has_failed)
        except Exception as error:  # the failure itself matters more than the steps before it
            if is_outage(error):
                raise
            renderer.on_fallback(
                f"reading the steps before #{number} raised {type(error).__name__}"
            )
            context = EventContext(remark="its steps could not be shown")
        rendered = renderer.render(number, event, context)
    if rendered is None:
        return None
    links = list({link["url"]: link for part in parts for link in part.links}.values())
    buttons = link_buttons(links)
    return RenderedBlock(
        rendered.html,
        measure(rendered.html),
        is_cut=rendered.cut or len(buttons) < len(links),
        has_image=any(has_image(part.output) or has_image(part.input) for part in parts),
        links=buttons,
        run=run,
    )


def _with_start_fields(reader: Reader, number: int, end: Event, run: Run | None) -> Event:
    """Fill in the name, agent and duration of an end that is shown without its start."""
    if run is not None:
        return end if end.name or end.agent else replace(end, name=run.name or None)
    call = reader.calls.find(number) if end.call_id else None
    if call is None:
        return end
    if storable(end.label) != call.label:  # where they differ, a call goes by its start's name
        end = replace(end, name=call.label or None, server=None)
    return replace(
        end,
        agent=call.agent or None,
        duration_ms=call.duration_ms if end.duration_ms is None else end.duration_ms,
    )


def block_keyboard(shown: Mapping[Block, RenderedBlock], *, has_buttons: bool) -> Keyboard:
    """Return one row. Other buttons are under More, or behind a block's tappable number."""
    numbers = {block[0].number for block in shown}
    is_shared = len(numbers) > 1
    own: list[Button] = []
    links: list[Button] = []
    for block, rendered in shown.items():
        tag = f" /{block[0].number}" if is_shared else ""
        links += [Button(link.label + tag, url=link.url) for link in rendered.links]
        if is_shared:
            own += _multi_call_buttons(block[0], rendered, tag)
        else:
            own += _single_call_buttons(block[-1], rendered)
        if rendered.has_image:
            own.append(button(f"Image{tag}", DeliveryButton.IMAGE, block[0].number))
    if not has_buttons:  # nothing else leads to the links
        return in_rows(list(dict.fromkeys(links))[:_MOST_LINKS])
    buttons = list(dict.fromkeys(own + links))
    has_more = len(buttons) > ROW or any(rendered.run for rendered in shown.values())
    return one_row(buttons, numbers.pop() if has_more and len(numbers) == 1 else None)


def _single_call_buttons(row: Pending, rendered: RenderedBlock) -> list[Button]:
    run, buttons = rendered.run, []
    if run and row.kind == "alert":
        if about := rendered.about_call:
            buttons.append(button(f"Open /{about}", DeliveryButton.GET, about))
        steps, *others = run_buttons(run)
        return [*stop_button(run), *buttons, steps, *mute_button(run, is_muted=False), *others]
    if run:
        return run_buttons(run, row.number if rendered.is_cut or row.has_failed else None)
    if row.has_failed and row.run > 0:
        if row.kind in CALL_KINDS:
            buttons.append(button("Why", DeliveryButton.WHY, row.number))
        elif row.kind == "model_call":
            buttons.append(button("Prompt", DeliveryButton.PROMPT, row.number))
        buttons.append(button("Steps", DeliveryButton.STEPS_AROUND, row.number))
    if rendered.is_cut:
        buttons.append(button("Full", DeliveryButton.FULL, row.number))
    return buttons


def _multi_call_buttons(row: Pending, rendered: RenderedBlock, tag: str) -> list[Button]:
    run = rendered.run
    buttons = [button(f"Steps /{run.number}", DeliveryButton.STEPS, run.number, 0)] if run else []
    if run and row.kind == "alert":
        buttons = stop_button(run, f" /{run.number}") + buttons
    if rendered.is_cut:
        buttons.append(button(f"Full{tag}", DeliveryButton.FULL, row.number))
    return buttons
