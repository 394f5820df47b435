"""The start of a test's program: a loop over Chat Completions, with nothing but httpx."""

import os

import httpx

http = httpx.Client(base_url=os.environ["MODEL_URL"], trust_env=False)
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("stock", "reserve")]
SYSTEM = {"role": "system", "content": "You run a tea shop."}


def user(text):
    return {"role": "user", "content": text}


def request(messages, **options):
    body = {"model": "gpt-4o", "messages": messages, "tools": TOOLS, **options}
    return http.post("/v1/chat/completions", json=body).raise_for_status().json()


def ask(question, history=None, use=lambda name: "14 left", edit=lambda messages: messages):
    messages = [SYSTEM] if history is None else history
    messages.append(user(question))
    while True:
        messages.append(reply := request(edit(messages))["choices"][0]["message"])
        if "tool_calls" not in reply:
            return reply["content"]
        for call in reply["tool_calls"]:
            result = use(call["function"]["name"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
