"""Pending events as finished blocks, rendered once however many chats and plans ask."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from sqlalchemy.exc import DBAPIError

from bot.delivery.planner import Block
from calldebug._event import Event
from domain.alerting.alerts import CallAlert, read_alert
from domain.calls import joined
from domain.runs import Run
from domain.text import storable
from formatters.html import Size, measure
from formatters.telegram.failures import EventContext
from formatters.telegram.renderer import Rendered, Renderer
from formatters.yaml_view.images import has_image
from handlers.views.messages import Button, link_buttons
from handlers.views.steps import alert_text, event_context
from store.db.gate import LARGE_BYTES, Gate
from store.read.reader import Reader

_KEPT_BLOCKS = 1000
_Made = TypeVar("_Made")
_Other = TypeVar("_Other")


@dataclass(frozen=True)
class Drawn:
    html: str
    size: Size
    is_cut: bool = False
    has_image: bool = False
    links: list[Button] = field(default_factory=list)
    run: Run | None = None  # of a digest or an alert
    about_call: int | None = None  # of an alert


@dataclass
class _Kept:
    # Its own, so that a block that is slow to draw holds up only those who need it.
    gate: Gate = field(default_factory=Gate)
    is_drawn: bool = False
    drawn: Drawn | None = None


class Blocks:
    def __init__(self, renderer: Renderer, large: Gate) -> None:
        self._renderer = renderer
        self._kept = functools.lru_cache(_KEPT_BLOCKS)(lambda _key: _Kept())
        self.large = large

    def draw(self, reader: Reader, block: Block) -> Drawn | None:
        """None for a start and an end that don't fit one message, or an event just pruned."""
        last = block[-1]
        is_of_run = last.kind in ("digest", "alert") or (last.kind == "run" and not last.is_start)
        run = reader.runs.find(last.run) if is_of_run and last.run > 0 else None
        # A restored backup hands ids out again, but not with the same time of arrival.
        kept = self._kept((*((row.event, row.at) for row in block), run and run.last_event))
        if kept.is_drawn:
            return kept.drawn
        is_large = reader.events.sizes([last.number]).get(last.number, 0) > LARGE_BYTES
        with (self.large if is_large else kept.gate).held():
            if not kept.is_drawn:
                line = f"⚠️ /{last.number} is stored, but could not be shown. See /status."
                kept.drawn = self._guarded(
                    lambda: self._render(reader, block, run),
                    Drawn(line, measure(line)),
                    f"#{last.number}",
                )
                kept.is_drawn = True
            return kept.drawn

    def size(self, reader: Reader, block: Block) -> Size | None:
        drawn = self.draw(reader, block)
        return drawn.size if drawn else None

    def _guarded(self, work: Callable[[], _Made], instead: _Other, what: str) -> _Made | _Other:
        try:
            return work()
        except DBAPIError:
            raise  # the store's fault, which may pass
        except Exception as error:
            self._renderer.on_fallback(f"reading {what} raised {type(error).__name__}")
            return instead

    def _render(self, reader: Reader, block: Block, run: Run | None) -> Drawn | None:
        stored = reader.events.by_id([row.event for row in block])
        if len(stored) < len(block):
            return None
        parts = [stored[row.event] for row in block]
        number, end = block[0].number, parts[-1]
        if block[0].kind == "alert" and run:
            html = alert_text(reader, number, alert := read_alert(end), run)
            about_call = alert.call if isinstance(alert, CallAlert) else None
            return Drawn(html, measure(html), run=run, about_call=about_call)
        has_failed = end.status == "error"
        rendered: Rendered | None
        if len(parts) == 2 and not has_failed:
            rendered = self._renderer.render_call(number, parts[0], end)
        else:
            if has_failed and end.call_id:  # with its input, which may have gone out long before
                end = joined(reader.events.of_call(number, history=False) or parts)
            event = end if block[-1].is_start else _completed(reader, number, end, run)
            context = self._guarded(
                lambda: event_context(reader, number, run, has_failed=has_failed),
                EventContext(remark="its steps could not be shown"),
                f"the steps before #{number}",
            )
            rendered = self._renderer.render(number, event, context)
        if rendered is None:
            return None
        links = list({link["url"]: link for part in parts for link in part.links}.values())
        buttons = link_buttons(links)
        return Drawn(
            rendered.html,
            measure(rendered.html),
            is_cut=rendered.cut or len(buttons) < len(links),
            has_image=any(has_image(part.output) or has_image(part.input) for part in parts),
            links=buttons,
            run=run,
        )


def _completed(reader: Reader, number: int, end: Event, run: Run | None) -> Event:
    """An end on its own, with what it left to its start to say."""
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
