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
from tests.support.bot_process import BotProcess, run_bot_command
from tests.support.running_bot import environment

REVISION = "SELECT version_num FROM alembic_version"
only_sqlite = pytest.mark.parametrize("old", ["sqlite"], indirect=True)


def test_reading_leaves_it_as_it_is_and_follows_an_upgrade(old):
    def seen():
        with reading.reading() as connection:
            reader = Reader(connection, None)
            run = reader.runs.find(1)
            assert "150 tokens" in run_report(reader, run)[0]
            assert [one.name for one in reader.lists.recent_runs(9) if one.number == 1] == [
                "nightly"
            ]
            assert list(reader.events.export()) == old["export"]
            assert reader.recent_errors(old["now"]) == []
            assert reader.calls.find(2).place == reader.calls.find(2).started
            return [call["kind"] for call in whole_run(reader, run)[0]["calls"]].count("model_call")

    with closing(Database.open(old["url"], read_only=True)) as reading:
        assert seen() == 0
        with pytest.raises(StoreUnavailable), reading.writing():
            pass
        assert rows(old["url"], REVISION) == [("0001",)]
        Database.open(old["url"]).close()
        assert seen() == 1


@pytest.mark.slow
def test_show_and_export_work_while_the_older_bot_is_writing(old):
    settings = {"CALL_DATABASE_URL": old["url"]}
    with connect(old["url"]) as older_bot:
        older_bot.execute("BEGIN")
        older_bot.execute("UPDATE runs SET calls = calls + 1")
        assert "KeyError" in run_bot_command("show", 1, "--as", "markdown", env=settings).stdout
        assert run_bot_command("export", env=settings).stdout.splitlines() == old["export"]
    assert rows(old["url"], REVISION) == [("0001",)]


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
