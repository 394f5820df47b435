"""Model calls get numbers, their messages are stored once, and runs say what they used."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_ROW_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_FAILED = "status = 'error'"


def upgrade() -> None:
    for name in ("input_tokens", "output_tokens", "estimated_usd"):
        op.add_column("runs", sa.Column(name, sa.Double))
    for name in ("cost_is_estimate", "cost_is_partial"):
        op.add_column("runs", sa.Column(name, sa.Boolean, nullable=False, server_default="0"))
    op.add_column("calls", sa.Column("place", sa.Double, nullable=False, server_default="0"))
    op.add_column(
        "branches", sa.Column("turn_ended", sa.Double, nullable=False, server_default="0")
    )
    op.create_table(
        "messages",
        sa.Column("id", _ROW_KEY, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("last_event", sa.BigInteger, nullable=False, index=True),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sqlite_autoincrement=True,  # an id that a reader holds must never become another text's
    )
    op.create_table(
        "turns",
        sa.Column("event", _ROW_KEY, primary_key=True, autoincrement=False),
        sa.Column("run", sa.BigInteger, nullable=False),
        sa.Column("call_id", sa.Text, nullable=False),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("base", sa.BigInteger),
        sa.Column("input_size", sa.BigInteger, nullable=False),
        sa.Column("news_size", sa.BigInteger, nullable=False),
        sa.Column("other_size", sa.BigInteger, nullable=False),
        sa.Column("layout", sa.Text, nullable=False),
    )
    op.execute(
        "UPDATE calls SET place = started + CASE WHEN start_event IS NULL "
        "AND kind NOT IN ('agent_call', 'model_call') THEN COALESCE(duration_ms, 0) / 1000 "
        "ELSE 0 END"
    )

    _index("turns_of_run", "turns", "run, event")
    _index("turns_of_call", "turns", "run, call_id, event")
    _index("turns_of_agent", "turns", "run, agent, event")
    _index("turns_by_base", "turns", "base, event")
    _index("events_of_project", "events", "project, id")
    _index("steps", "calls", "run, place, number")
    _index("model_steps", "calls", "run, place, number", "kind = 'model_call'")
    _index("failed_calls_of_run", "calls", "run, number", _FAILED)
    _index("failed_calls_by_label", "calls", "label, number", _FAILED)
    _index("failed_calls_by_time", "calls", "started", _FAILED)
    _index("runs_of_project", "runs", "project, number")
    _index("runs_by_name", "runs", "name, number")
    _index("failed_runs", "runs", "number", _FAILED)


def _index(name: str, table: str, columns: str, where: str = "") -> None:
    op.execute(f"CREATE INDEX {name} ON {table} ({columns})" + (where and f" WHERE {where}"))
