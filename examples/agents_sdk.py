"""The OpenAI Agents SDK: Triage asks Clerk, who calls an MCP server, and one call fails.

    calldebug-bot run -- python examples/agents_sdk.py

The models are scripted, so this needs no key and no network. All else is real.
"""

import asyncio
import sys
from pathlib import Path

from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.usage import Usage

import calldebug

calldebug.instrument()  # the one line that your own agent needs

ANSWER = """\
**Order A-1042 can't be refunded**: the window closed 3 days ago.

- The box was dented on delivery
- Next step: offer a replacement under `damaged-goods`"""


def scripted(*turns):
    usage = Usage(requests=1, input_tokens=420, output_tokens=35, total_tokens=455)
    return ScriptedModel([[turn] for turn in turns], default_usage=usage)


async def main():
    server = {
        "command": sys.executable,
        "args": [str(Path(__file__).with_name("orders_server.py"))],
    }
    async with MCPServerStdio(server, name="orders", client_session_timeout_seconds=60) as orders:
        clerk = Agent(
            name="Clerk",
            mcp_servers=[orders],
            model=scripted(
                function_call("get_order", {"order_id": "A-1042"}, call_id="c2"),
                function_call("refund", {"order_id": "A-1042", "amount": 42.5}, call_id="c3"),
                assistant_message("Too late for a refund, but the box arrived dented."),
            ),
        )
        triage = Agent(
            name="Triage",
            tools=[clerk.as_tool("ask_clerk", "Ask the order clerk.")],
            model=scripted(
                function_call("ask_clerk", {"input": "Refund order A-1042"}, call_id="c1"),
                assistant_message(ANSWER),
            ),
        )
        return await Runner.run(triage, "My kettle leaks. Please refund order A-1042.")


if __name__ == "__main__":
    set_tracing_disabled(True)  # or the SDK would upload its traces to OpenAI
    asyncio.run(main())
