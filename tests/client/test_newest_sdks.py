"""A new user's steps, with the newest release of each SDK and the client alone in a new venv.

These are not pinned, on purpose: they fail when a release breaks an adapter. They need a package
index. SDK_RUNS sets the number of runs.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.stacks.scripted_model import ANSWER, scripted_model
from tests.support.bot_process import COMMAND, BotProcess, run_bot_command, wait_for
from tests.support.running_bot import free_port
from tests.support.telegram import FakeTelegram

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
RUNS = int(os.environ.get("SDK_RUNS", 20))

OPENAI_AGENTS = """
from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI

@function_tool
def stock(item: str) -> int:
    return 14

async def main():
    # The first event comes before the model's client is made, as in a real agent.
    calldebug.emit("note", name="starting")
    model = OpenAIChatCompletionsModel("gpt-5", AsyncOpenAI())
    agent = Agent(name=sys.argv[1], model=model, tools=[stock])
    print((await Runner.run(agent, "Is there tea?")).final_output)
"""
LANGCHAIN = """
from langchain.agents import create_agent

def stock(item: str) -> int:
    "How many there are."
    return 14

async def main():
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="gpt-4.1", use_responses_api=False)
    agent = create_agent(model, [stock], name=sys.argv[1])
    print((await agent.ainvoke({"messages": "Is there tea?"}))["messages"][-1].text)
"""
MCP = f"""
from mcp import Client, StdioServerParameters

async def main():
    server = StdioServerParameters(
        command=sys.executable, args=[{str(ROOT / "examples" / "orders_server.py")!r}]
    )
    async with Client(server) as client, calldebug.run(sys.argv[1]) as run:
        await client.call_tool("get_order", {{"order_id": "A-1"}})
        run.output = {ANSWER!r}
    print(run.output)
"""
SDKS = {
    "openai-agents": OPENAI_AGENTS,
    "langchain langgraph langchain-openai": LANGCHAIN,
    "mcp": MCP,
}


def new_environment(packages):
    subprocess.run([sys.executable, "-m", "venv", "agent"], check=True)
    python = str(Path("agent", "bin", "python").absolute())
    install = [python, "-m", "pip", "install", "--quiet", "--no-compile", ROOT / "client"]
    subprocess.run([*install, *packages], check=True)
    subprocess.run([python, "-m", "pip", "freeze"], check=True)  # shown if the test fails
    return python


def set_up_the_bot(telegram, settings):
    command = [*COMMAND, "init", "--token", telegram.token]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | settings, **options) as init:
        for line in init.stdout:
            if link := re.search(r"\?start=(\S+)", line):
                telegram.say(f"/start {link[1]}", user=7)
    assert init.returncode == 0


@pytest.mark.parametrize("packages", SDKS)
def test_every_run_reaches_the_chat_whole(packages):
    python = new_environment(packages.split())
    page = (ROOT / "docs/how-to/python.md").read_text()
    lines = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    Path("main.py").write_text(f"import asyncio, sys\n{lines}{SDKS[packages]}\nasyncio.run(main())")
    names = [f"Shop{number:02}" for number in range(RUNS)]
    with FakeTelegram().in_thread() as telegram, scripted_model() as (model_url, _):
        settings = {"TELEGRAM_API_URL": telegram.url, "CALL_PORT": str(free_port())}
        set_up_the_bot(telegram, settings)
        model = {"OPENAI_BASE_URL": f"{model_url}/v1", "OPENAI_API_KEY": "none"}
        env = os.environ | model | {"CALL_DEBUG": "1"}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each run would compile the SDK
        with BotProcess(settings) as bot:
            bot.ready()
            for name in names:
                done = subprocess.run(
                    [python, "main.py", name], env=env, capture_output=True, text=True, timeout=120
                )
                assert (done.returncode, done.stdout, done.stderr) == (0, f"{ANSWER}\n", ""), name

            def has_digest(name):
                texts = (message.text or "" for message in telegram.messages())
                return any("📰" in text and name in text and ANSWER in text for text in texts)

            wait_for(lambda: all(map(has_digest, names)), seconds=120)
            listed = run_bot_command("runs", "--as", "json", "--limit", RUNS, env=settings)
    runs = sorted((run["name"], run["status"], run["calls"]) for run in json.loads(listed.stdout))
    assert runs == [(name, "ok", 1) for name in names]
