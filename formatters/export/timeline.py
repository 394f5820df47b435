"""Draw a run as a picture for a phone: a bar for each call on a time axis, grouped by agent."""

import io
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Final

from PIL import Image, ImageDraw, ImageFont

from formatters.text import duration_text, plural, visible_line

# A phone shows this at about 0.4 of its size, which leaves the text at 11 points.
_WIDTH: Final = 1000
_TALLEST: Final = 2400  # the canvas, which is cropped to what was drawn
_MARGIN: Final = 28
_TEXT_SIZE: Final = 28
_ROW: Final = 42
_NAME_COLUMN: Final = 380
_THINNEST_BAR: Final = 4

_MOST_NAMED_ROWS: Final = 26
_MOST_GROUPS: Final = 8
_LANES: Final = 24  # shared among the groups
_LISTED: Final = 3
_FARTHEST: Final = 30 * 86_400  # from the run's middle; beyond it, a clock was wrong
_LATEST: Final = 1e12
_TICK_SECONDS: Final = (
    *(0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30)),
    *(3600 * hours for hours in (1, 2, 6, 12, 24, 48, 120, 240, 480)),
)

_INK, _FAINT_INK, _GRID, _BAND = "#1b1f24", "#57606a", "#d8dee4", "#eef1f4"
# In drawing order, so that a failure is never hidden.
_COLOURS: Final = {
    "ok": "#3b82c4",
    "cancelled": "#9aa4af",
    "running": "#e8a317",
    "error": "#d1242f",
}
_STATUS_WORDS: Final = {"error": "failed"}


@dataclass(frozen=True)
class Bar:
    """One call. Times are epoch seconds, and `agent` names the group that it is drawn in."""

    number: int
    label: str
    agent: str
    started: float
    ended: float | None
    status: str
    is_agent: bool = False


def draw_timeline(title: str, bars: Sequence[Bar], now: float) -> bytes:
    """Return a PNG. A short run names every call; a long one packs them into lanes."""
    bars = sorted((_validated(bar, now) for bar in bars), key=lambda bar: (bar.started, bar.number))
    picture = _Picture(bars)
    picture.heading(title)
    if bars:
        picture.chart()
        picture.footer()
    return picture.png()


def _validated(bar: Bar, now: float) -> Bar:
    """Give it finite times, an end that is not before its start, and a known status."""

    def finite(seconds: float, default: float) -> float:
        return seconds if abs(seconds) <= _LATEST else default  # false for NaN too

    started = finite(bar.started, 0)
    open_end = now if bar.status == "running" else started
    ended = max(started, finite(open_end if bar.ended is None else bar.ended, started))
    status = bar.status if bar.status in _COLOURS else "ok"
    return replace(bar, started=started, ended=ended, status=status)


def _end(bar: Bar) -> float:
    return bar.started if bar.ended is None else bar.ended


def _took(bar: Bar) -> str:
    text = duration_text((_end(bar) - bar.started) * 1000)
    return f"{text}…" if bar.status == "running" else text


def _time_range(bars: list[Bar]) -> tuple[float, float]:
    """Choose the axis, ignoring wrong clocks and limiting calls that were left open."""
    if not bars:
        return 0, 1
    middle = statistics.median_high(bar.started for bar in bars)
    times = [bar.started for bar in bars] + [_end(bar) for bar in bars if bar.status != "running"]
    near = [time for time in times if abs(time - middle) <= _FARTHEST]
    first, last = min(near), max(near)
    open_until = max((_end(bar) for bar in bars if bar.status == "running"), default=last)
    last = max(last, min(open_until, last + (last - first or _FARTHEST)))
    return first, max(last, first + 0.001)


def _groups(bars: list[Bar]) -> list[tuple[str, list[Bar]]]:
    """Group by agent. Past the limit, the failing and the busiest agents keep their names."""
    groups: dict[str, list[Bar]] = {}
    for bar in bars:
        groups.setdefault(bar.agent, []).append(bar)
    if len(groups) <= _MOST_GROUPS:
        return list(groups.items())
    ranked = sorted(groups, key=lambda name: (-_failures(groups[name]), -len(groups[name])))
    kept = set(ranked[: _MOST_GROUPS - 1])
    rest = (f"{len(groups) - len(kept):,} other agents", [b for b in bars if b.agent not in kept])
    return [*((name, members) for name, members in groups.items() if name in kept), rest]


