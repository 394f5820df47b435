import asyncio
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from bot.cli.run.environment import recording_variables
from domain.calls import joined
from handlers.webhook import ingest
from store.read.reader import Reader
from tests.recording.model import scripted_model
from tests.support.reading import exported
from tests.support.running_bot import running_bot

PROGRAMS = Path(__file__).with_name("programs")
KEY = "key-for-the-model-0123456789"
_NO_TELEMETRY = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or it downloads these
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "DO_NOT_TRACK": "1",
}


@dataclass
class Ended:
    code: int
    stdout: str
    stderr: str


@dataclass
class StoredRun:
    totals: object
    events: list  # each call's start and end as one

    def of(self, kind):
        return [event for event in self.events if event.kind == kind]

    @property
    def question(self):
        return self.of("run")[0].input

    @property
    def digest(self):
        [digest] = self.of("digest")
        return digest

    @property
    def calls(self):
        calls = [event for event in self.events if event.kind in ("tool_call", "mcp_call")]
        return [(call.name, call.status) for call in calls]


class Recording:
    """A bot and a scripted model, and programs that run as they do under `calldebug-bot run`."""

    def __init__(self, bot, model):
        self.bot, self.model = bot, model

    async def start(self, *command, recorded=True, **variables):
        env = os.environ | _NO_TELEMETRY | {"MODEL_URL": self.model.url, "CALL_URL": self.bot.url}
        env |= {name: str(value) for name, value in variables.items()}
        env |= recording_variables(env) if recorded else {}
        pipe = asyncio.subprocess.PIPE
        return await asyncio.create_subprocess_exec(*command, env=env, stdout=pipe, stderr=pipe)

    async def run(self, *command, **options):
        process = await self.start(*command, **options)
        stdout, stderr = await asyncio.wait_for(process.communicate(), 120)
        return Ended(process.returncode, stdout.decode(), stderr.decode())

    async def python(self, source, python=sys.executable, **options):
        """Runs a program that has `ask`, from programs/plain.py."""
        Path("agent.py").write_text(f"{(PROGRAMS / 'plain.py').read_text()}\n{source}")
        return await self.run(python, "agent.py", **options)

    async def node(self, source, **options):
        Path("agent.mjs").write_text(f"{(PROGRAMS / 'plain.mjs').read_text()}\n{source}")
        return await self.run("node", "agent.mjs", **options)

    def runs(self):
        with self.bot.database.reading() as connection:
            reader = Reader(connection, None)
            runs = sorted(reader.lists.recent_runs(1000), key=lambda run: run.number)
            return [
                StoredRun(run, [joined(parts) for _, parts in reader.events.of_run(run).calls])
                for run in runs
            ]

    def stored_text(self):
        return json.dumps(exported(self.bot.database))


@pytest.fixture
def sent_bodies(monkeypatch):
    """The body of each request that the bot gets."""
    bodies, decode = [], ingest.decode_values

    def noting(body, charset):
        bodies.append(body)
        return decode(body, charset)

    monkeypatch.setattr(ingest, "decode_values", noting)
    return bodies


@pytest.fixture
async def recording():
    with scripted_model() as model:
        async with running_bot(started=False) as bot:
            yield Recording(bot, model)
