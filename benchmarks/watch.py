"""What `calldebug.watch` costs a chunk, and whether that grows with the stream.

Streams are cut into chunks of four characters, about a token, and read with the tags rewritten
and reporting on, to a webhook on loopback. The cost is the median time of a whole stream over its
chunks, so it includes reading and queueing the calls. Growth is the cost of a chunk in a stream
ten times as long, over that in the short one: 1 is linear, and 10 would be quadratic.
"""

from collections import deque
from collections.abc import Iterator

import calldebug
from benchmarks.figure import Figure, median_seconds
from tests.support.recorder import Recorder

CALL = '<tool_call>{"name": "search", "arguments": {"query": "green tea"}}</tool_call>\n'
PROSE = "Since a < b, the `search` tool is the one to use here, and then I can answer. " * 10
STREAMS = {
    "prose with calls": lambda size: (PROSE + CALL) * (size // len(PROSE + CALL)),
    "one long call": lambda size: CALL.replace("green tea", "x" * size),
    "only starts of tags": lambda size: "<tool_cal" * (size // 9),
    "tags quoted in an argument": lambda size: CALL.replace("tea", "</tool_call> " * (size // 13)),
}


def seconds_a_chunk(text: str) -> float:
    chunks = [text[start : start + 4] for start in range(0, len(text), 4)]
    seconds = median_seconds(lambda: deque(calldebug.watch(chunks, tags="call"), maxlen=0), 5)
    calldebug.flush(timeout=10)
    return seconds / len(chunks)


def figures() -> Iterator[Figure]:
    with Recorder() as bot, bot.connected():
        calldebug.emit("note")  # starts the sender, which is no part of a chunk's cost
        bot.flushed()
        for name, stream in STREAMS.items():
            short, long = seconds_a_chunk(stream(50_000)), seconds_a_chunk(stream(500_000))
            cost, growth = long * 1e6, long / short
            yield Figure(f"watch(), {name}", f"{cost:.1f} µs a chunk", "under 10 µs", cost < 10)
            yield Figure(
                f"watch(), {name}: growth over 10 times the text",
                f"{growth:.2f}× a chunk",
                "under 2×",
                growth < 2,
            )
