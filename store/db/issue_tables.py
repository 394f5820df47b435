"""The tables that decide what is news. `domain` describes their columns."""

from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, Table, Text

from store.db.tables import metadata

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

# The open runs whose senders have promised signs of life.
signs = Table(
    "signs",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("at", Double),
    Column("lost_at", Double),
)
