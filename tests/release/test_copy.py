"""`calldebug-bot copy` moves everything, and neither it nor `export` leaves a file for others."""

import os
import subprocess
import sys
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from sqlalchemy import inspect, select

from store.db import tables
from store.db.database import Database
from store.traces import traces
from tests.release.databases import FILES
from tests.support.bot_process import run_bot_command
from tests.support.postgres import postgres_database

pytestmark = pytest.mark.slow


@pytest.fixture
def files():
    return FILES.with_name("0004")


def contents(url):
    with closing(Database.open(url)) as database, database.reading() as connection:
        names = set(inspect(connection).get_table_names()) - {"alembic_version", "state"}
        rows = {
            name: connection.execute(select(tables.metadata.tables[name])).all() for name in names
        }
        return {name: sorted(map(repr, rows[name])) for name in names}


@pytest.mark.parametrize("kind", ["file", "postgresql"])
def test_every_row_is_copied_and_never_over_another_database(old, kind):
    before, env = contents(old["url"]), {"CALL_DATABASE_URL": old["url"]}
    with nullcontext("new.db") if kind == "file" else postgres_database() as target:
        url = "sqlite:///new.db" if kind == "file" else target
        assert run_bot_command("copy", target, env=env).stderr == ""
        again = run_bot_command("copy", target, env=env)
        assert (again.returncode, "is in use" in again.stderr) == (1, True)
        assert contents(url) == before and before["destinations"] and before[traces.name]
        with closing(Database.open(url)) as database, database.writing() as connection:
            message = {"digest": "new", "last_event": 1, "size": 1, "body": "1"}
            connection.execute(tables.messages.insert(), message)  # its id is unused
    assert kind != "file" or Path("new.db").stat().st_mode & 0o777 == 0o600


def test_an_export_to_a_file_is_private(old):
    contents(old["url"])
    file = Path("events.jsonl")
    file.touch()
    file.chmod(0o644)
    with file.open("wb") as output:
        env = os.environ | {"CALL_DATABASE_URL": old["url"]}
        subprocess.run([sys.executable, "-m", "bot", "export"], stdout=output, env=env, check=True)
    assert (file.stat().st_mode & 0o777, file.read_text().splitlines()) == (0o600, old["export"])