def _failures(bars: list[Bar]) -> int:
    return sum(bar.status == "error" for bar in bars)


def _calls_text(bars: list[Bar]) -> str:
    return plural(len(bars), "call")


def _lanes(bars: list[Bar], most: int) -> list[list[Bar]]:
    """Put overlapping calls in separate lanes, up to `most` lanes."""
    lanes: list[list[Bar]] = []
    busy_until: list[float] = []
    for bar in bars:
        index = next((i for i, until in enumerate(busy_until) if until <= bar.started), None)
        if index is None and len(lanes) < most:
            index = len(lanes)
            lanes.append([])
            busy_until.append(bar.started)
        elif index is None:
            index = busy_until.index(min(busy_until))
        lanes[index].append(bar)
        busy_until[index] = max(busy_until[index], _end(bar))
    return lanes


def _tick_text(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= size and seconds % (size / 2) == 0:
            return f"{seconds / size:g}{unit}"
    return f"{seconds:g}s"


class _Picture:
    """Draws from the top down."""

    def __init__(self, bars: list[Bar]) -> None:
        self._bars = bars
        self._image = Image.new("RGB", (_WIDTH, _TALLEST), "white")
        self._draw = ImageDraw.Draw(self._image)
        # Pillow's own font has no Cyrillic. Fonts are not shared, as threads may draw at once.
        font = (files("formatters") / "fonts" / "DejaVuSansCondensed.ttf").read_bytes()
        self._font = ImageFont.truetype(io.BytesIO(font), _TEXT_SIZE)
        self._title_font = ImageFont.truetype(io.BytesIO(font), 40)
        self._y = _MARGIN
        self._groups = _groups(bars)
        self._named = len(bars) + len(self._groups) <= _MOST_NAMED_ROWS
        self._left = _MARGIN + _NAME_COLUMN if self._named else _MARGIN
        self._right = _WIDTH - _MARGIN
        self._first, self._last = _time_range(bars)
        # An agent is always slower than its own calls, and so says nothing.
        tools = [bar for bar in bars if not bar.is_agent] or bars
        self._slowest = sorted(tools, key=lambda bar: bar.started - _end(bar))[:_LISTED]

    def heading(self, title: str) -> None:
        title = self._fitted(title, _WIDTH - 2 * _MARGIN, self._title_font)
        self._draw.text((_MARGIN, self._y), title, _INK, self._title_font)
        self._y += 56
        x = self._text(_MARGIN, _calls_text(self._bars), _FAINT_INK) + 28
        for status, colour in _COLOURS.items():
            if count := sum(bar.status == status for bar in self._bars):
                self._draw.rectangle((x, self._y + 11, x + 20, self._y + 31), colour)
                x = self._text(x + 28, f"{count:,} {_STATUS_WORDS.get(status, status)}") + 24
        self._y += _ROW + 12

    def chart(self) -> None:
        ticks = self._ticks()
        for x, text in ticks:
            width = self._font.getlength(text)
            self._text(max(_MARGIN, min(x - width / 2, self._right - width)), text, _FAINT_INK)
        self._y += _ROW
        most_lanes = min(8, _LANES // len(self._groups))
        for name, members in self._groups:
            self._group_heading(name, members)
            rows = [[bar] for bar in members] if self._named else _lanes(members, most_lanes)
            for x, _ in ticks:
                self._draw.line((x, self._y, x, self._y + len(rows) * _ROW), _GRID, 2)
            for row in rows:
                self._row(row)
                self._y += _ROW

    def footer(self) -> None:
        self._list("Slowest", self._slowest, ranked=True)
        failed = [bar for bar in self._bars if bar.status == "error"]
        if failed and not self._named:
            heading = "Last failed" if len(failed) > _LISTED else "Failed"
            self._list(heading, failed[-_LISTED:], ranked=False)
        outside = [bar for bar in self._bars if bar.started < self._first or _end(bar) > self._last]
        if outside:
            self._text(_MARGIN, f"Cut at the axis's edge: {_calls_text(outside)}", _FAINT_INK)
            self._y += _ROW

    def png(self) -> bytes:
        file = io.BytesIO()
        self._image.crop((0, 0, _WIDTH, self._y + _MARGIN)).save(file, "PNG", compress_level=3)
        return file.getvalue()

    def _list(self, heading: str, bars: list[Bar], ranked: bool) -> None:
        self._y += 16
        self._text(_MARGIN, heading, _FAINT_INK)
        self._y += _ROW
        for rank, bar in enumerate(bars, 1):
            if ranked:
                self._badge(_MARGIN + 17, rank)
            start = self._text(self._right, _took(bar), anchor="rm")
            self._label(bar, _MARGIN + 46 if ranked else _MARGIN, until=start - 20)
            self._y += _ROW

    def _label(self, bar: Bar, x: float, until: float) -> None:
        ink = _COLOURS["error"] if bar.status == "error" else _INK
        self._text(x, f"#{bar.number} {bar.label}", ink, until=until)

    def _ticks(self) -> list[tuple[float, str]]:
        length, most = self._last - self._first, 4 if self._named else 6
        interval = next(
            (interval for interval in _TICK_SECONDS if length / interval <= most), length
        )
        offsets = [round(interval * index, 3) for index in range(math.floor(length / interval) + 1)]
        return [(self._x(self._first + offset), _tick_text(offset)) for offset in offsets]

    def _group_heading(self, name: str, bars: list[Bar]) -> None:
        self._draw.rectangle((0, self._y, _WIDTH, self._y + _ROW - 1), _BAND)
        x = self._text(self._right, _calls_text(bars), _FAINT_INK, anchor="rm")
        if failed := _failures(bars):
            x = self._text(x - 20, f"{failed:,} failed", _COLOURS["error"], anchor="rm")
        self._text(_MARGIN, name or "calls", until=x - 20)
        self._y += _ROW

    def _row(self, bars: list[Bar]) -> None:
        order = list(_COLOURS)
        for bar in sorted(bars, key=lambda bar: order.index(bar.status)):
            left, right = self._edges(bar)
            # A failure stands taller, so that colour is not its only sign.
            inset = 2 if bar.status == "error" else 8
            box = (left, self._y + inset, right, self._y + _ROW - inset)
            self._draw.rectangle(box, _COLOURS[bar.status])
            if self._named:
                self._name(bar, left, right)
        for rank, bar in enumerate(self._slowest, 1):
            if not self._named and bar in bars:
                left, right = self._edges(bar)
                self._badge((left + right) / 2 if right - left > 50 else left - 19, rank)

    def _name(self, bar: Bar, left: float, right: float) -> None:
        self._label(bar, _MARGIN, until=self._left - 12)
        room = self._font.getlength(_took(bar)) + 16
        if right + room <= self._right:
            self._text(right + 8, _took(bar), _FAINT_INK)
        elif left - room >= self._left:
            self._text(left - 8, _took(bar), _FAINT_INK, anchor="rm")
        else:
            ink = "white" if bar.status in ("ok", "error") else _INK
            self._text(left + 8, _took(bar), ink)

    def _badge(self, x: float, rank: int) -> None:
        centre = (max(x, 18), self._y + _ROW / 2)
        self._draw.circle(centre, 17, _INK, "white", 2)
        self._draw.text(centre, str(rank), "white", self._font, anchor="mm")

    def _x(self, time: float) -> float:
        share = min(1, max(0, (time - self._first) / (self._last - self._first)))
        return self._left + share * (self._right - self._left)

    def _edges(self, bar: Bar) -> tuple[float, float]:
        left = self._x(bar.started)
        return left, max(self._x(_end(bar)) - 2, left + _THINNEST_BAR - 1)

    def _text(
        self, x: float, text: str, ink: str = _INK, *, anchor: str = "lm", until: float = _WIDTH
    ) -> float:
        """Writes on the current row, and returns where the text's other end is."""
        text = self._fitted(text, until - x if anchor == "lm" else x, self._font)
        self._draw.text((x, self._y + _ROW / 2), text, ink, self._font, anchor=anchor)
        return x + self._font.getlength(text) * (1 if anchor == "lm" else -1)

    @staticmethod
    def _fitted(text: str, room: float, font: ImageFont.FreeTypeFont) -> str:
        text = visible_line(text, 90)
        while len(text) > 1 and font.getlength(text) > room:
            text = text[:-2] + "…"
        return text
