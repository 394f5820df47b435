"""What recording costs a program, as a ratio to the same program alone.

Each variant is a process that stays up, and they take turns against one scripted model on loopback.
Events go to a server that takes them and does nothing, so the bot's work is not counted. A figure
is the median of the turns' ratios. The SDKs are the newest releases.
"""

import contextlib
import json
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.figure import Figure
from bot.cli.run.environment import recording_variables
from tests.recording.model import scripted_model
from tests.support.installing import node_packages, python_packages

_TURNS = 21
_PYTHON = """
import gc, os, sys, time, tracemalloc, httpx2, openai
if dsn := os.environ.get("BENCH_SENTRY"):
    import sentry_sdk
    from sentry_sdk.integrations.openai import OpenAIIntegration
    sentry_sdk.init(dsn, traces_sample_rate=1, default_integrations=False,
                    integrations=[OpenAIIntegration()])
url = os.environ["MODEL_URL"]
create, http = openai.OpenAI(base_url=url, api_key="k").chat.completions.create, httpx2.Client()
serials = iter(range(10**9))

def ask(question, **options):
    messages = [{"role": "user", "content": f"Q {question} {next(serials)}?"}]
    return create(model="gpt-4o", messages=messages, **options)

def memory():
    tracemalloc.start()
    sizes = []
    for count in (2000, 8000):
        for _ in range(count):
            body = {"model": "m", "messages": [{"role": "user", "content": f"Q {next(serials)}?"}]}
            http.post(f"{url}/chat/completions", json=body)
        time.sleep(2), gc.collect(), sizes.append(tracemalloc.get_traced_memory()[0])
    return sizes[1] / sizes[0]

work = {
    "request": lambda: [ask("tea") for _ in range(300)],
    "stream": lambda: [list(ask("long", stream=True)) for _ in range(3)],
    "other": lambda: [http.post(f"{url}/orders", json={"id": 7}) for _ in range(500)],
}
for line in sys.stdin:
    if line == "memory\\n":
        print(memory(), flush=True)
        continue
    started = time.perf_counter()
    with sentry_sdk.start_span(name="agent") if dsn else open(os.devnull):
        work[line.strip()]()
    print(time.perf_counter() - started, flush=True)
"""
_NODE = """
import OpenAI from "openai";
import { createInterface } from "node:readline";
const url = process.env.MODEL_URL;
const api = new OpenAI({ baseURL: url, apiKey: "k" }).chat.completions;
let serial = 0;
const ask = (text, stream) =>
  api.create({ model: "gpt-4o", messages: [{ role: "user", content: `Q ${text} ${serial++}?` }], stream });
const work = {
  request: [300, () => ask("tea")],
  stream: [10, async () => { for await (const chunk of await ask("long", true)); }],
  other: [500, async () => (await fetch(`${url}/orders`, { method: "POST", body: "{}" })).json()],
};
for await (const line of createInterface({ input: process.stdin })) {
  const [count, once] = work[line];
  const started = performance.now();
  for (let done = 0; done < count; done++) await once();
  console.log(performance.now() - started);
}
"""  # noqa: E501
_WORK = {
    "request": ("a model request", 1.15),
    "stream": ("a stream of 2,000 chunks", 1.15),
    "other": ("another HTTP request", 1.02),
}


class _Sink(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(202)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def _ask(process: "subprocess.Popen[str]", work: str) -> float:
    print(work, file=process.stdin, flush=True)
    return float(json.loads(process.stdout.readline()))


def _ratios(processes: list["subprocess.Popen[str]"], work: str) -> list[float]:
    """Of each process after the first, to the first."""
    turns = []
    for turn in range(_TURNS + 1):
        order = processes if turn % 2 else processes[::-1]
        times = {}
        for process in order:
            times[process] = _ask(process, work)
            time.sleep(0.1)
        turns.append([times[one] / times[processes[0]] for one in processes[1:]])
    return [statistics.median(ratios) for ratios in zip(*turns[1:], strict=True)]


def _added_start_ms(command: list[object], environments: list[dict[str, str]]) -> float:
    differences = []
    for _ in range(41):
        times = []
        for environment in environments:
            started = time.perf_counter()
            subprocess.run(command, env=environment, check=True)
            times.append(time.perf_counter() - started)
        differences.append((times[1] - times[0]) * 1000)
    return statistics.median(differences)


def figures() -> Iterator[Figure]:
    python, folder = python_packages("openai sentry-sdk"), node_packages("openai")
    Path(folder, "bench.mjs").write_text(_NODE)
    with scripted_model() as model, ThreadingHTTPServer(("127.0.0.1", 0), _Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{sink.server_port}"
        alone = os.environ | {"MODEL_URL": model.url}
        alone.pop("PYTHONDONTWRITEBYTECODE", None)
        recorded = alone | recording_variables(alone)
        recorded |= {"CALL_URL": f"http://{address}", "CALL_COMMAND_ID": "bench"}
        sentry = alone | {"BENCH_SENTRY": f"http://key@{address}/1"}
        variants = {
            "Python": ([python, "-c", _PYTHON], [python, "-c", ""], [alone, recorded, sentry]),
            "Node": (["node", folder / "bench.mjs"], ["node", "-e", ""], [alone, recorded]),
        }
        for language, (command, empty, environments) in variants.items():
            added = _added_start_ms(empty, environments[:2])
            yield Figure(f"{language}: start", f"+{added:.1f} ms", "at most 10 ms", added <= 10)
            with contextlib.ExitStack() as stack:
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                processes = [
                    stack.enter_context(subprocess.Popen(command, env=one, **pipes))
                    for one in environments
                ]
                for work, (name, target) in _WORK.items():
                    ours, *others = _ratios(processes, work)
                    label = f"{language}: {name}"
                    yield Figure(label, f"{ours:.2f}×", f"at most {target}×", ours <= target)
                    for theirs in others if work != "other" else ():
                        yield Figure(
                            f"{label}, with Sentry", f"{theirs:.2f}×", "more", theirs > ours
                        )
                if language == "Python":
                    growth = _ask(processes[1], "memory")
                    name = "Python: memory after 10,000 conversations, to that after 2,000"
                    yield Figure(name, f"{growth:.2f}×", "at most 1.1×", growth <= 1.1)
        sink.shutdown()
