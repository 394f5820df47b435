"""Recordings of the real programs, through the hook's own code and the translator."""

import json
import subprocess
from pathlib import Path

from calldebug._commands.hooks import install
from calldebug._commands.hooks.session import Session
from calldebug._event import parse_event
from handlers.translators.hooks import translate_hook
from tests.agents.record import RECORDINGS, ROOT

_DRIVER = """
import { readFileSync } from "node:fs";
import { CallDebug } from "./plugin.mjs";
const hooks = await CallDebug({ directory: "." });
const alive = setInterval(() => {}, 1000);
for (const { hook, given, pause } of JSON.parse(readFileSync(0))) {
  await (pause ? new Promise((done) => setTimeout(done, pause)) : hooks[hook](...given));
}
clearInterval(alive);
"""


def recording(name):
    """What the model counted, and the steps, with their files under the working folder."""
    text = (RECORDINGS / f"{name}.jsonl").read_text().replace(f'"{ROOT}', f'"{Path.cwd()}')
    head, *steps = map(json.loads, text.splitlines())
    return head["usages"], steps


class Replay:
    """`events` is what a bot would store: valid, and the first of each id."""

    def __init__(self, tool):
        self.tool = tool
        self.events = []
        self.bodies = []
        self._clock = 1_800_000_000

    def play(self, steps):
        if self.tool == "opencode":
            return self._play_plugin(steps)
        for step in steps:
            if "hook" in step:
                self.hook(step["hook"])
            else:
                append(step["file"], *step["records"])
        return self.events

    def hook(self, payload):
        self._clock += 1
        session = Session(self.tool, payload, self._clock)
        self.receive(json.loads(json.dumps(payload | {"calldebug": session.context()})))
        session.mark_sent()

    def receive(self, body):
        self.bodies.append(body)
        for wire in translate_hook(self.tool, body):
            if wire.get("event_id", object()) not in [seen.get("event_id") for seen in self.events]:
                self.events.append(parse_event(wire, now=0).to_wire())

    def _play_plugin(self, steps):
        command = ["sh", "-c", "cat >>sent; echo >>sent"]
        Path("plugin.mjs").write_text(install._plugin(install._template(), command))
        Path("driver.mjs").write_text(_DRIVER)
        options = {"input": json.dumps(steps), "text": True, "timeout": 60}
        subprocess.run(["node", "driver.mjs"], check=True, **options)
        for line in Path("sent").read_text().splitlines():
            self.receive(json.loads(line))
        return self.events


def append(file, *records):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    with Path(file).open("a") as transcript:
        transcript.writelines(json.dumps(one, separators=(",", ":")) + "\n" for one in records)
