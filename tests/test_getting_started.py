"""The failure that the first page shows is the one that the demo gives."""

import asyncio
import os
import re
import sys
from pathlib import Path

import pytest

from tests.support.chatting import OWNER, chatting, labels
from tests.support.telegram import FakeTelegram

ROOT = Path(__file__).parents[1]


def without_varying_figures(text):
    return re.sub(r"[\d.]+m?s\b|\d+ library", "", text).split()


@pytest.mark.slow
async def test_the_page_shows_the_demos_failure_and_its_buttons():
    page = (ROOT / "docs/getting-started.md").read_text()
    settings = {"ALLOWED_USERS": OWNER, "TELEGRAM_DEBUG_CHAT_ID": OWNER, "CALL_LEVEL": "runs"}
    async with FakeTelegram(flood_limits=False) as telegram, chatting(telegram, **settings) as chat:
        demo = sys.executable, ROOT / "examples/demo.py"
        env = os.environ | {"CALL_URL": chat.bot.url}
        await (await asyncio.create_subprocess_exec(*demo, env=env)).wait()
        await chat.bot.service.drain(10)
        [failure] = (one for one in telegram.messages() if one.text.startswith("❌"))
    shown = re.search(r"```text\n(.*?)```", page, re.DOTALL)[1]
    assert without_varying_figures(failure.text) == without_varying_figures(shown)
    assert set(re.findall(r"^- \*\*(\w+)\*\*", page, re.MULTILINE)) <= set(labels(failure))
