"""The tables of chats and people, and of what waits for them."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Table, Text

from store.db.tables import metadata

chats = Table(
    "chats",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("moved_to", Text),
    Column("silent_until", Double),
    Column("paused", Boolean),
    Column("last_error", Text),
    Column("last_error_at", Double),
    Column("recent_sends", Text),  # JSON, so that a restart doesn't reset the flood budget
)

# A chat or one of its topics; thread 0 is the chat itself.
destinations = Table(
    "destinations",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("thread", BigInteger, primary_key=True),
    Column("configured_level", Text),  # none unless the settings name this destination
    Column("chosen_level", Text),
    Column("muted_until", Double),
    Column("muted_runs", Text),  # JSON
    Column("topic_gone", Boolean),
    Column("sounds", Text),  # JSON
)

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("thread", BigInteger, primary_key=True),
    Column("project", Text, primary_key=True),  # empty for all projects
    Column("added_by", BigInteger),
)

outbox = Table(
    "outbox",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("thread", BigInteger, primary_key=True),
    Column("rank", BigInteger, primary_key=True),
    Column("event", BigInteger, primary_key=True),
    Column("number", BigInteger),
    Column("run", BigInteger),
    Column("at", Double),
)

notices = Table(
    "notices",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("thread", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("amount", BigInteger),
    Column("due_at", Double),
)

cards = Table(
    "cards",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("thread", BigInteger, primary_key=True),
    Column("run", BigInteger, primary_key=True),
    Column("version", BigInteger),
    Column("message_id", BigInteger),
    Column("due_at", Double),  # none while the posted card is current
    # For any kind but "run", `run` holds the id of what the card shows.
    Column("kind", Text, server_default="run"),
    Column("sent", BigInteger, server_default="0"),  # the run's messages at level `calls`
)

expectations = Table(
    "expectations",
    metadata,
    Column("chat", Text, primary_key=True),
    Column("thread", BigInteger, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("name", Text),
    Column("every", Double),
    Column("due_at", Double),
    Column("last_started", Double),
    Column("is_overdue", Boolean),
)

members = Table(
    "members",
    metadata,
    Column("user_id", BigInteger, primary_key=True),
    Column("project", Text, primary_key=True),  # empty for all projects
    Column("is_owner", Boolean),
    Column("name", Text),
    Column("added_at", Double),
)

invites = Table(
    "invites",
    metadata,
    Column("code_hash", Text, primary_key=True),
    Column("project", Text),  # empty for all projects
    Column("makes_owner", Boolean),
    Column("created_by", BigInteger),
    Column("expires_at", Double),
)
