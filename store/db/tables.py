"""The tables, as the queries see them. Indexes and constraints live in the migrations."""

from sqlalchemy import BigInteger, Boolean, Column, Double, MetaData, Table, Text

metadata = MetaData()

# One row. Ids and numbers come from here, so that pruning can never hand one out again.
sequence = Table(
    "sequence",
    metadata,
    Column("last_event", BigInteger),
    Column("last_number", BigInteger),
    Column("stored_bytes", BigInteger),
)

# Append-only. The body is TEXT because JSONB reorders keys and refuses NUL.
events = Table(
    "events",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("number", BigInteger),  # none for a model call that went well
    Column("run", BigInteger),
    Column("project", Text),
    Column("event_id", Text),
    Column("is_alert", Boolean),  # raised by the bot, not sent by an agent
    Column("at", Double),
    Column("size", BigInteger),
    Column("body", Text),
)

# `calls`, `runs` and `branches` sum the events up; store.rows describes their columns.
calls = Table(
    "calls",
    metadata,
    Column("number", BigInteger, primary_key=True),
    Column("run", BigInteger),
    Column("project", Text),
    Column("kind", Text),
    Column("status", Text),
    Column("started", Double),
    Column("call_id", Text),
    Column("parent_id", Text),
    Column("label", Text),
    Column("agent", Text),
    Column("hint", Text),
    Column("cause", Text),
    Column("duration_ms", Double),
    Column("start_event", BigInteger),
    Column("end_event", BigInteger),
    Column("input_hash", BigInteger),
    Column("watched_since", Double),
)

runs = Table(
    "runs",
    metadata,
    Column("number", BigInteger, primary_key=True),
    Column("project", Text),
    Column("run_id", Text),
    Column("started", Double),
    Column("latest", Double),
    Column("first_heard", Double),
    Column("last_heard", Double),
    Column("name", Text),
    Column("status", Text),
    Column("ended", Double),
    Column("calls", BigInteger),
    Column("failed", BigInteger),
    Column("running", BigInteger),
    Column("tokens", Double),
    Column("cost_usd", Double),
    Column("last_event", BigInteger),
    Column("last_failure", BigInteger),
    Column("over_cost", Boolean),
    Column("over_tokens", Boolean),
    Column("stall_alert_at", Double),
)

branches = Table(
    "branches",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("parent_id", Text, primary_key=True),
    Column("calls", BigInteger),
    Column("failed", BigInteger),
    Column("running", BigInteger),
    Column("last_heard", Double),
    Column("repeat_hash", BigInteger),
    Column("repeats", BigInteger),
)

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

# Small named values: the polling offset, the lease.
state = Table(
    "state",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text),
    Column("expires_at", Double),
)
