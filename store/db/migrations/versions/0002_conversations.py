"""Model calls get numbers, their messages are stored once, and runs say what they used."""

import hashlib
import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_ROW_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TOKENS = ("input_tokens", "output_tokens")
_FAILED = "status = 'error'"
_FAILED_OR_LOST = "status IN ('error', 'lost')"
_UNNUMBERED_OR_WITH_USAGE = sa.text(
    "SELECT id, number, run, project, body FROM events WHERE id > :after "
    """AND (number IS NULL OR body LIKE '%"usage"%') ORDER BY id LIMIT 100"""
)
_NUMBER = sa.text("UPDATE events SET number = :number WHERE id = :end_event")
# Not if some of the run's events have expired, as the parts would not add up.
_SPLIT_TOKENS = sa.text(
    "UPDATE runs SET input_tokens = :input_tokens, output_tokens = :output_tokens WHERE "
    "number = :run AND ABS(tokens - :input_tokens - :output_tokens) < 1"
)
_KEYS_BESIDE_THREAD = {
    "destinations": ("chat",),
    "subscriptions": ("chat", "project"),
    "outbox": ("chat", "rank", "event"),
    "notices": ("chat", "kind"),
    "cards": ("chat", "run"),
}


def upgrade() -> None:
    _add_tables_and_columns()
    _fill_in(op.get_bind())
    _merge_general_topic()
    _add_indexes()


def _add_tables_and_columns() -> None:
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


def _fill_in(connection: sa.Connection) -> None:
    """One pass over the events numbers the model calls, and splits each run's tokens."""
    op.execute(
        "UPDATE calls SET place = started + CASE WHEN start_event IS NULL "
        "AND kind NOT IN ('agent_call', 'model_call') THEN COALESCE(duration_ms, 0) / 1000 "
        "ELSE 0 END"
    )
    op.execute("UPDATE runs SET cost_is_partial = TRUE WHERE tokens > 0 AND cost_usd IS NULL")
    number, after = connection.execute(sa.text("SELECT last_number, 0 FROM sequence")).one()
    used: dict[int, dict[str, float]] = {}
    while rows := connection.execute(_UNNUMBERED_OR_WITH_USAGE, {"after": after}).all():
        after, calls = rows[-1].id, []
        for row in rows:
            try:
                event = json.loads(row.body)
            except ValueError:
                continue  # damaged
            sums = used.setdefault(row.run, dict.fromkeys(_TOKENS, 0.0) | {"run": row.run})
            for name in _TOKENS:
                sums[name] += event.get("usage", {}).get(name, 0)
            if row.number is None:
                number += 1
                calls.append(_model_call(number, row, event))
        if calls:
            names = ", ".join(calls[0]), ", ".join(f":{name}" for name in calls[0])
            connection.execute(sa.text("INSERT INTO calls ({}) VALUES ({})".format(*names)), calls)
            connection.execute(_NUMBER, calls)
    connection.execute(sa.text("UPDATE sequence SET last_number = :number"), {"number": number})
    if used:
        connection.execute(_SPLIT_TOKENS, list(used.values()))


def _model_call(number: int, row: Any, event: dict[str, Any]) -> dict[str, Any]:
    started = event["time"] - event.get("duration_ms", 0) / 1000
    return {
        "number": number,
        "run": row.run,
        "project": row.project,
        "kind": "model_call",
        "status": event["status"],
        "started": started,
        "place": started,
        "parent_id": _storable(event.get("parent_id")),
        "label": _storable(event.get("name") or event.get("model")),
        "agent": _storable(event.get("agent")),
        "hint": "",
        "cause": "",
        "duration_ms": event.get("duration_ms"),
        "end_event": row.id,
    }


def _merge_general_topic() -> None:
    """Thread 1 is the General topic, which Telegram calls thread 0."""
    op.execute(
        "UPDATE destinations SET configured_level = (SELECT configured_level FROM destinations "
        "AS general WHERE general.chat = destinations.chat AND general.thread = 1) "
        "WHERE thread = 0 AND configured_level IS NULL"
    )
    for table, key in _KEYS_BESIDE_THREAD.items():
        is_twin = " AND ".join(f"twin.{name} = {table}.{name}" for name in key)
        op.execute(
            f"DELETE FROM {table} WHERE thread = 1 "
            f"AND EXISTS (SELECT 1 FROM {table} AS twin WHERE twin.thread = 0 AND {is_twin})"
        )
        op.execute(f"UPDATE {table} SET thread = 0 WHERE thread = 1")


def _add_indexes() -> None:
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
    _index("failed_runs", "runs", "number", _FAILED_OR_LOST)
    _index("failed_runs_of_project", "runs", "project, number", _FAILED_OR_LOST)
    _index("failed_runs_by_name", "runs", "name, number", _FAILED_OR_LOST)
    _index("runs_with_failures", "runs", "name, number", "failed > 0")


def _index(name: str, table: str, columns: str, where: str = "") -> None:
    op.execute(f"CREATE INDEX {name} ON {table} ({columns})" + (where and f" WHERE {where}"))


def _storable(text: str | None) -> str:
    """A copy of the bot's rule for keys, as a migration must outlive any change to the bot."""
    clean = re.sub("[\x00-\x1f\ud800-\udfff]", " ", text := text or "")
    if len(text) <= 200 and clean == text:
        return text
    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]
    return f"{clean[:160]}…{digest}"
