"""Sessions, users and releases, project tokens, who invited each member, and issues' aliases."""

import json
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

from calldebug._event import ABSENT, Event
from domain.alerting.issues import fingerprint_of, issue_id
from domain.failures import failure_of

revision = "0005"
down_revision = "0004"

_EXAMPLES = sa.text(
    "SELECT o.event, i.id, i.project, i.kind, i.source, i.state, e.body FROM occurrences o "
    "JOIN issues i ON i.id = o.issue JOIN events e ON e.id = o.event "
    "WHERE o.event > :after AND i.kind != 'alert' ORDER BY o.event LIMIT 100"
)


def upgrade() -> None:
    for name in ("session_id", "user_id", "release"):
        op.add_column("runs", sa.Column(name, sa.Text))
        op.execute(
            f'CREATE INDEX runs_by_{name} ON runs ("{name}", number) WHERE "{name}" IS NOT NULL'
        )
    for name in ("bad_reply", "resume_key", "stopped_by"):
        op.add_column("runs", sa.Column(name, sa.Text))
    op.add_column("runs", sa.Column("can_stop", sa.Boolean, nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("stopping_since", sa.Double))
    for name in ("resume_key", "stopping_since"):
        op.execute(f"CREATE INDEX runs_by_{name} ON runs ({name}) WHERE {name} IS NOT NULL")
    op.add_column("issues", sa.Column("first_release", sa.Text))
    op.create_index("hits_of_issue", "hits", ["issue"])
    op.add_column("members", sa.Column("invited_by", sa.BigInteger))
    op.add_column(
        "members", sa.Column("is_suspended", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "project_tokens",
        sa.Column("token_hash", sa.Text, primary_key=True),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    _add_issue_aliases()


def _add_issue_aliases() -> None:
    """Group the stored failures by the new rule, so that their repeats join the stored issues."""
    table = op.create_table(
        "issue_aliases",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("issue", sa.BigInteger, nullable=False),
    )
    aliases: dict[int, int] = {}
    after = 0
    while rows := op.get_bind().execute(_EXAMPLES, {"after": after}).all():
        after = rows[-1].event
        for row in rows:
            with suppress(ValueError, AttributeError, RecursionError):  # a damaged event
                body = json.loads(row.body)
                event = Event("note", error=body.get("error"), output=body.get("output", ABSENT))
                key = issue_id(row.project, row.kind, row.source, fingerprint_of(failure_of(event)))
                if key not in aliases or row.state == "ignored":
                    aliases[key] = row.id
    op.bulk_insert(table, [{"id": key, "issue": old} for key, old in aliases.items() if key != old])
