"""The tables of events, as queries see them. Indexes and constraints live in the migrations."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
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
    Column("layout", Text),  # the rest of a `domain.history.Turn`, as JSON
)

events_with_turns = events.outerjoin(turns, turns.c.event == events.c.id)


def size_when_read(*, history: bool) -> ColumnElement[int]:
    """Of a row of `events_with_turns`, with its messages put back."""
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
    Column("place", Double, info={"until_migrated": "started"}),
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
