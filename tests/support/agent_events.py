"""Events as an agent would post them."""


def start(call, name="read", run="r", **fields):
    path = {"path": f"/src/{call}.py"}
    event = {"kind": "mcp_call", "server": "fs", "name": name, "run_id": run, "call_id": str(call)}
    return event | {"input": path} | fields


def end(call, name="read", run="r", **fields):
    event = {"kind": "mcp_call", "server": "fs", "name": name, "run_id": run, "call_id": str(call)}
    return event | {
        "duration_ms": 12,
        **({} if "error" in fields else {"output": "fine"}),
        **fields,
    }


def calls(count, first=0, name="read", run="r", parent_id=None, **end_fields):
    """The start and the end of each of so many calls."""
    return [
        event
        for call in range(first, first + count)
        for event in (
            start(call, name, run, parent_id=parent_id),
            end(call, name, run, **end_fields),
        )
    ]


def agent(name, call=None, run="r", **fields):
    return {"kind": "agent_call", "name": name, "run_id": run, "call_id": call or name} | fields


def digest(text="All done.", run="r", **fields):
    return {"kind": "digest", "agent": "release-bot", "run_id": run, "output": text} | fields


def note(text, **fields):
    return {"kind": "note", "name": "note", "input": text} | fields
