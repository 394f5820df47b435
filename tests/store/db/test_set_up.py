"""A database that is set up wrongly is refused in one line, and left alone."""

import secrets
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import make_url

from store.db.database import Database, StoreUnavailable
from store.db.errors import NoDatabase
from store.write.batch_writer import BatchWriter
from tests.release.databases import connect, rows
from tests.store.conftest import incoming
from tests.support.agent_events import note
from tests.support.pgbouncer import pgbouncer
from tests.support.reading import exported

only_postgresql = pytest.mark.parametrize("url", ["postgresql"], indirect=True)


def refusal(url, **how):
    with pytest.raises(StoreUnavailable) as raised:
        Database.open(url, **how)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize("table", ["orders", "alembic_version"])
def test_another_programs_file_is_left_as_it_is(tmp_path, table, read_only):
    url = f"sqlite:///{tmp_path / 'shop.db'}"
    rows(url, f"CREATE TABLE {table} (version_num TEXT)")
    before = (tmp_path / "shop.db").read_bytes()
    assert "another program's" in refusal(url, read_only=read_only)
    assert (tmp_path / "shop.db").read_bytes() == before


def test_reading_creates_nothing(url, tmp_path):
    for _ in range(2):
        with pytest.raises(NoDatabase, match="no bot has used it"):
            Database.open(url, read_only=True)
    assert not (tmp_path / "a folder").exists()


def test_any_file_name_will_do(tmp_path):
    file = tmp_path / "100% #1 é.db"
    Database.open(f"sqlite:///{file}").close()
    Database.open(f"sqlite:///{file}", read_only=True).close()
    assert file.stat().st_size


def test_an_old_sqlite_is_refused_by_its_version(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.0")
    assert "SQLite 3.34.0, and 3.35 is needed" in refusal("sqlite:///bot.db")


@only_postgresql
def test_an_unknown_url_parameter_is_named(url):
    assert '"pgbouncer": correct the URL' in refusal(f"{url}?pgbouncer=true")


@only_postgresql
def test_a_role_that_may_not_create_tables_is_told_the_hint(url):
    role = f"guest_{secrets.token_hex(4)}"
    as_guest = make_url(url).set(username=role, password=role).render_as_string(False)
    with connect(url) as owner:
        owner.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        owner.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")
        try:
            assert "schema public: make this role the owner" in refusal(as_guest)
        finally:
            owner.execute(f"DROP ROLE {role}")


@only_postgresql
async def test_it_works_through_pgbouncer_with_its_timeouts(url):
    with pgbouncer(url) as pooled, closing(Database.open(pooled)) as database:
        async with BatchWriter(database) as intake:
            for n in range(8):  # psycopg prepares a statement at its sixth use
                await intake.add([incoming(note(n))])
        assert len(exported(database)) == 8
        with database.writing() as connection:
            for name, value in (("lock", "6s"), ("idle_in_transaction_session", "5s")):
                assert connection.exec_driver_sql(f"SHOW {name}_timeout").scalar() == value
