import shop
from crewai import Agent, Crew, Task
from crewai.tools import tool
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

CrewAIInstrumentor().instrument()
OpenAIInstrumentor().instrument()


def ask(question):
    def task(role, tools, text):
        options = {"llm": "gpt-4o-mini", "tools": [*map(tool, tools)], "max_retry_limit": 0}
        agent = Agent(role=role, goal="Sell tea.", backstory=shop.INSTRUCTIONS, **options)
        return Task(description=text, expected_output="A sentence.", agent=agent)

    tasks = [
        task("clerk", [shop.price], f"Price it: {question}"),
        task("seller", [shop.stock, shop.reserve], question),
    ]
    Crew(name="shop", agents=[each.agent for each in tasks], tasks=tasks).kickoff()


shop.ask_twice(ask)
