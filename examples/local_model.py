"""A local model that writes its tool calls into its text. The model is scripted: no server needed.

calldebug-bot run -- python examples/local_model.py
"""

from collections.abc import Iterator

import calldebug

REPLY = """\
Let me look that up.
<|tool_call|>{"name": "get_weather", "arguments": {"city": "Riga"}}</|tool_call|>
"""


def stream_reply(question: str) -> Iterator[str]:
    """With a real server this is `(chunk.choices[0].delta.content for chunk in response)`."""
    return (REPLY[start : start + 4] for start in range(0, len(REPLY), 4))


def main() -> None:
    question = "Do I need an umbrella in Riga?"
    with calldebug.run("Forecaster", input=question) as run:
        reply = ""
        # Leave `tags` out to get the text just as the model wrote it.
        for text in calldebug.watch(stream_reply(question), tags="tool_call"):
            print(text, end="", flush=True)
            reply += text
        run.output = reply


if __name__ == "__main__":
    main()
