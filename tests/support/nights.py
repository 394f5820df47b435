"""A nightly job's runs, as an adapter reports them: a good one, and one that fails."""

TRACEBACK = (
    "Traceback (most recent call last):\n"
    '  File "/srv/.venv/lib/python3.12/site-packages/agents/tool.py", line 9, in run\n    call()\n'
    '  File "/srv/report.py", line 41, in add_up\n    total += row["total"]\n'
    "KeyError: 'total'\n"
)
ERROR = {"type": "KeyError", "message": "'total'", "traceback": TRACEBACK}


def night(run_id, table="sales", rows=None, *, fails=False, model="gpt-4o", **fields):
    """Takes five numbers: the run, a turn, a query, a sum and the digest."""
    own = {"run_id": run_id, "agent": "nightly", **fields}
    prompt = f"You write the sales report.\nRead the table {table}.\nBe brief."
    asked = {"id": "q", "name": "query", "arguments": {"table": table}}
    rows = [{"sku": "TEA-1", "total": 42}] if rows is None else rows
    outcome = {"error": ERROR} if fails else {"output": 42}
    events = [
        {"kind": "run", "name": "nightly", "input": "Report."},
        {
            "kind": "model_call",
            "call_id": "m",
            "model": model,
            "input": [
                {"role": "system", "content": prompt},
                {"role": "user", "content": "Report."},
            ],
            "output": {"role": "assistant", "content": "I'll read it.", "tool_calls": [asked]},
            "usage": {"input_tokens": 1000, "output_tokens": 50},
        },
        {"kind": "tool_call", "call_id": "q", "name": "query", "output": {"rows": rows}},
        {"kind": "tool_call", "call_id": "s", "name": "add_up", **outcome},
        {"kind": "digest", "name": "nightly", **outcome},
    ]
    return [event | own for event in events]


def good_and_bad(**fields):
    """Runs 1 and 6."""
    renamed = [{"sku": "TEA-1", "amount": 17}]
    return [*night("good", **fields), *night("bad", "sales_v2", renamed, fails=True, **fields)]
