"""Only a bot upgrades the release's database, and it does all of that or nothing."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from handlers.views.runs import run_report, whole_run
from store.db import lease, schema
from store.db.database import Database, StoreUnavailable
from store.read.reader import Reader
from tests.release.databases import connect, grow, rows
from tests.support.bot_process import BotProcess
from tests.support.running_bot import environment

REVISION = "SELECT version_num FROM alembic_version"
only_sqlite = pytest.mark.parametrize("old", ["sqlite"], indirect=True)


def test_reading_refuses_it_until_a_bot_has_upgraded_it(old):
    with pytest.raises(StoreUnavailable, match="run `calldebug-bot serve` once"):
        Database.open(old["url"], read_only=True)
    assert rows(old["url"], REVISION) == [("0001",)]

    Database.open(old["url"]).close()
    with closing(Database.open(old["url"], read_only=True)) as database:
        with pytest.raises(StoreUnavailable), database.writing():
            pass
        with database.reading() as connection:
            reader = Reader(connection, None)
            run = reader.runs.find(1)
            assert "150 tokens" in run_report(reader, run)[0]
            assert list(reader.events.export()) == old["export"]
            assert reader.calls.find(2).place == reader.calls.find(2).started
            kinds = [call["kind"] for call in whole_run(reader, run)[0]["calls"]]
            assert kinds.count("model_call") == 1


@only_sqlite
def test_it_is_not_upgraded_under_the_older_bot(old):
    with lease.sole_use(Path("old.db")), pytest.raises(lease.InUse):
        Database.open(old["url"])
    assert rows(old["url"], REVISION) == [("0001",)]


def test_its_model_calls_get_numbers_and_its_runs_their_tokens(old):
    with closing(Database.open(old["url"])) as database, database.reading() as connection:
        reader = Reader(connection, None)
        run, call, [event] = reader.runs.find(1), reader.calls.find(25), reader.events.of_call(25)
    assert (run.calls, run.tokens, run.input_tokens, run.output_tokens) == (17, 150, 120, 30)
    assert (call.run, call.label, event.output) == (1, "gpt-4o", "I'll read the rows.")
    assert rows(old["url"], "SELECT last_number FROM sequence") == [(25,)]


def test_the_general_topic_becomes_one_destination(old):
    with connect(old["url"]) as connection:
        for statement in (
            "destinations (chat, thread, configured_level) "
            "VALUES ('-7', 0, NULL), ('-7', 1, 'runs'), ('-7', 2, NULL), ('-8', 1, 'errors')",
            "subscriptions VALUES ('-7', 0, 'a', 1), ('-7', 1, 'a', 1), ('-7', 1, 'b', 1)",
            "outbox VALUES ('-7', 0, 3, 4, 3, 1, 0), ('-7', 1, 3, 4, 3, 1, 0), "
            "('-7', 1, 3, 5, 3, 1, 0)",
        ):
            connection.execute(f"INSERT INTO {statement}")
    Database.open(old["url"]).close()

    def left(column, table):
        query = f"SELECT thread, {column} FROM {table} WHERE chat IN ('-7', '-8') ORDER BY 1, 2"
        return rows(old["url"], query)

    assert left("configured_level", "destinations") == [(0, "errors"), (0, "runs"), (2, None)]
    assert left("project", "subscriptions") == [(0, "a"), (0, "b")]
    assert left("event", "outbox") == [(0, 4), (0, 5)]


# Stops for good at the first index, when the rows have been changed.
_HALF_WAY = """
import sys, threading, sqlalchemy
from store.db import database, schema

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute")
def stop(connection, cursor, sql, *_):
    if "events_of_project" in sql:
        print(flush=True)
        threading.Event().wait()

schema._PROGRESS_SECONDS = 0.5
database.Database.open(sys.argv[1])
"""


@pytest.mark.slow
def test_an_upgrade_says_that_it_is_working_and_survives_being_killed(old):
    url = old["url"]
    events = grow(url, 10_000)
    before = rows(url, "SELECT * FROM events ORDER BY id")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", _HALF_WAY, url], **pipes) as upgrading:
        is_half_way = upgrading.stdout.readline()
        said = upgrading.stderr.readline() + upgrading.stderr.readline()
        upgrading.kill()
    assert is_half_way and "Upgrading the database" in said and "Still upgrading" in said
    assert rows(url, REVISION) == [("0001",)]
    assert rows(url, "SELECT * FROM events ORDER BY id") == before

    with BotProcess(environment(CALL_DATABASE_URL=url, CALL_RETENTION_DAYS=99_999)) as bot:
        assert "The database is upgraded" in bot.ready().log
    assert rows(url, REVISION) == [schema.REVISIONS[-1:]]
    numbered = "SELECT body FROM events JOIN calls USING (number) WHERE NOT is_alert ORDER BY id"
    assert [json.loads(body) for (body,) in rows(url, numbered)] == [
        json.loads(row[-1]) for row in before
    ]
    assert len(before) == events
