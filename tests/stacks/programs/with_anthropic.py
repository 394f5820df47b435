"""A loop written by hand. The argument is the module and class of an instrumentor."""

import json
import pkgutil
import sys

import shop
from anthropic import Anthropic

pkgutil.resolve_name(sys.argv[1])().instrument()
tracer = shop.provider.get_tracer("shop")
SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
TOOLS = [{"name": name, "input_schema": SCHEMA} for name in ("stock", "reserve")]


def call_tool(call):
    attributes = {
        "gen_ai.tool.call.id": call.id,
        "gen_ai.tool.call.arguments": json.dumps(call.input),
    }
    with tracer.start_as_current_span(f"execute_tool {call.name}", attributes=attributes) as span:
        result = getattr(shop, call.name)(**call.input)
        span.set_attribute("gen_ai.tool.call.result", result)
        return result


@tracer.start_as_current_span("invoke_agent shop")
def ask(question):
    messages = [{"role": "user", "content": question}]
    options = {"model": "claude-haiku-4-5", "max_tokens": 99, "system": shop.INSTRUCTIONS}
    while True:
        reply = Anthropic().messages.create(messages=messages, tools=TOOLS, **options)
        if reply.stop_reason != "tool_use":
            return reply.content[-1].text
        results = []
        for call in reply.content:
            try:
                result = call_tool(call)
            except ValueError as error:
                result = f"Error: {error}"
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": result})
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})


shop.ask_twice(ask)
