"""Notices to a chat about delivery itself. Repeats of one kind add up.

A scheduled summary is a notice too. Its amount is its period in seconds, and it stays when sent.
"""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, and_, delete, select, update

from store.db.statements import is_at, put_rows
from store.db.tables import notices
from store.rows import Address

Kind = Literal["missed", "expired", "topic_gone", "quiet_runs", "summary"]


@dataclass(frozen=True)
class Notice:
    address: Address
    kind: Kind
    amount: int
    due_at: float


def add(connection: Connection, address: Address, kind: Kind, amount: int, due_at: float) -> None:
    amount += take(connection, address, kind)
    row = {**address._asdict(), "kind": kind, "amount": amount, "due_at": due_at}
    put_rows(connection, notices, [row])


def take(connection: Connection, address: Address, kind: Kind) -> int:
    query = delete(notices).where(_is(address, kind)).returning(notices.c.amount)
    return int(connection.scalar(query) or 0)


def next_due(connection: Connection, address: Address) -> Notice | None:
    query = select(notices).where(is_at(notices, address))
    row = connection.execute(query.order_by(notices.c.due_at).limit(1)).first()
    return Notice(address, row.kind, row.amount, row.due_at) if row else None


def mark_sent(connection: Connection, notice: Notice, now: float) -> None:
    """Subtract what was sent, and keep what was added meanwhile."""
    if notice.kind == "summary":  # it keeps its time of day, and an outage gives only one
        due_at = notice.due_at + notice.amount * max(1, (now - notice.due_at) // notice.amount + 1)
        is_unchanged = _is(notice.address, "summary") & (notices.c.due_at == notice.due_at)
        connection.execute(update(notices).where(is_unchanged).values(due_at=due_at))
        return
    left = take(connection, notice.address, notice.kind) - notice.amount
    if left > 0:
        add(connection, notice.address, notice.kind, left, notice.due_at)


def _is(address: Address, kind: Kind) -> ColumnElement[bool]:
    return and_(is_at(notices, address), notices.c.kind == kind)
