"""A job that ran well last night and fails tonight. `make demo` runs it, and finds the cause.

Someone has pointed the prompt at a new table, whose rows have `amount` in the place of `total`.
The model is scripted, so this needs no key and no network. All else is real.
"""

import contextlib

from agents import Agent, Runner, UserError, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.usage import Usage

import calldebug

calldebug.instrument()  # the one line that your own agent needs

PROMPT = "You write the nightly sales report.\nRead the table {table}.\nKeep it to one line."
TABLES = {
    "sales": [{"sku": "TEA-1", "total": 42.5}, {"sku": "POT-2", "total": 80}],
    "sales_v2": [{"sku": "TEA-1", "amount": 17}, {"sku": "CUP-3", "amount": 9}],
}


@function_tool
def query(table: str) -> dict:
    """Read today's rows."""
    return {"rows": TABLES[table]}


@function_tool(failure_error_function=None)
def add_up(table: str) -> float:
    """Sum today's sales."""
    total = 0
    for row in TABLES[table]:
        total += row["total"]
    return total


def night(table):
    model = ScriptedModel(
        [
            [function_call("query", {"table": table}, call_id="c1")],
            [
                assistant_message("I'll add up the totals now."),
                function_call("add_up", {"table": table}, call_id="c2"),
            ],
            [assistant_message("Sales came to **$122.50**.")],
        ],
        default_usage=Usage(requests=1, input_tokens=4200, output_tokens=90, total_tokens=4290),
    )
    model.model = "gpt-4o"  # the name that the script plays, so that its cost is estimated
    agent = Agent(
        name="nightly-report",
        instructions=PROMPT.format(table=table),
        tools=[query, add_up],
        model=model,
    )
    Runner.run_sync(agent, "Report today's sales.")


if __name__ == "__main__":
    set_tracing_disabled(True)  # or the SDK would upload its traces to OpenAI
    night("sales")
    with contextlib.suppress(UserError):
        night("sales_v2")
