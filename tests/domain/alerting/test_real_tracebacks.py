"""Grouping, on what Python and Node print when a program fails."""

import json
import shutil
import subprocess
import traceback
import uuid

import pytest

from calldebug._event import Event
from calldebug._sending.snapshot import Snapshot
from domain.alerting.issues import fingerprint_of
from domain.failures import failure_of

PROGRAM = """
import asyncio, json, tenacity

def total(order): return order["total"]
def email(order): return order["customer_email"]
def both(order):
    order["total"]
    order["customer_email"]
def find(key): return {}[key]
def parse(key): return json.loads(key)
def load(key): return json.loads(key)
def check(n):
    assert n > 0
    assert n > 1
def run(source): exec(source)

async def call(work, *arguments): work(*arguments)
async def together(*works):
    async with asyncio.TaskGroup() as group:
        group.create_task(asyncio.sleep(5))
        for work in works:
            group.create_task(call(*work))
def group(*works): asyncio.run(together(*works))
def retried(work, *arguments):
    tenacity.Retrying(stop=tenacity.stop_after_attempt(2))(work, *arguments)
def wrapped(work, *arguments):
    try: work(*arguments)
    except Exception as error: raise RuntimeError("the step failed") from error
def throw(error): raise error
def receipt(order): return f"{order['total']} to {order['customer_email']}"
def setting(name): return __import__("os").environ[name]
def caught(work, error):
    try: work({})
    except Exception: raise error
async def search(): await asyncio.sleep(5)
async def pay(): await asyncio.sleep(5)
async def limited(work):
    async with asyncio.timeout(0): await work()
"""


@pytest.fixture(params=["client", "printed"])
def failed(request, tmp_path):
    """Evaluate an expression beside PROGRAM, and read its error as the client or stderr has it."""

    def failed(expression, file="agent.py", above=""):
        path, names = tmp_path / file, {}
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_text(above + PROGRAM)
        exec(compile(path.read_text(), path, "exec"), names)
        with pytest.raises(BaseException) as raised:
            eval(expression, names)
        printed = "".join(traceback.format_exception(raised.value))
        error = printed if request.param == "printed" else Snapshot().copy(raised.value)
        return failure_of(Event("run", "error", error=error))

    return failed


def issues(failures):
    return len(set(map(fingerprint_of, failures)))


def test_different_bugs_are_different_issues(failed):
    bugs = [
        "total({})", "email({})", "both({})", "both({'total': 1})", "find('a')",
        "parse('x')", "load('x')", "check(0)", "check(1)",
        "run('import boto9')", "run('import urllib9')", "run('from json import a')",
        "run('from json import b')", "run('None.get')", "run('None.items')", "run('ann')",
        "run('bob')", "total({}, a=1)", "total({}, b=1)", "group((total, {}), (email, {}))",
        "receipt({})", "receipt({'total': 1})", "setting('NO_KEY')", "setting('NO_URL')",
        "caught(total, OSError('failed'))", "caught(email, OSError('failed'))",
        "caught(lambda order: group((total, order), (email, order)), OSError('failed'))",
        "asyncio.run(limited(search))", "asyncio.run(limited(pay))", "run('[].get')",
    ]  # fmt: skip
    assert issues([*map(failed, bugs), failed("check(0)", "other.py")]) == len(bugs) + 1


@pytest.mark.parametrize("bug", ["find({!r})", "parse('x' + {!r})", "group((find, {!r}))"])
def test_one_bug_with_many_ids_is_one_issue(failed, bug):
    ids = ["alice", "bob", *(f"ord_{n}" for n in range(20)), str(uuid.UUID(int=7**45))]
    assert issues(failed(bug.format(one)) for one in ids) == 1


@pytest.mark.parametrize("bug", ["find({})", "throw(LookupError('No such order: {}'))"])
def test_an_id_is_not_taken_for_a_status(failed, bug):
    assert issues(failed(bug.format(number)) for number in (7, 301, 404, 500)) == 1


def test_an_error_raised_in_a_handler_keeps_its_headline_and_names_the_first(failed):
    failure = failed("caught(total, OSError('failed'))")
    assert (failure.headline, failure.context.headline) == ("OSError: failed", "KeyError: 'total'")


