"""An owner stops looping agents, which are real processes, from the chat."""

import asyncio
import sys
import time
from pathlib import Path

import pytest

from store.db.database import Database
from tests.recording.conftest import PROGRAMS, Recording
from tests.recording.model import scripted_model
from tests.recording.test_endings import framework
from tests.recording.test_sdks import command
from tests.support.bot_process import COMMAND, BotProcess
from tests.support.chatting import GUEST, OWNER, STRANGER, Chatting, chatting, labels
from tests.support.postgres import postgres_database
from tests.support.running_bot import environment, running_bot
from tests.support.telegram import FakeTelegram

pytestmark = pytest.mark.slow

LOOP = "Q rounds=9999 slow?"
OFTEN = "from calldebug._sending import heartbeats\nheartbeats.HEARTBEAT_SECONDS = 0.2\n"


class Stopping(Recording):
    def __init__(self, chat, model):
        super().__init__(chat.bot, model)
        self.chat, self.processes = chat, []

    async def start(self, *command, **options):
        self.processes.append(process := await super().start(*command, **options))
        return process

    async def program(self, source, language="py", before=(), **options):
        Path(name := f"agent.{language}").write_text(
            (PROGRAMS / f"plain.{language}").read_text() + source
        )
        program = sys.executable if language == "py" else "node"
        return await self.start(*before, program, name, **options)

    async def stop(self, question=LOOP):
        run = await until(
            lambda: next(
                (one for one in self.runs() if one.totals.can_stop and one.question == question),
                None,
            )
        )
        count = len(self.chat.telegram.messages(OWNER))
        self.chat.telegram.say(f"/stop {run.totals.number}", user=OWNER)
        [asked] = await until(
            lambda: [one for one in self.messages()[count:] if one.text.startswith("Stop ")]
        )
        assert "Stopping" in (await self.chat.turn(asked, "Confirm")).text

    def messages(self):
        return self.chat.telegram.messages(OWNER)

    def outcomes(self):
        return {run.question: (run.totals.status, run.digest.output) for run in self.runs()}


async def until(condition):
    async with asyncio.timeout(90):
        while not (value := condition()):
            await asyncio.sleep(0.1)
    return value


async def output_of(process):
    stdout, stderr = await asyncio.wait_for(process.communicate(), 60)
    return stdout.decode(), stderr.decode()


STOPPED = ("cancelled", f"Stopped by User {OWNER}.")


@pytest.fixture
def database(request):
    if not hasattr(request, "param"):
        yield {}
        return
    with postgres_database() as url:
        yield {"CALL_DATABASE_URL": url}


@pytest.fixture
async def stopping(database):
    with scripted_model() as model:
        async with (
            FakeTelegram(flood_limits=False) as telegram,
            chatting(
                telegram, ALLOWED_USERS=OWNER, TELEGRAM_DEBUG_CHAT_ID=OWNER, **database
            ) as chat,
        ):
            yield (stopping := Stopping(chat, model))
            for process in stopping.processes:
                if process.returncode is None:
                    process.kill()
                    await process.wait()


@pytest.mark.parametrize("language", ["py", "mjs"])
async def test_under_run_a_loop_ends_within_20_seconds_and_nothing_fails(stopping, language):
    env = environment(stopping.chat.telegram, CALL_PORT=stopping.bot.url.rpartition(":")[2])
    under_run = {"before": (*COMMAND, "run", "--"), "recorded": False}
    process = await stopping.program(f"ask('{LOOP}')", language, **under_run, **env)
    await stopping.stop()
    confirmed = time.monotonic()
    await asyncio.sleep(confirmed + 20 - time.monotonic())
    requests = len(stopping.model.requests)
    assert "Stopped: this run was stopped" in (await output_of(process))[1]
    assert (stopping.outcomes(), len(stopping.model.requests)) == ({LOOP: STOPPED}, requests)
    assert STOPPED[1] in [one.text for one in stopping.messages() if not one.silent][-1]


@pytest.mark.parametrize(
    "loop",
    [
        "ask(LOOP)",
        "ask(LOOP, use=lambda name: stock())",
        "with calldebug.run('Shop', input=LOOP): ask(LOOP)",
        "with calldebug.run('Shop', input=LOOP):\n                while True: stock()",
    ],
)
async def test_finally_runs_except_exception_does_not_and_other_runs_go_on(stopping, loop):
    process = await stopping.program(f"""{OFTEN}
import calldebug, threading, time
LOOP, has_stopped = {LOOP!r}, threading.Event()

@calldebug.tool
def stock():
    time.sleep(0.1)
    return "14 left"

@calldebug.tool
def unlock():
    print("unlocked")

use = lambda _: has_stopped.wait() and stock()
other = threading.Thread(target=lambda: print(ask("Q other?", use=use)))
other.start()
try:
    while True:
        try:
            {loop}
        except Exception:
            print("swallowed")
        finally:
            unlock()
except calldebug.Stopped:
    has_stopped.set()
other.join()
print(ask("Q next?", use=lambda _: stock()))
""")
    await stopping.stop()
    assert await output_of(process) == ("unlocked\nDone: Q other?\nDone: Q next?\n", "")
    outcomes = {run.question: run.totals.status for run in stopping.runs() if run.of("run")}
    assert outcomes == {LOOP: "cancelled", "Q other?": "ok", "Q next?": "ok"}


