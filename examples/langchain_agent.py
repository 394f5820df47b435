"""LangChain: Triage asks Clerk, a subagent, who calls an MCP server.

    calldebug-bot run -- python examples/langchain_agent.py

The models are scripted, so this needs no key and no network. It needs `langchain[mcp]`.
"""

import asyncio
from pathlib import Path

from langchain.agents import create_agent
from langchain.mcp import MCPAdapter
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

import calldebug

calldebug.instrument()

USAGE = {"input_tokens": 420, "output_tokens": 35, "total_tokens": 455}


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


def scripted(tool_name, arguments, answer):
    call = {"name": tool_name, "args": arguments, "id": "c1"}
    turns = [AIMessage("", tool_calls=[call], usage_metadata=USAGE)]
    return ScriptedModel(responses=[*turns, AIMessage(answer, usage_metadata=USAGE)])


async def main():
    async with MCPAdapter(Path(__file__).with_name("orders_server.py")) as orders:
        model = scripted("get_order", {"order_id": "A-1042"}, "It was left at the door.")
        clerk = create_agent(model, await orders.list_tools(), name="Clerk")

        @tool
        async def ask_clerk(question: str) -> str:
            """Ask the order clerk."""
            return (await clerk.ainvoke({"messages": question}))["messages"][-1].text

        model = scripted("ask_clerk", {"question": "Where is A-1042?"}, "Look **by your door**.")
        triage = create_agent(model, [ask_clerk], name="Triage")
        return (await triage.ainvoke({"messages": "Where is my kettle?"}))["messages"][-1].text


if __name__ == "__main__":
    print(asyncio.run(main()))
