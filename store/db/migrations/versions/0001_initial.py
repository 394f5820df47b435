"""The initial schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# SQLite keeps rows in key order only when the key's type is spelt INTEGER.
ROW_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "sequence",
        sa.Column("last_event", sa.BigInteger, nullable=False),
        sa.Column("last_number", sa.BigInteger, nullable=False),
        sa.Column("stored_bytes", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("id", ROW_KEY, primary_key=True, autoincrement=False),
        sa.Column("number", sa.BigInteger),
        sa.Column("run", sa.BigInteger, nullable=False),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("event_id", sa.Text),
        sa.Column("is_alert", sa.Boolean, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "calls",
        sa.Column("number", ROW_KEY, primary_key=True, autoincrement=False),
        sa.Column("run", sa.BigInteger, nullable=False),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("call_id", sa.Text),
        sa.Column("parent_id", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("hint", sa.Text, nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("duration_ms", sa.Double),
        sa.Column("start_event", sa.BigInteger),
        sa.Column("end_event", sa.BigInteger),
        sa.Column("input_hash", sa.BigInteger),
        sa.Column("watched_since", sa.Double),
    )
    op.create_table(
        "runs",
        sa.Column("number", ROW_KEY, primary_key=True, autoincrement=False),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("run_id", sa.Text),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("latest", sa.Double, nullable=False),
        sa.Column("first_heard", sa.Double, nullable=False),
        sa.Column("last_heard", sa.Double, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("ended", sa.Double),
        sa.Column("calls", sa.BigInteger, nullable=False),
        sa.Column("failed", sa.BigInteger, nullable=False),
        sa.Column("running", sa.BigInteger, nullable=False),
        sa.Column("tokens", sa.Double),
        sa.Column("cost_usd", sa.Double),
        sa.Column("last_event", sa.BigInteger, nullable=False),
        sa.Column("last_failure", sa.BigInteger),
        sa.Column("over_cost", sa.Boolean, nullable=False),
        sa.Column("over_tokens", sa.Boolean, nullable=False),
        sa.Column("stall_alert_at", sa.Double, nullable=False),
    )
    op.create_table(
        "branches",
        sa.Column("run", sa.BigInteger, primary_key=True),
        sa.Column("parent_id", sa.Text, primary_key=True),
        sa.Column("calls", sa.BigInteger, nullable=False),
        sa.Column("failed", sa.BigInteger, nullable=False),
        sa.Column("running", sa.BigInteger, nullable=False),
        sa.Column("last_heard", sa.Double, nullable=False),
        sa.Column("repeat_hash", sa.BigInteger, nullable=False),
        sa.Column("repeats", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "chats",
        sa.Column("chat", sa.Text, primary_key=True),
        sa.Column("moved_to", sa.Text),
        sa.Column("silent_until", sa.Double, nullable=False, server_default="0"),
        sa.Column("paused", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("last_error", sa.Text, nullable=False, server_default=""),
        sa.Column("last_error_at", sa.Double, nullable=False, server_default="0"),
        sa.Column("recent_sends", sa.Text, nullable=False, server_default="[]"),
    )
    op.create_table(
        "destinations",
        sa.Column("chat", sa.Text, primary_key=True),
        sa.Column("thread", sa.BigInteger, primary_key=True),
        sa.Column("configured_level", sa.Text),
        sa.Column("chosen_level", sa.Text),
        sa.Column("muted_until", sa.Double, nullable=False, server_default="0"),
        sa.Column("muted_runs", sa.Text, nullable=False, server_default="[]"),
        sa.Column("topic_gone", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_table(
        "subscriptions",
        sa.Column("chat", sa.Text, primary_key=True),
        sa.Column("thread", sa.BigInteger, primary_key=True),
        sa.Column("project", sa.Text, primary_key=True),
        sa.Column("added_by", sa.BigInteger),
    )
    op.create_table(
        "outbox",
        sa.Column("chat", sa.Text, primary_key=True),
        sa.Column("thread", sa.BigInteger, primary_key=True),
        sa.Column("rank", sa.BigInteger, primary_key=True),
        sa.Column("event", sa.BigInteger, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("run", sa.BigInteger, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "notices",
        sa.Column("chat", sa.Text, primary_key=True),
        sa.Column("thread", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("amount", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
    )
    op.create_table(
        "cards",
        sa.Column("chat", sa.Text, primary_key=True),
        sa.Column("thread", sa.BigInteger, primary_key=True),
        sa.Column("run", sa.BigInteger, primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("message_id", sa.BigInteger),
        sa.Column("due_at", sa.Double),
    )
    op.create_table(
        "members",
        sa.Column("user_id", sa.BigInteger, primary_key=True),
        sa.Column("project", sa.Text, primary_key=True),
        sa.Column("is_owner", sa.Boolean, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("added_at", sa.Double, nullable=False),
    )
    op.create_table(
        "invites",
        sa.Column("code_hash", sa.Text, primary_key=True),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("makes_owner", sa.Boolean, nullable=False),
        sa.Column("created_by", sa.BigInteger),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "state",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("expires_at", sa.Double),
    )
    op.execute("INSERT INTO sequence VALUES (0, 0, 0)")

    _index("events_once", "events", ["project", "event_id"], "event_id IS NOT NULL", unique=True)
    op.create_index("events_of_call", "events", ["number"])
    op.create_index("calls_of_run", "calls", ["run", "call_id"])
    _index("failed_calls", "calls", ["number"], "status = 'error'")
    _index("failed_calls_of_project", "calls", ["project", "number"], "status = 'error'")
    _index("running_calls", "calls", ["run", "number"], "status = 'running'")
    _index("agent_calls", "calls", ["run", "number"], "kind = 'agent_call'")
    _index("watched_calls", "calls", ["watched_since"], "watched_since IS NOT NULL")
    op.create_index("runs_by_id", "runs", ["project", "run_id"], unique=True)
    _index("due_cards", "cards", ["chat", "thread", "due_at"], "due_at IS NOT NULL")
    op.create_index("cards_of_run", "cards", ["run"])


def _index(name: str, table: str, columns: list[str], where: str, *, unique: bool = False) -> None:
    rows = sa.text(where)
    op.create_index(name, table, columns, unique=unique, sqlite_where=rows, postgresql_where=rows)
