"""The tables, as queries see them. Indexes and constraints are in the migrations."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    func,
)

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
    Column("number", BigInteger),
    Column("run", BigInteger),
    Column("project", Text),
    Column("event_id", Text),
    Column("is_alert", Boolean),  # raised by the bot, not sent by an agent
    Column("at", Double),
    Column("size", BigInteger),
    Column("body", Text),
)

# What models were told and said, as JSON. The digest is of the project and the text.
messages = Table(
    "messages",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("digest", Text),
    Column("last_event", BigInteger),  # it goes when that event does
    Column("size", BigInteger),
    Column("body", Text),
)

# A model call's event whose input and output are in `messages`.
turns = Table(
    "turns",
    metadata,
    Column("event", BigInteger, primary_key=True),
    Column("run", BigInteger),
    Column("call_id", Text),
    Column("agent", Text),  # its name and its parent's id
    Column("base", BigInteger),
    Column("input_size", BigInteger),
    Column("news_size", BigInteger),
    Column("other_size", BigInteger),
    Column("layout", Text),  # the rest of a `domain.input_deltas.InputDelta`, as JSON
)

events_with_turns = events.outerjoin(turns, turns.c.event == events.c.id)
issues = Table(
    "issues",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("project", Text),
    Column("kind", Text),
    Column("source", Text),
    Column("headline", Text),
    Column("first", Double),
    Column("last", Double),
    Column("state", Text),
    Column("count", BigInteger),
    Column("runs", BigInteger),
    Column("last_event", BigInteger),
    Column("latest", Text),
    Column("first_release", Text),
)

# Where an issue's id comes from an earlier rule of grouping: the ids that its failures have now.
issue_aliases = Table(
    "issue_aliases",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("issue", BigInteger),
)

# One for each failed event and each alert.
occurrences = Table(
    "occurrences",
    metadata,
    Column("event", BigInteger, primary_key=True),
    Column("issue", BigInteger),
    Column("run", BigInteger),
    Column("nth", BigInteger),
    Column("is_back", Boolean),
)

# The latest occurrence of an issue in each run that it hit.
hits = Table(
    "hits",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("issue", BigInteger, primary_key=True),
    Column("event", BigInteger),
    Column("number", BigInteger),
    Column("at", Double),
)

workloads = Table(
    "workloads",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("project", Text),
    Column("name", Text),
    Column("since", Double),
    Column("last", Double),
    Column("runs", BigInteger),
    Column("failed", BigInteger),
    Column("last_run", BigInteger),
    Column("last_failure", BigInteger),
    Column("recent", Text),  # JSON
)

progress = Table(
    "progress",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("calls", LargeBinary),  # none once the run has had its alert
)

# The open runs whose senders have promised heartbeats of life.
heartbeats = Table(
    "signs",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("at", Double),
    Column("lost_at", Double),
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
    Column("invited_by", BigInteger),
    Column("is_suspended", Boolean),  # while the inviter is no owner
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

project_tokens = Table(
    "project_tokens",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("project", Text),
    Column("created_at", Double),
)


def size_when_read(*, history: bool) -> ColumnElement[int]:
    """Return the size of a row of `events_with_turns`, including its messages."""
    said = turns.c.input_size if history else turns.c.news_size
    return events.c.size + func.coalesce(said + turns.c.other_size, 0)


# `calls`, `runs` and `branches` sum the events up; `domain` describes their columns.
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
    Column("place", Double),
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
    Column("input_tokens", Double),
    Column("output_tokens", Double),
    Column("estimated_usd", Double),
    Column("cost_is_estimate", Boolean, server_default=false()),
    Column("cost_is_partial", Boolean, server_default=false()),
    Column("session_id", Text),
    Column("user_id", Text),
    Column("release", Text),
    Column("bad_reply", Text),
    Column("resume_key", Text),
    Column("stopped_by", Text),
    Column("can_stop", Boolean, server_default=false()),
    Column("stopping_since", Double),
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
    Column("turn_ended", Double, server_default="0"),
)

# Small named values: the polling offset, the lease.
state = Table(
    "state",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text),
    Column("expires_at", Double),
)