@pytest.mark.parametrize("sdk", ["chat", "anthropic", "gemini", "node-chat", "node-anthropic"])
async def test_an_sdk_does_not_retry_past_it(stopping, sdk):
    process = await stopping.start(*command(sdk), LOOP)
    await stopping.stop()
    await output_of(process)
    assert stopping.outcomes() == {LOOP: STOPPED}


async def test_in_node_a_loop_that_catches_it_reaches_no_model_and_others_go_on(stopping):
    source = f"""
const history = [SYSTEM];
let release;
const waiting = new Promise((resolve) => (release = () => resolve("14 left")));
const other = ask("Q other?", {{ use: () => waiting }});
await ask("{LOOP}", {{ history }}).catch((error) => console.log(error.name)).finally(release);
console.log(await other, await request(history).catch((error) => error.name));
"""
    process = await stopping.program(source, "mjs")
    await stopping.stop()
    assert await output_of(process) == ("Stopped\nDone: Q other? Stopped\n", "")
    assert stopping.outcomes() == {LOOP: STOPPED, "Q other?": ("ok", "Done: Q other?")}


@pytest.mark.parametrize(
    ("name", "how"),
    [("agents", ""), ("agents", "stream"), ("langgraph", ""), ("langgraph", "async")],
)
@pytest.mark.parametrize("slow", ["", "slow"], ids=["mostly in tools", "mostly in the model"])
async def test_it_ends_an_adapters_run(stopping, name, how, slow):
    question = f"Q rounds=9999 {how} {slow}?"
    python, program, *arguments = framework(name, question)
    Path("agent.py").write_text(OFTEN + program.read_text())
    process = await stopping.start(python, "agent.py", *arguments)
    await stopping.stop(question)
    assert await output_of(process) == ("not an Exception: Stopped\n", "")
    assert stopping.outcomes() == {question: STOPPED}


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
async def test_another_replica_gives_the_answer(stopping, database):
    async with running_bot(started=False, **database) as replica:
        process = await stopping.program(f"{OFTEN}ask('{LOOP}')", CALL_URL=replica.url)
        await stopping.stop()
        await output_of(process)
    assert stopping.outcomes() == {LOOP: STOPPED}


@pytest.mark.parametrize("language", ["py", "mjs"])
@pytest.mark.parametrize("allows", ["0", "1"])
async def test_an_agent_that_has_not_allowed_it_ignores_the_answer(
    stopping, monkeypatch, language, allows
):
    monkeypatch.setattr("handlers.webhook.ingest.record_heartbeats", lambda *_: [0])
    source = "ask('Q rounds=5 slow?')"
    await output_of(await stopping.program(source, language, CALL_ALLOW_STOP=allows))
    assert [run.totals.status for run in stopping.runs()] == [
        "cancelled" if allows == "1" else "ok"
    ]


async def test_it_survives_a_bot_that_is_killed_after_confirm():
    async with FakeTelegram(flood_limits=False) as telegram:
        env = environment(telegram, ALLOWED_USERS=OWNER, TELEGRAM_DEBUG_CHAT_ID=OWNER)
        with scripted_model() as model, BotProcess(env) as bot:
            await asyncio.to_thread(bot.ready)
            bot.database = Database.open(env["CALL_DATABASE_URL"], read_only=True)
            stopping = Stopping(Chatting(telegram, bot), model)
            process = await stopping.program(f"ask('{LOOP}')")
            try:
                await stopping.stop()  # well before the second heartbeat
                bot.kill()
                assert process.returncode is None
                bot.start()
                await output_of(process)
                await until(lambda: any(STOPPED[1] in one.text for one in stopping.messages()))
                assert stopping.outcomes() == {LOOP: STOPPED}
            finally:
                bot.database.close()
                if process.returncode is None:
                    process.kill()


async def test_a_stranger_or_an_invited_reader_stops_nothing(stopping):
    chat = stopping.chat
    await chat.join()
    process = await stopping.program(f"{OFTEN}ask('{LOOP}')")
    await until(lambda: any(run.totals.can_stop for run in stopping.runs()))
    chat.telegram.say("/stop 1", user=OWNER)
    [asked] = await until(lambda: [one for one in stopping.messages() if "Confirm" in labels(one)])
    for user, refusal in [(GUEST, "Only an owner"), (STRANGER, "Your id is")]:
        assert refusal in (await chat.ask("/stop 1", user=user)).text
        assert refusal in await chat.toast(asked, "Confirm", user=user)
    requests = len(stopping.model.requests)
    await until(lambda: len(stopping.model.requests) > requests + 4)
    assert (process.returncode, stopping.runs()[0].totals.stopped_by) == (None, None)
