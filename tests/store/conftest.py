import contextlib
import json
from pathlib import Path

import pytest

from calldebug._event import parse_event
from domain.calls import Incoming
from domain.usage import estimate, wants_price
from store.db.database import Database
from store.write.events import Rules, record
from tests.support.postgres import postgres_database
from tests.support.running_bot import _migrated_database

NOW = 1_800_000_000.0


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path / 'a folder' / 'bot.db'}"
    else:
        with postgres_database() as address:
            yield address


@pytest.fixture
def database(url):
    if url.startswith("sqlite"):
        file = Path(url.removeprefix("sqlite:///"))
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(_migrated_database())
    with contextlib.closing(Database.open(url)) as opened:
        yield opened


def incoming(raw, now=NOW):
    event = parse_event(raw, now=now)
    body = json.dumps(event.to_wire(), ensure_ascii=False, separators=(",", ":"))
    return Incoming(event, body, estimated_usd=estimate(event) if wants_price(event) else None)


@pytest.fixture
def add(database):
    """Store events, and return their numbers: False for a duplicate."""

    def add(*events, now=NOW):
        with database.writing() as connection:
            results = record(connection, [incoming(raw, now) for raw in events], Rules(), now)
        return [stored.number if stored else False for stored in results]

    return add
