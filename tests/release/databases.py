"""A release's database, reached with no code of today's, and grown to any size."""

import contextlib
import sqlite3
from pathlib import Path

FILES = Path(__file__).with_name("0001")
_EVENTS = 39
_SHIFTED = {
    "events": ("id", "number", "run"),
    "calls": ("number", "run", "start_event", "end_event"),
    "runs": ("number", "last_event", "last_failure"),
}


def connect(url):
    if url.startswith("sqlite"):
        file = url.removeprefix("sqlite:///")
        return contextlib.closing(sqlite3.connect(file, isolation_level=None))
    import psycopg

    return psycopg.connect(url, autocommit=True)


def rows(url, query):
    with connect(url) as connection:
        return connection.execute(query).fetchall()


def restore(url, files=FILES):
    with connect(url) as connection:
        if url.startswith("sqlite"):
            script = (files / "sqlite.sql").read_text()
            connection.executescript(f"PRAGMA journal_mode = WAL; {script}")
        else:
            connection.execute((files / "postgresql.sql").read_text())
    return url


def grow(url, events):
    """Copy its runs until it has that many events. A third are model calls, and half are 1 KB."""
    with connect(url) as connection:
        run = connection.execute
        run(f"UPDATE events SET body = replace(body, '\"fine\"', '\"{'fine ' * 180}\"')")
        run(f"UPDATE events SET body = replace(body, 'Be brief.', '{'Be brief. ' * 80}')")
        model_call = "(SELECT body FROM events WHERE id = 2)"
        run(f"UPDATE events SET number = NULL, body = {model_call} WHERE number BETWEEN 3 AND 8")
        run("DELETE FROM calls WHERE number BETWEEN 3 AND 8")
        copies = 1
        while (more := min(copies, -(-events // _EVENTS) - copies)) > 0:
            for table, shifted in _SHIFTED.items():
                names = [one[0] for one in run(f"SELECT * FROM {table} LIMIT 0").description]
                values = {name: f"{name} + SIGN({name}) * {copies * _EVENTS}" for name in shifted}
                values["run_id"] = f"CAST({values['number']} AS TEXT)"
                listed = ", ".join(values.get(name, name) for name in names)
                wanted = f"ABS({shifted[0]}) <= {more * _EVENTS}"
                run(f"INSERT INTO {table} SELECT {listed} FROM {table} WHERE {wanted}")
            copies += more
        run(
            f"UPDATE sequence SET last_event = {copies * _EVENTS}, last_number = {copies * _EVENTS}"
        )
    return copies * _EVENTS
