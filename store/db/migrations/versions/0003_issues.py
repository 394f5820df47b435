"""Issues, signs of life and expected runs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# SQLite keeps rows in key order only when the key's type is spelt INTEGER.
ROW_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "issues",
        _key("id"),
        *_required(sa.Text, "project", "kind", "source", "headline"),
        *_required(sa.Double, "first", "last"),
        *_required(sa.Text, "state"),
        *_required(sa.BigInteger, "count", "runs", "last_event"),
        *_required(sa.Text, "latest"),
    )
    op.create_table(
        "occurrences",
        _key("event"),
        *_required(sa.BigInteger, "issue", "run", "nth"),
        *_required(sa.Boolean, "is_back"),
    )
    op.create_table(
        "hits",
        *_required(sa.BigInteger, "run", "issue", "event", "number"),
        *_required(sa.Double, "at"),
        sa.PrimaryKeyConstraint("run", "issue"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "workloads",
        _key("id"),
        *_required(sa.Text, "project", "name"),
        *_required(sa.Double, "since", "last"),
        *_required(sa.BigInteger, "runs", "failed", "last_run"),
        sa.Column("last_failure", sa.BigInteger),
        *_required(sa.Text, "recent"),
    )
    op.create_table("progress", _key("run"), sa.Column("calls", sa.LargeBinary))
    op.create_table(
        "signs", _key("run"), *_required(sa.Double, "at"), sa.Column("lost_at", sa.Double)
    )
    op.create_table(
        "expectations",
        *_required(sa.Text, "chat"),
        *_required(sa.BigInteger, "thread", "id"),
        *_required(sa.Text, "name"),
        *_required(sa.Double, "every", "due_at"),
        sa.Column("last_started", sa.Double),
        *_required(sa.Boolean, "is_overdue"),
        sa.PrimaryKeyConstraint("chat", "thread", "id"),
    )
    op.add_column("destinations", sa.Column("sounds", sa.Text))
    op.add_column("cards", sa.Column("kind", sa.Text, nullable=False, server_default="run"))
    op.add_column("cards", sa.Column("sent", sa.BigInteger, nullable=False, server_default="0"))


def _key(name: str) -> sa.Column[int]:
    return sa.Column(name, ROW_KEY, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]
