import asyncio

import shop
from google.adk.agents import Agent
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool


def agent(name, tools):
    return Agent(
        name=name,
        model=OpenAILlm(model="gpt-4o-mini"),
        instruction=shop.INSTRUCTIONS,
        tools=tools,
        on_tool_error_callback=lambda error, **_: {"error": str(error)},
    )


clerk = AgentTool(agent("clerk", [shop.price]))
top = agent("shop", [shop.stock, shop.reserve, clerk])
shop.ask_twice(lambda question: asyncio.run(InMemoryRunner(top).run_debug(question)))
