"""What conversations cost the store: the SQLite file's growth, and the time to write and read.

The conversations are made up: a 6 KB system prompt, then turns of about 1 KB. To measure real ones
too, set CONVERSATIONS to a JSON file of `[{"traj": [message, …]}, …]`, as tau-bench publishes them.
"""

import json
import os
import random
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.figure import Figure, median_seconds
from calldebug._masking.masker import Masker
from handlers.webhook.batches import prepare_batch
from store.db.database import Database
from store.read.reader import Reader
from store.write.recording import Rules, record

_Json = dict[str, Any]
_RUNS = 5


class _Cost(NamedTuple):
    sent: int
    stored: int
    write_seconds: float
    news_seconds: float  # to read what was new in the last turn


def _made_up(turns: int, seed: int) -> list[_Json]:
    rng = random.Random(seed)
    messages = [{"role": "system", "content": rng.randbytes(3000).hex()}]
    for role in ["user", "assistant"] * turns:
        messages.append({"role": role, "content": rng.randbytes(250).hex()})
    return messages


def _model_calls(run: int, messages: list[_Json], *, continues: bool) -> Iterator[_Json]:
    sent = 0
    for place, message in enumerate(messages):
        if message["role"] == "assistant":
            event: _Json = {"kind": "model_call", "run_id": run, "call_id": place}
            if sent:
                event["continues"] = {"call_id": sent}
            yield event | {"input": messages[sent:place], "output": message}
            sent = place * continues


def _cost(conversations: Iterable[list[_Json]], *, continues: bool = False) -> _Cost:
    sent, seconds, inputs = 0, 0.0, []
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Database.open(f"sqlite:///{folder}/bot.db")) as database,
    ):
        empty = _file_size(database)
        for run, messages in enumerate(conversations, 1):
            for event in _model_calls(run, messages, continues=continues):
                batch = prepare_batch([event], Masker([], enabled=False), now=time.time()).events
                sent += len(batch[0].body.encode())
                inputs.append(messages[: event["call_id"]])
                began = time.perf_counter()
                with database.writing() as connection:
                    [stored] = record(connection, batch, Rules(), time.time())
                seconds += time.perf_counter() - began
        with database.reading() as connection:
            reader = Reader(connection, None)
            exported = (json.loads(body)["input"] for body in reader.events.export())
            if not stored or any(a != b for a, b in zip(exported, inputs, strict=True)):
                raise RuntimeError("the export differs from what was sent")
            news = median_seconds(partial(reader.events_of, stored.number or 0, history=False), 51)
        return _Cost(sent, _file_size(database) - empty, seconds, news)


def _file_size(database: Database) -> int:
    with database.reading() as connection:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(connection.exec_driver_sql(query).scalar_one())


def _share(name: str, cost: _Cost) -> Figure:
    share = cost.stored / cost.sent
    measured = f"{cost.stored / 1e6:.1f} MB for {cost.sent / 1e6:.1f} MB of JSON, {share:.0%}"
    return Figure(name, measured, "< 33%", share < 1 / 3)


def figures() -> Iterator[Figure]:
    for how, continues in (("whole histories", False), ("continues", True)):
        short, long = (
            _cost((_made_up(turns, run) for run in range(_RUNS)), continues=continues)
            for turns in (20, 200)
        )
        if not continues:
            yield _share("20 turns with whole histories", short)
        # Repeated histories are themselves a square, which has to be read.
        for name, field, most in (
            ("room", "stored", 12),
            ("time to store", "write_seconds", 12 if continues else long.sent / short.sent),
            ("time to read the last turn's news", "news_seconds", 2),
        ):
            ratio = getattr(long, field) / getattr(short, field)
            label = f"{how}, 200 turns against 20: {name}"
            yield Figure(label, f"{ratio:.1f}×", f"≤ {most:.0f}×", ratio <= most)
    if file := os.environ.get("CONVERSATIONS"):
        real = [one["traj"] for one in json.loads(Path(file).read_bytes())]
        yield _share(f"{len(real)} real conversations with whole histories", _cost(real))
