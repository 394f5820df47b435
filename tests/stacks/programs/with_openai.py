"""A loop written by hand, which docs/how-to/opentelemetry.md links to."""

import json

import shop
from openai import OpenAI
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry import trace

SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": SCHEMA}}
    for name in ("stock", "reserve")
]

OpenAIInstrumentor().instrument()
client, tracer = OpenAI(), trace.get_tracer("shop")


def call_tool(function):
    with tracer.start_as_current_span(f"execute_tool {function.name}") as span:
        span.set_attribute("gen_ai.tool.call.arguments", function.arguments)
        result = getattr(shop, function.name)(**json.loads(function.arguments))
        span.set_attribute("gen_ai.tool.call.result", result)
        return result


@tracer.start_as_current_span("invoke_agent shop")
def ask(messages):
    while True:
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.to_dict())
        for call in message.tool_calls:
            try:
                result = call_tool(call.function)
            except ValueError as error:
                result = f"Error: {error}"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


system = {"role": "system", "content": shop.INSTRUCTIONS}
shop.ask_twice(lambda question: ask([system, {"role": "user", "content": question}]))
# More messages than a span has room for.
ask([{"role": role, "content": str(n)} for n in range(40) for role in ("assistant", "user")])
