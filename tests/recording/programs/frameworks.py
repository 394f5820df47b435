"""An agent in a framework that has an adapter. Usage: frameworks.py FRAMEWORK QUESTION

With "approve" in the question it pauses and saves its state, and the question "resume" goes on.
"""

import asyncio
import os
import pickle
import sys
import time
from pathlib import Path

URL, SAVED = f"{os.environ['MODEL_URL']}/v1", Path("saved")
framework, question = sys.argv[1:]
needs_approval = "approve" in question or question == "resume"


def look_up(sku):
    time.sleep(0.2 if "rounds" in sku else 0)
    return "14 left"


async def with_agents():
    import agents
    import openai

    @agents.function_tool(needs_approval=needs_approval)
    def stock(sku: str) -> str:
        return look_up(sku)

    agents.set_tracing_disabled(True)
    is_chat = "responses" not in question
    kind = agents.OpenAIChatCompletionsModel if is_chat else agents.OpenAIResponsesModel
    model = kind("gpt-4o", openai.AsyncOpenAI(base_url=URL, api_key="key"))
    agent, given = agents.Agent(name="Shop", model=model, tools=[stock]), question
    if question == "resume":
        given = await agents.RunState.from_string(agent, SAVED.read_text())
        given.approve(given.get_interruptions()[0])
    if "stream" in question:
        result = agents.Runner.run_streamed(agent, given, max_turns=9999)
        async for _ in result.stream_events():
            pass
    else:
        result = await agents.Runner.run(agent, given, max_turns=9999)
    if result.interruptions:
        SAVED.write_text(result.to_state().to_string())


async def with_langgraph():
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    def stock(sku: str) -> str:
        """Look it up."""
        return interrupt("Go on?") if needs_approval else look_up(sku)

    saver, given = InMemorySaver(), {"messages": question}
    if question == "resume":
        storage, writes, blobs = pickle.loads(SAVED.read_bytes())
        saver.storage["t"].update(storage)
        saver.writes.update(writes)
        saver.blobs.update(blobs)
        given = Command(resume="yes")
    options = {"use_responses_api": "responses" in question, "streaming": "stream" in question}
    model = ChatOpenAI(model="gpt-4o", base_url=URL, api_key="key", stream_usage=True, **options)
    agent = create_agent(model, [stock], name="Shop", checkpointer=saver)
    config = {"configurable": {"thread_id": "t"}, "recursion_limit": 9999}
    await agent.ainvoke(given, config) if "async" in question else agent.invoke(given, config)
    state = dict(saver.storage["t"]), dict(saver.writes), dict(saver.blobs)
    SAVED.write_bytes(pickle.dumps(state))


try:
    asyncio.run(with_agents() if framework == "agents" else with_langgraph())
except Exception as error:
    print(type(error).__name__)
except BaseException as error:
    print("not an Exception:", type(error).__name__)
