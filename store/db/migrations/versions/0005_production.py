"""Sessions, users and releases, project tokens, and who invited each member."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("session_id", "user_id", "release"):
        op.add_column("runs", sa.Column(name, sa.Text))
        op.execute(
            f'CREATE INDEX runs_by_{name} ON runs ("{name}", number) WHERE "{name}" IS NOT NULL'
        )
    op.add_column("issues", sa.Column("first_release", sa.Text))
    op.create_index("hits_of_issue", "hits", ["issue"])
    op.add_column("members", sa.Column("invited_by", sa.BigInteger))
    op.create_table(
        "project_tokens",
        sa.Column("token_hash", sa.Text, primary_key=True),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