def test_a_bug_stays_one_issue_when_its_line_or_folder_moves(failed):
    assert issues([failed("total({})"), failed("total({})", "v2/agent.py", "\n" * 9)]) == 1


@pytest.mark.parametrize(
    "wrapper",
    [
        "group((total, {}))",
        "group((total, {}), (total, {}))",
        "group((group_in_thread, (total, {})))",
        "retried(total, {})",
        "caught(total, SystemExit(1))",
        "wrapped(group, (retried, total, {}))",
        "group((wrapped, total, {}))",
    ],
)
def test_a_wrapper_hides_nothing(failed, wrapper):
    nested = "lambda work: POOL.submit(group, work).result()"
    nested = nested.replace("POOL", "__import__('concurrent.futures').futures.ThreadPoolExecutor()")
    failure = failed(wrapper.replace("group_in_thread", nested))
    assert failure.headline == "KeyError: 'total'"
    assert issues([failure, failed("total({})")]) == 1


def test_a_group_names_its_errors_in_any_order_and_not_those_that_were_cancelled(failed):
    def group(members):
        return failed(f"throw(BaseExceptionGroup('a', [BaseExceptionGroup('b', [{members}])]))")

    one = group("asyncio.CancelledError(), TimeoutError('search timed out')")
    two = group("TimeoutError('search timed out'), ValueError('no city')")
    assert one.headline == "TimeoutError: search timed out"
    assert two.headline == "TimeoutError: search timed out; ValueError: no city"
    assert issues([one, two, group("ValueError('no city'), TimeoutError('search timed out')")]) == 2


NODE = """
import { inspect } from "node:util";
const total = (order) => order.cart.total;
const email = (order) => order.user.email;
function find(id) { throw new Error(`no order ${id}`); }
function cancel(id) { throw new Error(`no order ${id}`); }
class Quota extends Error { name = "Quota" }
function spend() { throw new Quota("spent"); }
function borrow() { throw new Quota("spent"); }
const any = (...works) => Promise.any(works.map(async (work) => work({})));
const wrapped = (work) => work().catch((cause) => { throw new Error("failed", { cause }); });
const aborted = () => AbortSignal.abort().throwIfAborted();
const json = (e) => e && { name: e.name, message: e.message, stack: e.stack,
  cause: json(e.cause), errors: e.errors?.map(json) };
const works = {
  total: () => total({}), email: () => email({}), cancel: () => cancel(1),
  find1: () => find(1), find2: () => find("A77"),
  spend, borrow, spentAny: () => any(spend), spentInside: () => wrapped(async () => spend()),
  left: () => import("left-pad"), right: () => import("right-pad"),
  any: () => any(aborted, total), both: () => any(total, find),
  wrapped: () => wrapped(() => any(total, total)), fetch: () => fetch("http://127.0.0.1:1"),
};
const errors = {};
for (const [name, work] of Object.entries(works)) {
  try { await work(); } catch (e) { errors[name] = [inspect(e, { depth: 4 }), json(e)]; }
}
console.log(JSON.stringify(errors));
"""


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize("form", [0, 1], ids=["printed", "as JSON"])
def test_nodes_errors(tmp_path, form):
    (tmp_path / "agent.mjs").write_text(NODE)
    printed = subprocess.check_output(["node", tmp_path / "agent.mjs"])
    errors = {
        name: failure_of(Event("run", "error", error=forms[form]))
        for name, forms in json.loads(printed).items()
    }
    groups = {}
    for name, failure in errors.items():
        groups.setdefault(fingerprint_of(failure), []).append(name)
    shared = [names for names in groups.values() if len(names) > 1]
    assert shared == [
        ["total", "any", "wrapped"],
        ["find1", "find2"],
        ["spend", "spentAny", "spentInside"],
    ]
    assert errors["any"].headline.endswith("(reading 'total')")
    assert errors["both"].headline.endswith("(reading 'total'); Error: no order [object Object]")
    assert errors["fetch"].headline == "Error: bad port"
