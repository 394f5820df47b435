import gc
import json
import subprocess
import sys
import tracemalloc

import pytest

from calldebug._event import MAX_BODY_BYTES
from calldebug._sending import snapshot_tables
from calldebug._sending.snapshot import Snapshot, encode, snapshot


def arrived(**fields):
    return json.loads(encode(snapshot(fields)[0]))


PAYLOADS = {
    "many small rows": lambda n: [{"id": i} for i in range(1000)],
    "a few rows": lambda n: [{"id": 1000 + i} for i in range(200)],
    "wide characters": lambda n: "🙂" * 100_000 + str(n),
    "wide characters in a tuple": lambda n: ("🙂" * 100_000 + str(n),),
    "a long key": lambda n: {str(n) + "k" * 100_000: 1},
    "a wide key": lambda n: {str(n) + "🙂" * 100_000: 1},
    "short texts": lambda n: {f"{n}-{i}": f"{i}-{n}" for i in range(300)},
    "keys that are numbers": lambda n: {i: [] for i in range(300)},
}


@pytest.mark.parametrize("payload", PAYLOADS)
def test_an_events_size_is_the_memory_that_it_holds(payload):
    gc.collect()
    tracemalloc.start()
    try:
        queued = [snapshot({"kind": "note", "input": PAYLOADS[payload](n)}) for n in range(10)]
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held / 1.2 < sum(size for _, size in queued) < held * 2.5


def test_a_payload_of_many_items_is_packed_and_can_still_be_sent_or_trimmed():
    rows = [{"id": i, "name": "é\ud83d"} for i in range(30_000)]
    event, size = snapshot({"kind": "note", "input": rows})
    assert size < len(encode(rows))
    assert json.loads(encode(event)) == {"kind": "note", "input": rows}
    assert "items trimmed" in Snapshot(1000, again=True).event(event)["input"][-1]


def users_own_function(message):
    raise KeyError(message)


def caught(action):
    try:
        action()
    except BaseException as error:
        return error


def wrapped(message):
    try:
        users_own_function(message)
    except KeyError as cause:
        raise RuntimeError(f"the framework failed: {cause}") from cause


def test_a_traceback_keeps_its_causes_and_every_member_of_a_group():
    members = [caught(lambda n=n: wrapped(f"key {n}")) for n in range(20)]
    text = arrived(error=ExceptionGroup("tasks", members))["error"]["traceback"]
    assert text.count("in users_own_function") == text.count("direct cause") == 20
    assert "KeyError: 'key 19'" in text


def test_neither_a_huge_message_nor_a_huge_payload_costs_an_error_its_frames():
    error = caught(lambda: wrapped("head" + "x" * MAX_BODY_BYTES))
    described = arrived(output="y" * MAX_BODY_BYTES, error=error)["error"]
    assert described["message"].startswith("the framework failed: 'head")
    assert "characters trimmed by the client" in described["message"]
    for part in ("in users_own_function", "KeyError: 'head", "in wrapped", "RuntimeError: the"):
        assert part in described["traceback"]


def test_an_error_that_cannot_be_printed_keeps_its_type_and_frames():
    class OddError(Exception):
        def __str__(self):
            raise ValueError

    def fail():
        raise OddError

    described = arrived(error=caught(fail))["error"]
    assert described["type"] == "OddError" and "in fail" in described["traceback"]


