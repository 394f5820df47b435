"""Signs of life. They are no events: only the latest of each open run is kept."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, or_, select, update

from domain.alerting.alerts import Alert, LostContact, Regained
from domain.alerting.silence import LOST_SECONDS, Hearing
from domain.runs import Run
from domain.text.names import storable
from store.db.statements import put_rows, rows_by_pair
from store.db.tables import runs, signs
from store.read.reader import Reader

_A_ROUND = 500


def note_alive(connection: Connection, named: Sequence[tuple[str, str]], now: float) -> None:
    """`named` holds projects and run ids. A run that is unknown or over is passed over."""
    keys = {(storable(project), storable(run_id)) for project, run_id in named if run_id}
    columns = "project", "run_id", "number", "ended"
    found = rows_by_pair(connection, runs, ("project", "run_id"), keys, columns)
    alive = [row.number for row in found if row.ended is None and row[:2] in keys]
    put_rows(connection, signs, [{"run": number, "at": now} for number in alive])


def changed(connection: Connection, hearing: Hearing, now: float) -> Sequence[Row[Any, Any, Any]]:
    """The signs of runs that are over, have gone silent, or were heard after they were lost."""
    wanted = [
        runs.c.number.is_(None),
        runs.c.ended.is_not(None),
        signs.c.at > signs.c.lost_at,
        runs.c.last_heard > signs.c.lost_at,
    ]
    if hearing.has_listened(LOST_SECONDS, now):
        limit = hearing.before(LOST_SECONDS, now)
        is_silent = (signs.c.at <= limit) & (runs.c.last_heard <= limit)
        wanted.append(signs.c.lost_at.is_(None) & is_silent)
    query = select(signs.c.run, signs.c.at, signs.c.lost_at).where(or_(*wanted)).limit(_A_ROUND)
    return connection.execute(query.outerjoin(runs, runs.c.number == signs.c.run)).all()


def find_alerts(
    connection: Connection, hearing: Hearing, now: float
) -> Iterator[tuple[Run, Alert]]:
    reader, rows = Reader(connection, None), changed(connection, hearing, now)
    found = reader.runs.find_many([row.run for row in rows])
    over = [row.run for row in rows if row.run not in found or found[row.run].ended is not None]
    connection.execute(delete(signs).where(signs.c.run.in_(over)))
    for number, at, lost_at in rows:
        if (run := found.get(number)) is None or (lost_at is None and run.ended is not None):
            continue
        own, heard = update(signs).where(signs.c.run == number), max(at, run.last_heard)
        if lost_at is None:
            connection.execute(own.values(lost_at=now))
            run.status = "lost"
            yield run, LostContact(round(now - heard))
        elif at <= lost_at and run.ended is None and _is_old_news(reader, run):
            connection.execute(own.values(lost_at=heard))
        else:
            connection.execute(own.values(lost_at=None))
            run.status = "running" if run.status == "lost" else run.status
            if run.status != "error":  # a failure that follows the silence only explains it
                yield run, Regained()


def _is_old_news(reader: Reader, run: Run) -> bool:
    """A dead process's spool can be sent by another."""
    return any(event.late for event in reader.events.by_id([run.last_event]).values())
