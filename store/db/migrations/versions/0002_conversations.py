"""Model calls get numbers, their messages are stored once, and runs say what they used."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_FAILED = "status = 'error'"


def upgrade() -> None:
    for name in ("input_tokens", "output_tokens", "estimated_usd"):
        op.add_column("runs", sa.Column(name, sa.Double))
    for name in ("cost_is_estimate", "cost_is_partial"):
        op.add_column("runs", sa.Column(name, sa.Boolean, nullable=False, server_default="0"))

    _index("events_of_project", "events", "project, id")
    _index("steps", "calls", "run, started, number")
    _index("model_steps", "calls", "run, started, number", "kind = 'model_call'")
    _index("failed_calls_of_run", "calls", "run, number", _FAILED)
    _index("failed_calls_by_label", "calls", "label, number", _FAILED)
    _index("failed_calls_by_time", "calls", "started", _FAILED)
    _index("runs_of_project", "runs", "project, number")
    _index("runs_by_name", "runs", "name, number")
    _index("failed_runs", "runs", "number", _FAILED)


def _index(name: str, table: str, columns: str, where: str = "") -> None:
    op.execute(f"CREATE INDEX {name} ON {table} ({columns})" + (where and f" WHERE {where}"))
