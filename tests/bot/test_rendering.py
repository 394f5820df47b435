import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.rendering import FormatterRunner
from calldebug._event import Event
from formatters.telegram.renderer import Renderer

CALL = Event("tool_call", name="read", output="as it came")


def test_a_formatter_that_hangs_gives_way_and_is_never_run_twice_at_once():
    release, entered, problems = threading.Event(), [], []
    renderer = Renderer(on_fallback=problems.append, run_formatter=FormatterRunner(timeout=0.05))
    renderer.register("read", lambda value: entered.append(value) or release.wait(20))
    with ThreadPoolExecutor(5) as chats:
        messages = list(chats.map(lambda number: renderer.render(number, CALL), range(10)))
    release.set()
    assert all("as it came" in message.html for message in messages)
    assert (len(entered), len(problems)) == (1, 10)


def test_formatters_that_have_used_up_their_share_rest(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("bot.rendering.time", type("Clock", (), {"monotonic": lambda: now[0]}))

    def slow(value):
        now[0] += 1.5
        return value

    run = FormatterRunner()
    with pytest.raises(TimeoutError):
        for _ in range(5):
            run(slow, 1)
    now[0] += 10
    assert run(str, 1) == "1"