LONG_NOTE = "x" * 60 + " saved_text"
TABLES = {
    "pd.DataFrame({'sku': ['TEA-1'], 'note': [LONG_NOTE]})": [{"sku": "TEA-1", "note": LONG_NOTE}],
    "pd.DataFrame({'n': [1]}, index=pd.Index(['a'], name='sku'))": [{"sku": "a", "n": 1}],
    "pd.DataFrame([[1, 2.5]], columns=['n', 'n'])": [{"n": 1, "n'": 2.5}],
    "pd.DataFrame({'at': pd.to_datetime(['2026-03-01', None])})": [
        {"at": "2026-03-01T00:00:00"},
        {"at": None},
    ],
    "pd.DataFrame()": [],
    "pd.Series([1, None], dtype='Int64')": [1, None],
    "pd.Series({'a': 1})": [{"index": "a", "value": 1}],
    "pd.Index(['a'])": ["a"],
    "pd.MultiIndex.from_tuples([('a', 1)])": [["a", 1]],
    "np.datetime64('2026-03-01T09:30:00', 'ns')": "2026-03-01T09:30:00.000000000",
    "np.array(['2026-03-01', 'NaT'], dtype='datetime64[D]')": ["2026-03-01", None],
    "np.timedelta64(5, 's')": "5 seconds",
    "np.arange(3)": [0, 1, 2],
    "np.eye(2, dtype=bool)": [[True, False], [False, True]],
    "np.array(7)": 7,
    "np.ma.array([1, 2], mask=[0, 1])": [1, None],
    "[np.float32(0.5), np.longdouble(2), np.int8(3), np.str_('a')]": [0.5, 2, 3, "a"],
    "np.arange(10)": [*range(6), "... 4 items trimmed by the client ..."],
    "np.zeros((9, 3), int)": [[0] * 3] * 2 + ["... 7 rows trimmed by the client ..."],
    "pd.DataFrame(np.ones((9, 6), int)).add_prefix('c')": [
        {f"c{n}": 1 for n in range(6)},
        "... 8 rows trimmed by the client ...",
    ],
}


@pytest.mark.parametrize("source", TABLES)
def test_pandas_and_numpy_values_arrive_as_data_with_any_cut_marked(source, monkeypatch):
    import numpy as np
    import pandas as pd

    monkeypatch.setattr(snapshot_tables, "MOST_CELLS", 6)
    value = eval(source, {"np": np, "pd": pd, "LONG_NOTE": LONG_NOTE})
    assert arrived(input=value)["input"] == TABLES[source]


LAZY = """
import django
from django.conf import settings
database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
settings.configure(DEBUG=True, DATABASES={"default": database})
django.setup()
from django.db import connection, models
from django.utils.functional import SimpleLazyObject
from calldebug._sending.snapshot import snapshot

class Order(models.Model):
    class Meta:
        app_label = "shop"
    def __str__(self):
        return f"one of {Order.objects.count()}"

with connection.schema_editor() as editor:
    editor.create_model(Order)
Order.objects.create()
loaded = Order.objects.values("id")
list(loaded)
row = __import__("types").SimpleNamespace(row=Order.objects.get())
before = len(connection.queries)
values = [Order.objects.all(), SimpleLazyObject(Order.objects.count), loaded, row]
print(snapshot({"output": values})[0]["output"], len(connection.queries) - before)
"""


def test_a_lazy_value_is_named_and_not_evaluated():
    names = ["<QuerySet of Order, not evaluated>", "<SimpleLazyObject, not evaluated>"]
    printed = subprocess.check_output([sys.executable, "-c", LAZY], text=True)
    assert printed == f"{[*names, [{'id': 1}], {'row': {'id': 1}}]} 0\n"


def test_a_sqlalchemy_row_shows_its_loaded_columns_and_runs_no_query():
    import sqlalchemy as sa
    from sqlalchemy import orm

    class Order(orm.declarative_base()):
        __tablename__ = "orders"
        id = sa.Column(sa.Integer, primary_key=True)
        note = orm.deferred(sa.Column(sa.Text))
        parent_id = sa.Column(sa.ForeignKey("orders.id"))
        parts = orm.relationship("Order", lazy="selectin", join_depth=1)

        def __repr__(self):
            return self.note

    engine, queries = sa.create_engine("sqlite://"), []
    Order.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.execute(sa.insert(Order).values(note="late"))
        order = session.get(Order, 1)
        sa.event.listen(engine, "before_execute", lambda *query: queries.append(query))
        assert (arrived(input=order)["input"], queries) == ({"id": 1, "parent_id": None}, [])
