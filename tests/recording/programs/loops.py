"""Agents as people write them: a loop around a provider's SDK, with no word of calldebug.

Usage: loops.py SDK QUESTION... A question that holds "stream" or "async" is asked in that way.
"""

import asyncio
import contextlib
import inspect
import json
import os
import sys

URL, KEY = os.environ["MODEL_URL"], "key-for-the-model-0123456789"
SYSTEM = "You run a tea shop."
SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}}}
NAMES = ("stock", "reserve")


def use(name):
    return json.dumps({"left": 14}) if name == "stock" else "Error: the warehouse is closed"


async def result(value):
    return await value if inspect.isawaitable(value) else value


async def items(question, stream):
    return [item async for item in stream] if "async" in question else list(stream)


def openai_client(question):
    import openai

    kind = openai.AsyncOpenAI if "async" in question else openai.OpenAI
    return kind(base_url=f"{URL}/v1", api_key=KEY, default_query={"secret": KEY})


async def chat_loop(question, create, model):
    tools = [{"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in NAMES]
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    while True:
        options = {"model": model, "messages": messages, "tools": tools}
        if "stream" in question:
            options |= {"stream": True, "stream_options": {"include_usage": True}}
            text, calls = "", {}
            for chunk in await items(question, await result(create(**options))):
                for choice in chunk.choices:
                    text += choice.delta.content or ""
                    for call in choice.delta.tool_calls or ():
                        function = {"name": call.function.name, "arguments": ""}
                        new = {"id": call.id, "type": "function", "function": function}
                        whole = calls.setdefault(call.index, new)
                        whole["function"]["arguments"] += call.function.arguments or ""
            reply = {"role": "assistant", "content": text, "tool_calls": list(calls.values())}
        else:
            reply = (await result(create(**options))).choices[0].message.model_dump()
        if not reply["tool_calls"]:
            return reply["content"]
        messages.append(reply)
        for call in reply["tool_calls"]:
            output = use(call["function"]["name"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})


async def chat(question):
    return await chat_loop(question, openai_client(question).chat.completions.create, "gpt-4o")


async def litellm(question):
    import litellm

    def create(**options):
        complete = litellm.acompletion if "async" in question else litellm.completion
        return complete(api_base=f"{URL}/v1/messages", api_key=KEY, **options)

    return await chat_loop(question, create, "anthropic/claude-sonnet-4-5")


async def responses(question):
    create = openai_client(question).responses.create
    tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in NAMES]
    options = {"model": "gpt-4o", "instructions": SYSTEM, "tools": tools}
    options["input"] = [{"role": "user", "content": question}]
    while True:
        if "stream" in question:
            reply = (await items(question, await result(create(**options, stream=True))))[
                -1
            ].response
        else:
            reply = await result(create(**options))
        outputs = [
            {"type": "function_call_output", "call_id": item.call_id, "output": use(item.name)}
            for item in reply.output
            if item.type == "function_call"
        ]
        if not outputs:
            return reply.output_text
        if "previous" in question:
            options |= {"previous_response_id": reply.id, "input": outputs}
        else:
            options["input"] += [*reply.output, *outputs]


async def anthropic(question):
    import anthropic

    kind = anthropic.AsyncAnthropic if "async" in question else anthropic.Anthropic
    api = kind(base_url=URL, api_key=KEY).messages
    tools = [{"name": name, "input_schema": SCHEMA} for name in NAMES]
    messages = [{"role": "user", "content": question}]
    options = {"model": "claude-sonnet-4-5", "max_tokens": 99, "system": SYSTEM, "tools": tools}
    while True:
        if "stream" in question:
            async with contextlib.AsyncExitStack() as stack:
                enter = stack.enter_async_context if "async" in question else stack.enter_context
                stream = await result(enter(api.stream(messages=messages, **options)))
                reply = await result(stream.get_final_message())
        else:
            reply = await result(api.create(messages=messages, **options))
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": use(block.name)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        if not results:
            return "".join(block.text for block in reply.content if block.type == "text")
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})


async def gemini(question):
    from google import genai

    client = genai.Client(api_key=KEY, http_options={"base_url": URL})
    api = client.aio.models if "async" in question else client.models
    declared = [{"name": name, "parameters": SCHEMA} for name in NAMES]
    config = {"system_instruction": SYSTEM, "tools": [{"function_declarations": declared}]}
    contents = [{"role": "user", "parts": [{"text": question}]}]
    options = {"model": "gemini-2.5-flash", "contents": contents, "config": config}
    while True:
        if "stream" in question:
            chunks = await items(question, await result(api.generate_content_stream(**options)))
        else:
            chunks = [await result(api.generate_content(**options))]
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        names = [part.function_call.name for part in parts if part.function_call]
        if not names:
            await client.aio.aclose()
            return "".join(part.text or "" for part in parts)
        results = [
            {"function_response": {"name": n, "response": {"result": use(n)}}} for n in names
        ]
        contents += [{"role": "model", "parts": parts}, {"role": "user", "parts": results}]


async def main(sdk, *questions):
    for question in questions:
        try:
            print(await globals()[sdk](question))
        except Exception as error:
            if "crash" in question:
                raise
            print(type(error).__name__)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
