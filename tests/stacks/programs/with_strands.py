import shop
from strands import Agent, tool
from strands.models.openai import OpenAIModel


def agent(name, tools):
    model = OpenAIModel(model_id="gpt-4o-mini", stream=False)
    return Agent(model, name=name, tools=[*map(tool, tools)], system_prompt=shop.INSTRUCTIONS)


def clerk(question: str) -> str:
    """Ask the clerk."""
    return str(agent("clerk", [shop.price])(question))


shop.ask_twice(lambda question: agent("shop", [shop.stock, shop.reserve, clerk])(question))
