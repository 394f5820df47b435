import shop
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolNode, create_react_agent
from langgraph.types import interrupt
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument()


def ask(name, tools, question, **options):
    node = ToolNode([*map(tool, tools)], handle_tool_errors=ValueError)
    model = ChatOpenAI(model="gpt-4o-mini")
    graph = create_react_agent(model, node, name=name, prompt=shop.INSTRUCTIONS, **options)
    state = graph.invoke({"messages": [("user", question)]}, {"thread_id": "1"})
    return state["messages"][-1].content


def clerk(question: str) -> str:
    """Ask the clerk."""
    return ask("clerk", [shop.price], question)


def refund(sku: str) -> str:
    """Refund an article."""
    return interrupt(f"Refund {sku}?")


shop.ask_twice(lambda question: ask("shop", [shop.stock, shop.reserve, clerk], question))
ask("shop", [refund], "Refund TEA-1", checkpointer=InMemorySaver())
