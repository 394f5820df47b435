import io
import math

import pytest
from PIL import Image

from formatters.export.timeline import Bar, draw_timeline

START = 1_800_000_000
RED, BLUE = (0xD1, 0x24, 0x2F), (0x3B, 0x82, 0xC4)


def bar(number, start, end, status="ok", agent="coder", label="read"):
    return Bar(number, label, agent, START + start, None if end is None else START + end, status)


def picture(bars, title="run", now=START + 100):
    png = draw_timeline(title, bars, now)
    image = Image.open(io.BytesIO(png))
    # Telegram's limits for a photo.
    assert len(png) < 10_000_000
    assert sum(image.size) <= 10_000
    assert max(image.size) / min(image.size) <= 20
    return image


def pixels(image, colour):
    chart = image.crop((0, 140, *image.size))  # below the legend
    return {found: count for count, found in chart.getcolors(1 << 20)}.get(colour, 0)


def test_a_failure_is_red_and_nothing_else_is():
    assert pixels(picture([bar(1, 0, 5), bar(2, 5, 9, "error")]), RED) > 1000
    assert pixels(picture([bar(1, 0, 5), bar(2, 5, 9)]), RED) == 0


def test_a_longer_call_has_a_longer_bar():
    short, long = (pixels(picture([bar(1, 0, end), bar(2, 9, 10)]), BLUE) for end in (1, 5))
    assert long > 2.5 * short


@pytest.mark.parametrize("agents", [1, 8, 5000])
def test_five_thousand_calls_fit_on_a_phone(agents):
    bars = [bar(n, n / 10, n / 10 + n % 7, agent=f"agent {n % agents}") for n in range(5000)]
    image = picture([*bars, bar(5001, 250, 250, "error", "agent 0")])
    assert image.height <= 2 * image.width
    assert pixels(image, RED) > 100


def test_cyrillic_letters_have_glyphs_of_their_own():
    drawn = {picture([bar(1, 0, 1, label=letter)]).tobytes() for letter in "жщ\U0010fffd"}
    assert len(drawn) == 3


@pytest.mark.parametrize(
    "bars",
    [
        [bar(1, 0, 0)],
        [bar(1, 5, -5)],
        [bar(1, 0, None), bar(2, 500, None, "running")],
        [bar(1, math.nan, math.nan), bar(2, -math.inf, math.inf), bar(3, 1e300, 1e308)],
        [bar(1, 0, 1, "unheard of", "", "\x00\n\ud83d" + "long " * 10_000)],
    ],
)
def test_absurd_calls_are_still_drawn(bars):
    assert pixels(picture(bars, title="\n" * 500), BLUE) > 0


def test_a_run_with_no_calls_is_a_valid_photo():
    assert picture([]).format == "PNG"


@pytest.mark.parametrize("stray", [bar(3, -START, -START, "error"), bar(3, 1, None, "running")])
def test_a_wrong_clock_or_an_abandoned_call_does_not_squeeze_the_rest(stray):
    calls = [bar(1, 0, 5), bar(2, 5, 10)]
    with_stray = picture([*calls, stray], now=START + 1e6)
    assert pixels(with_stray, BLUE) > 0.4 * pixels(picture(calls), BLUE)
