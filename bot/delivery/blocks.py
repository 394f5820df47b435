"""Pending events as finished blocks, rendered once however many chats and plans ask."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field, replace

from bot.delivery.planner import Block
from calldebug._event import Event
from domain.alerts import CallAlert, read_alert
from domain.runs import Run
from formatters.telegram.alerts import alert_html
from formatters.telegram.renderer import Rendered, Renderer
from formatters.telegram.summaries import digest_figures
from formatters.text.html import Size, measure
from formatters.yaml_view.images import has_image
from handlers.views.buttons import link_buttons
from handlers.views.outgoing import Button
from store.read.reader import Reader

_KEPT_BLOCKS = 1000


@dataclass(frozen=True)
class Drawn:
    html: str
    size: Size
    is_cut: bool = False
    has_image: bool = False
    links: list[Button] = field(default_factory=list)
    run: Run | None = None  # of a digest or an alert
    about_call: int | None = None  # of an alert


class Blocks:
    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._kept: OrderedDict[tuple[object, ...], Drawn | None] = OrderedDict()
        # Also keeps users' formatters from being called by two threads at once.
        self._lock = threading.Lock()

    def draw(self, reader: Reader, block: Block) -> Drawn | None:
        """None for a start and an end that don't fit one message, or an event just pruned."""
        last = block[-1]
        is_of_run = last.kind in ("digest", "alert") or (last.kind == "run" and not last.is_start)
        run = reader.find_run(last.run) if is_of_run and last.run > 0 else None
        failure = reader.find_call(run.last_failure or 0) if run and last.has_failed else None
        figures = digest_figures(run, failure) if run else ""
        # A restored backup hands ids out again, but not with the same time of arrival.
        key = (*((row.event, row.at) for row in block), figures)
        with self._lock:
            if key not in self._kept:
                self._kept[key] = self._render(reader, block, run, figures)
                if len(self._kept) > _KEPT_BLOCKS:
                    self._kept.popitem(last=False)
            return self._kept[key]

    def size(self, reader: Reader, block: Block) -> Size | None:
        drawn = self.draw(reader, block)
        return drawn.size if drawn else None

    def _render(self, reader: Reader, block: Block, run: Run | None, figures: str) -> Drawn | None:
        stored = reader.events_by_id([row.event for row in block])
        if len(stored) < len(block):
            return None
        parts = [stored[row.event] for row in block]
        number = block[0].number
        if block[0].kind == "alert" and run:
            html = alert_html(alert := read_alert(parts[0]), run)
            about_call = alert.call if isinstance(alert, CallAlert) else None
            return Drawn(html, measure(html), run=run, about_call=about_call)
        rendered: Rendered | None
        if len(parts) == 2:
            rendered = self._renderer.render_call(number, parts[0], parts[1])
        else:
            event = parts[0] if block[0].is_start else _completed(reader, number, parts[0], run)
            rendered = self._renderer.render(number, event, figures)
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
    if (end.label and end.duration_ms is not None) or not end.call_id:
        return end
    call = reader.find_call(number)
    if call is None:
        return end
    return replace(
        end,
        name=end.name if end.label else call.label or None,
        agent=end.agent or call.agent or None,
        duration_ms=call.duration_ms if end.duration_ms is None else end.duration_ms,
    )
