import pytest

from tests.support.chatting import OWNER, chatting
from tests.support.telegram import FakeTelegram


@pytest.fixture
async def telegram():
    async with FakeTelegram(flood_limits=False) as fake:
        yield fake


@pytest.fixture
async def chat(telegram):
    """A bot with one owner, and no chat subscribed yet."""
    async with chatting(telegram, ALLOWED_USERS=OWNER) as phone:
        yield phone
