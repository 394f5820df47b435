import json

from sqlalchemy import text

from calldebug._event import Event
from domain.calls import Incoming
from store.write import batch_writer
from tests.support.reading import exported


async def test_a_failed_statement_costs_only_its_event_on_either_database(database, monkeypatch):
    def record(connection, batch, *rest):
        results = real(connection, batch, *rest)
        if any(one.event.name == "bad" for one in batch):
            connection.execute(text("INSERT INTO events SELECT * FROM events"))
        return results

    real, rejected = batch_writer.record, []
    monkeypatch.setattr(batch_writer, "record", record)
    events = [Event("note", name=name) for name in ("a", "bad", "b")]
    batch = [Incoming(event, json.dumps(event.to_wire())) for event in events]
    assert await batch_writer.BatchWriter(database).add(batch, rejected.extend) == 2
    assert rejected == [1]
    assert [event["name"] for event in exported(database)] == ["a", "b"]
