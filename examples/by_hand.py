"""An agent with no framework, reported by hand.

calldebug-bot run -- python examples/by_hand.py
"""

import calldebug


@calldebug.tool
def search(query: str) -> list[str]:
    return ["Descale it monthly.", "Never fill it past the mark."]


def main():
    question = "Why does my kettle leak?"
    with calldebug.run("Support", input=question) as run:
        tips = search("kettle leak")
        with calldebug.call("get_order", server="orders", input={"order_id": "A-1042"}) as call:
            call.output = {"status": "delivered", "items": ["kettle"]}
        calldebug.emit("note", name="ranking", input={"kept": tips[1], "dropped": tips[0]})
        run.output = f"It is probably too full. **{tips[1]}**"
    return run.output


if __name__ == "__main__":
    print(main())
