"""Opening, migrating and refusing a database."""

import asyncio
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, select

from store.db import engines, lease, schema, tables
from store.db.database import Database, StoreUnavailable
from store.write.batch_writer import BatchWriter
from tests.store.conftest import incoming
from tests.support.agent_events import note


def test_the_migration_makes_the_tables_that_the_queries_use(database):
    with database.reading() as connection:
        found = inspect(connection)
        for table in tables.metadata.tables.values():
            assert [column["name"] for column in found.get_columns(table.name)] == table.c.keys()
            key = found.get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_every_migration_is_listed():
    scripts = ScriptDirectory(str(Path(schema.__file__).with_name("migrations")))
    assert [one.revision for one in scripts.walk_revisions()][::-1] == list(schema.REVISIONS)


@pytest.mark.slow
def test_bots_that_start_together_migrate_once(url):
    code = (
        "import sys, alembic.command, store.db.database as d; print(flush=True); input();"
        "d.Database.open(sys.argv[1])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    starters = [subprocess.Popen([sys.executable, "-c", code, url], **pipes) for _ in range(3)]
    for starter in starters:
        starter.stdout.readline()
    for starter in starters:
        starter.stdin.write(b"\n")
        starter.stdin.flush()
    for starter in starters:
        starter.communicate()
    assert [starter.returncode for starter in starters] == [0, 0, 0]


def being_set_up(file):
    """A new file, with the lock that another bot holds while it turns the log on."""
    other = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    return other


def test_a_new_file_that_another_bot_is_setting_up_is_waited_for(tmp_path):
    threading.Timer(0.3, being_set_up(tmp_path / "bot.db").close).start()
    database = Database.open(f"sqlite:///{tmp_path / 'bot.db'}")
    with closing(database), database.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_new_file_that_stays_locked_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "_LOCK_WAIT_SECONDS", 0.05)
    other = being_set_up(tmp_path / "bot.db")
    with closing(other), pytest.raises(StoreUnavailable, match="locked"):
        Database.open(f"sqlite:///{tmp_path / 'bot.db'}")


def test_a_database_from_a_newer_release_is_refused_untouched(database, url, add):
    add(note("kept"))
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreUnavailable, match=r"newer release.*upgrade"):
        Database.open(url)
    with database.reading() as connection:
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").all() == [("9999",)]
        assert connection.scalar(select(tables.sequence.c.last_number)) == 1


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.writing() as connection:
        connection.exec_driver_sql("UPDATE sequence SET last_number = 7")
        raise ZeroDivisionError
    with database.writing() as connection:
        assert connection.scalar(select(tables.sequence.c.last_number)) == 0


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("my notes\n" * 500)
    with pytest.raises(StoreUnavailable, match="not a database"):
        Database.open(f"sqlite:///{file}")
    assert file.read_text() == "my notes\n" * 500


def test_sqlite_is_private_and_fully_synced(tmp_path):
    database = Database.open(f"sqlite:///{tmp_path / 'bot.db'}")
    with database.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
    database.close()
    assert stat.S_IMODE((tmp_path / "bot.db").stat().st_mode) == 0o600


def test_a_sqlite_file_has_one_bot_at_a_time(tmp_path):
    with lease.sole_use(tmp_path / "bot.db"):
        with pytest.raises(lease.InUse), lease.sole_use(tmp_path / "bot.db"):
            pass
        with lease.sole_use(tmp_path / "other.db"):
            pass
    with lease.sole_use(tmp_path / "bot.db"):
        pass


async def test_a_locked_database_is_unavailable_and_recovers(tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "_LOCK_WAIT_SECONDS", 0.05)
    database = Database.open(f"sqlite:///{tmp_path / 'bot.db'}")
    other = sqlite3.connect(tmp_path / "bot.db", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    async with BatchWriter(database) as intake:
        with pytest.raises(StoreUnavailable, match="locked"):
            await intake.add([incoming(note("refused"))])
        assert not await intake.healthy()
        other.close()
        assert await intake.add([incoming(note("taken"))]) == 1
        assert await intake.healthy()
    database.close()


async def test_requests_that_share_a_commit_each_get_their_own_count(database):
    batches = [[note(n, event_id="same"), note(n, event_id=n)] for n in range(20)]
    async with BatchWriter(database) as intake:
        counts = await asyncio.gather(*(intake.add(list(map(incoming, one))) for one in batches))
    assert counts == [2] + [1] * 19


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_the_lease_has_one_holder_until_it_runs_out_or_is_given_up(database):
    with database.reading() as connection:
        assert [lease.claim(connection, name) for name in "abab"] == [True, False, True, False]
        connection.exec_driver_sql(
            f"UPDATE state SET expires_at = expires_at - {lease.LEASE_SECONDS}"
        )
        assert [lease.claim(connection, name) for name in "ba"] == [True, False]
        lease.release(connection, "a")
        assert not lease.claim(connection, "a")
        lease.release(connection, "b")
        assert lease.claim(connection, "a")
