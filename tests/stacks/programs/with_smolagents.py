import shop
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import OpenAIServerModel, ToolCallingAgent, tool

SmolagentsInstrumentor().instrument()
model = OpenAIServerModel("gpt-4o-mini")


def agent(name, tools, **options):
    made = ToolCallingAgent([*map(tool, tools)], model, name=name, description=name, **options)
    made.prompt_templates["system_prompt"] = shop.INSTRUCTIONS  # its own is 4 KB a turn
    return made


clerk = agent("clerk", [shop.price])
clerk.prompt_templates["managed_agent"] = {"task": "{{task}}", "report": "{{final_answer}}"}
shop.ask_twice(agent("shop", [shop.stock, shop.reserve], managed_agents=[clerk]).run)
