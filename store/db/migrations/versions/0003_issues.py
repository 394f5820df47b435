"""Issues, signs of life and expected runs."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
