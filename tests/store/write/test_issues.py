"""Issues in both databases: their counts, and their bounds."""

from sqlalchemy import func, select

from store.db import tables
from store.read.reader import Reader
from store.write import issues
from store.write.retention import Retention, prune
from tests.store.conftest import NOW
from tests.support.agent_events import digest, end

DAY = 86400


def listed(database, scope=None, **filters):
    with database.reading() as connection:
        return Reader(connection, scope).issues.recent(**filters)


def test_counts_add_up_over_batches_and_a_duplicate_counts_once(add, database):
    once = end(9, run="b", error="no file 3", event_id="e")
    add(end(1, run="a", error="no file 1"), end(2, run="a", error="no file 2"))
    [number, _] = add(once, once, now=NOW + 60)
    add(end(3, run="a", error="no file\x00 4"), end(1, project="p", error="no"), now=NOW + 120)
    other, issue = listed(database)
    assert (issue.title, issue.count, issue.runs) == ("fs:read: no file 4", 4, 2)
    assert (issue.first, issue.last, issue.state) == (NOW, NOW + 120, "open")
    assert listed(database, frozenset("p")) == listed(database, limit=1) == [other]
    assert listed(database, since=NOW + 121) == []
    with database.reading() as connection:
        assert Reader(connection, None).issues.remark(number) == "3rd time"
        assert Reader(connection, frozenset("p")).issues.remark(number) == ""


def test_an_issue_expires_with_its_last_example_and_leaves_nothing_behind(add, database):
    add(end(1, error="old"), end(2, error="lasting"), digest())
    add(end(1, run="later", error="lasting"), now=NOW + 10 * DAY)
    with database.writing() as connection:
        prune(connection, Retention(days=14), NOW + 15 * DAY)
    assert [(one.headline, one.count) for one in listed(database)] == [("lasting", 2)]
    with database.writing() as connection:
        prune(connection, Retention(days=14), NOW + 30 * DAY)
        issues.trim(connection, NOW + 30 * DAY)
        for name in ("issues", "occurrences", "hits", "progress", "workloads"):
            rows = select(func.count()).select_from(getattr(tables, name))
            assert connection.scalar(rows) == 0, name


def test_past_the_limit_those_seen_once_go_first(add, database, monkeypatch):
    monkeypatch.setattr(issues, "MOST_ISSUES", 3)
    add(*(end(n, run=n, error=error) for n, error in enumerate(["a", "b", "b", "c", "d", "e"])))
    with database.writing() as connection:
        issues.set_state(connection, listed(database)[-1].id, "ignored")
        issues.trim(connection, NOW)
    assert [one.headline for one in listed(database)] == ["e", "b", "a"]
