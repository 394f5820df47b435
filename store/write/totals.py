"""Give events their numbers, and keep the totals of the calls and runs that they belong to."""

import marshal
import zlib
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select

from calldebug._event import ABSENT, CALL_KINDS, Event
from domain.calls import PAIRED_KINDS, Call, Incoming
from domain.runs import Branch, Run, first_time
from domain.text import storable
from store.db import tables
from store.db.statements import marker, put_rows, rows_by_key, rows_by_pair, run_text

_SEQUENCE = "SELECT last_event, last_number, stored_bytes FROM sequence"
_ADVANCE = "UPDATE sequence SET last_event = {0}, last_number = {0}, stored_bytes = {0}"


class Totals:
    """The rows that one batch touches: loaded together, changed in memory, saved together."""

    def __init__(self, connection: Connection, events: Sequence[Event], now: float) -> None:
        self._connection = connection
        self._now = now
        self._last_event: int
        self._last_number: int
        [(self._last_event, self._last_number, self.stored_bytes)] = run_text(connection, _SEQUENCE)
        self._changed_runs: dict[int, Run] = {}
        self._changed_calls: dict[int, Call] = {}
        self._changed_branches: dict[tuple[int, str], Branch] = {}

        run_keys = [(storable(event.project), storable(event.run_id)) for event in events]
        wanted = run_keys + [_continued_key(event) for event in events if event.continues]
        self._runs = {
            (row.project, row.run_id): Run(*row)
            for row in rows_by_pair(connection, tables.runs, ("project", "run_id"), wanted)
        }
        known = [
            (self._runs[key].number, event)
            for key, event in zip(run_keys, events, strict=True)
            if key in self._runs
        ]
        call_keys = [(run, storable(event.call_id)) for run, event in known if event.call_id]
        found = sorted(
            rows_by_pair(connection, tables.calls, ("run", "call_id"), call_keys),
            key=lambda row: row.number,
        )
        self._calls = {_key(row.run, row.kind, row.call_id): Call(*row) for row in found}
        branch_keys = [(run, storable(event.parent_id)) for run, event in known]
        branch_keys += [(call.run, call.parent_id) for call in self._calls.values()]
        self._branches = {
            (row.run, row.parent_id): Branch(*row)
            for row in rows_by_pair(connection, tables.branches, ("run", "parent_id"), branch_keys)
        }

    def next_event(self, run: Run) -> int:
        self._last_event += 1
        run.last_event = self._last_event
        self._changed_runs[run.number] = run
        return run.last_event

    def continued_run(self, event: Event) -> Run | None:
        """The run of the model call that this one continues."""
        return self._runs.get(_continued_key(event))

    def run_of(self, event: Event) -> Run:
        project, run_id = key = storable(event.project), storable(event.run_id)
        run = self._runs.get(key)
        if run is not None and run.has_rolled_over(self._now):
            run.run_id = None
            put_rows(self._connection, tables.runs, [vars(run)])
            run = None
        if run is None and run_id and event.resume_key and event.status == "running":
            run = self._resumed(event)
        if run is None:
            number = self._next_number() if run_id else -(self._last_event + 1)
            began = first_time(event, self._now)
            run = Run(number, project, run_id, began, began, self._now, self._now)
            self._runs[key] = run
        return run

    def _resumed(self, start: Event) -> Run | None:
        """Give the id of this start to the paused run that it resumes, if there is one."""
        self._save_rows()  # the pause may be in this batch
        runs, project = tables.runs, storable(start.project)
        paused = runs.c.project == project, runs.c.resume_key == storable(start.resume_key)
        newest = select(runs).where(*paused).order_by(runs.c.last_event.desc()).limit(1)
        if (row := self._connection.execute(newest).first()) is None:
            return None
        run = self._runs.pop((project, row.run_id), None) or Run(*row)
        run.run_id = storable(start.run_id)
        run.resume()
        self._runs[project, run.run_id] = run
        # The batch's own lookup missed its branches, as it had another id.
        for row in self._connection.execute(select(tables.branches).filter_by(run=run.number)):
            self._branches.setdefault((row.run, row.parent_id), Branch(*row))
        return run

    def count_event(self, incoming: Incoming, run: Run, event_id: int) -> tuple[Call, int]:
        """Count the event. Return its call, and how many times in a row that has repeated."""
        event = run.with_valid_time(incoming.event, self._now)
        run.add_event(event, self._now, incoming.estimated_usd)
        call = self._call_of(event, run)
        has_ended = call.end_event is not None
        if has_ended or call.start_event is not None:
            self._count(run, call, -1)
        call.add_event(incoming, event, event_id, self._now)
        if event.kind == "model_call":
            self._place_model_call(run, call, event)
        self._count(run, call, +1)
        self._changed_calls[call.number] = call
        if event.kind in CALL_KINDS and run.run_id and call.end_event and not has_ended:
            return call, self._repeats(event, run, call)
        return call, 0

    def signature(self, call: Call) -> int:
        """Return the hash of the name, input and outcome of the call that has just ended."""
        return self._branches[call.run, call.parent_id].repeat_hash

    def count_alert(self, run: Run, alert: Event, event_id: int) -> Call:
        call = Call(self._next_number(), run.number, run.project, "alert", "ok", alert.time)
        call.label, call.end_event, call.place = alert.label, event_id, alert.time
        self._changed_calls[call.number] = call
        return call

    def save(self) -> None:
        self._save_rows()
        counters = self._last_event, self._last_number, self.stored_bytes
        advance = _ADVANCE.format(marker(self._connection.dialect.name))
        run_text(self._connection, advance, counters)

    def _save_rows(self) -> None:
        connection = self._connection
        put_rows(connection, tables.runs, [vars(run) for run in self._changed_runs.values()])
        put_rows(connection, tables.calls, [vars(call) for call in self._changed_calls.values()])
        put_rows(connection, tables.branches, [vars(b) for b in self._changed_branches.values()])

    def _next_number(self) -> int:
        self._last_number += 1
        return self._last_number

    def _branch(self, run: Run, parent_id: str) -> Branch:
        key = (run.number, parent_id)
        if (branch := self._branches.get(key)) is None:
            branch = self._branches[key] = Branch(*key)
        branch.last_heard = self._now
        self._changed_branches[key] = branch
        return branch

    def _call_of(self, event: Event, run: Run) -> Call:
        call_id = storable(event.call_id) if event.kind in PAIRED_KINDS else ""
        is_hashed = event.input is not None and event.kind != "model_call"
        input_hash = _hash(event.input) if is_hashed else None
        call = None
        if event.kind == "run" and run.run_id:
            call = self._changed_calls.get(run.number) or self._stored_call(run.number)
            if call is not None and call.status == "paused" and run.status == "running":
                call.status, call.end_event, call.duration_ms = "running", None, None
        elif call_id:
            call = self._calls.get(_key(run.number, event.kind, call_id))
            if call is not None and call.is_new_call(event, input_hash):
                call = None
        if call is None:
            number = run.number if event.kind == "run" and run.run_id else self._next_number()
            call = Call(number, run.number, run.project, event.kind, event.status, event.time)
            if call_id:
                call.call_id = call_id
                self._calls[_key(run.number, event.kind, call_id)] = call
        if call.input_hash is None:
            call.input_hash = input_hash
        return call

    def _stored_call(self, number: int) -> Call | None:
        rows = rows_by_key(self._connection, tables.calls, [number])
        return Call(*rows[0]) if rows else None

    def _place_model_call(self, run: Run, call: Call, event: Event) -> None:
        branch = self._branch(run, call.parent_id)
        # Posted with a duration but no time, it seems to begin before the last turn has ended.
        if call.start_event is None and call.started < branch.turn_ended <= event.time:
            call.place = event.time
        branch.turn_ended = max(branch.turn_ended, event.time)

    def _count(self, run: Run, call: Call, change: int) -> None:
        if not call.is_counted:
            return
        for totals in (run, self._branch(run, call.parent_id)):
            totals.calls += change
            if call.status == "error":
                totals.failed += change
            elif call.is_open:
                totals.running += change
        if call.status == "error" and change > 0:
            run.last_failure = call.number

    def _repeats(self, event: Event, run: Run, call: Call) -> int:
        output = None if event.output is ABSENT else event.output
        signature = _hash([call.label, call.input_hash, call.status, event.error, output])
        branch = self._branch(run, call.parent_id)
        branch.repeats = branch.repeats + 1 if signature == branch.repeat_hash else 1
        branch.repeat_hash = signature
        return branch.repeats


def _continued_key(event: Event) -> tuple[str, str]:
    return storable(event.project), storable((event.continues or {}).get("run_id", event.run_id))


def _key(run: int, kind: str, call_id: str) -> tuple[int, bool, str]:
    """Model calls have their own ids, as a sender may number them and its tool calls from 1."""
    return run, kind == "model_call", call_id


def _hash(value: Any) -> int:
    # Several times faster than JSON, and version 2 gives equal values equal bytes.
    return zlib.crc32(marshal.dumps(value, 2))
