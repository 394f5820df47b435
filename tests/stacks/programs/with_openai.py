"""A loop written by hand. The argument is the module and class of an instrumentor."""

import json
import pkgutil
import sys

import shop
from openai import OpenAI

pkgutil.resolve_name(sys.argv[1])().instrument()
tracer = shop.provider.get_tracer("shop")
SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": SCHEMA}}
    for name in ("stock", "reserve")
]


def call_tool(call):
    attributes = {
        "gen_ai.tool.call.id": call.id,
        "gen_ai.tool.call.arguments": call.function.arguments,
    }
    name = call.function.name
    with tracer.start_as_current_span(f"execute_tool {name}", attributes=attributes) as span:
        result = getattr(shop, name)(**json.loads(call.function.arguments))
        span.set_attribute("gen_ai.tool.call.result", result)
        return result


@tracer.start_as_current_span("invoke_agent shop")
def ask(question):
    messages = [
        {"role": "system", "content": shop.INSTRUCTIONS},
        {"role": "user", "content": question},
    ]
    while True:
        reply = OpenAI().chat.completions.create(
            model="gpt-4o-mini", messages=messages, tools=TOOLS
        )
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.to_dict())
        for call in message.tool_calls:
            try:
                result = call_tool(call)
            except ValueError as error:
                result = f"Error: {error}"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


shop.ask_twice(ask)
