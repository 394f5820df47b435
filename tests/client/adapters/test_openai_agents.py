import asyncio
import copy

import httpx
import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    LocalShellTool,
    MaxTurnsExceeded,
    ModelBehaviorError,
    OpenAIProvider,
    RunConfig,
    RunHooks,
    Runner,
    function_tool,
    input_guardrail,
)
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from agents.usage import Usage
from openai import AsyncOpenAI
from openai.types.responses import ResponseTextDeltaEvent
from openai.types.responses.response_output_item import LocalShellCall, McpCall

import calldebug
from calldebug import _client
from calldebug._event import ABSENT
from tests.support.recorder import MODES
from tests.support.reporting import outline, whole_inputs


@pytest.fixture(autouse=True)
def instrumented(bot):
    calldebug.instrument()
    calldebug.instrument()


@function_tool
def search(query: str) -> list[str]:
    calldebug.emit("note", name="inside")
    return [query]


@function_tool
def crash() -> str:
    raise ZeroDivisionError("no stock")


def agent(name, *turns, **options):
    script = [[assistant_message(turn)] if isinstance(turn, str) else turn for turn in turns]
    usage = Usage(requests=1, input_tokens=100, output_tokens=10, total_tokens=110)
    return Agent(name=name, model=ScriptedModel(script, default_usage=usage), **options)


def calls(name, **arguments):
    return [function_call(name, arguments, call_id=f"id-{name}")]


def clerk(name="Clerk"):
    return agent(name, calls("search", query=name), "found", tools=[search])


def triage():
    return agent("Triage", calls("ask", input="go"), "done", tools=[clerk().as_tool("ask", "Ask.")])


async def streamed(*args, **options):
    result = Runner.run_streamed(*args, **options)
    async for _ in result.stream_events():
        pass
    return result


async def in_a_thread(*args, **options):
    def run_sync():
        with asyncio.Runner():
            return Runner.run_sync(*args, **options)

    return await asyncio.to_thread(run_sync)


each_way = pytest.mark.parametrize("run", [Runner.run, streamed, in_a_thread])


@each_way
async def test_a_nested_run_is_one_tree_with_its_tokens_counted_once(bot, run):
    result = await run(triage(), "help")
    events = bot.flushed()
    assert outline(events) == [
        "run Triage running by Triage",
        "agent_call Clerk running by Triage",
        "tool_call search running by Clerk in Clerk",
        "note inside ok by Clerk in search",
        "tool_call search ok by Clerk in Clerk",
        "agent_call Clerk ok by Triage",
        "digest Triage ok by Triage",
    ]
    assert (events[0].input, events[-1].output) == ("help", "done")
    assert len({event.run_id for event in events}) == 1
    start, end = (event for event in events if event.name == "search")
    assert (start.input, end.output) == ({"query": "Clerk"}, ["Clerk"])
    tokens = sum(event.usage.get("input_tokens", 0) for event in events)
    assert tokens == result.context_wrapper.usage.input_tokens == 400


async def test_parallel_children_keep_their_own_tools(bot):
    tools = [clerk(name).as_tool(name, "Ask.") for name in "AB"]
    both = calls("A", input="go") + calls("B", input="go")
    await Runner.run(agent("Triage", both, "done", tools=tools), "help")
    lines = outline(bot.flushed())
    assert {"tool_call search ok by A in A", "tool_call search ok by B in B"} <= set(lines)


async def test_parallel_runs_stay_apart(bot):
    await asyncio.gather(Runner.run(clerk("A"), "go"), Runner.run(clerk("B"), "go"))
    pairs = {(event.run_id, event.agent) for event in bot.flushed()}
    assert len(pairs) == len(dict(pairs)) == 2


async def test_a_run_started_inside_a_tool_is_an_agent_call(bot):
    @function_tool
    async def delegate() -> str:
        return (await Runner.run(agent("Clerk", "found"), "go")).final_output

    await Runner.run(agent("Triage", calls("delegate"), "done", tools=[delegate]), "help")
    assert "agent_call Clerk ok by Triage in delegate" in outline(bot.flushed())


@each_way
async def test_a_tools_own_exception_is_reported_though_the_run_goes_on(bot, run):
    await run(agent("Triage", calls("crash"), "done", tools=[crash]), "help")
    [failed] = [event for event in bot.flushed() if event.status == "error"]
    assert (failed.name, failed.error["type"]) == ("crash", "ZeroDivisionError")


async def test_a_tool_that_times_out_has_failed(bot):
    @function_tool(timeout=0.01)
    async def slow() -> str:
        await asyncio.Event().wait()

    await Runner.run(agent("Triage", calls("slow"), "done", tools=[slow]), "help")
    assert "tool_call slow error by Triage" in outline(bot.flushed())


async def test_a_child_that_fails_is_a_failed_call_in_a_run_that_ends_well(bot):
    child = agent("Clerk", ConnectionError("model is away")).as_tool("ask", "Ask.")
    await Runner.run(agent("Triage", calls("ask", input="go"), "done", tools=[child]), "help")
    assert outline(bot.flushed())[2:] == [
        "agent_call Clerk error by Triage",
        "digest Triage ok by Triage",
    ]


@input_guardrail
def refuse(context, agent, text):
    return GuardrailFunctionOutput(output_info=None, tripwire_triggered=True)


@each_way
@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: agent("Triage", ConnectionError("model is away")), ConnectionError),
        (clerk, MaxTurnsExceeded),
        (lambda: agent("Triage", "ok", input_guardrails=[refuse]), InputGuardrailTripwireTriggered),
    ],
)
async def test_a_run_that_raises_is_a_failed_digest(bot, run, make, error):
    with pytest.raises(error):
        await run(make(), "help", max_turns=1)
    [digest] = [event for event in bot.flushed() if event.kind == "digest"]
    assert (digest.status, digest.error["type"]) == ("error", error.__name__)


@pytest.mark.parametrize("is_streamed", [False, True])
async def test_a_cancelled_run_leaves_no_call_open(bot, is_streamed):
    started = asyncio.Event()

    @function_tool
    async def wait() -> str:
        started.set()
        await asyncio.Event().wait()

    waiter = agent("Triage", calls("wait"), tools=[wait])
    if is_streamed:
        running = Runner.run_streamed(waiter, "help")
        task = running.run_loop_task
    else:
        running = task = asyncio.create_task(Runner.run(waiter, "help"))
    await started.wait()
    running.cancel()
    await asyncio.wait([task])
    await asyncio.to_thread(bot.wait_for, 5)
    assert set(outline(bot.events)[2:]) == {
        "tool_call wait cancelled by Triage",
        "digest Triage cancelled by Triage",
    }


async def test_a_handoff_is_shown_and_the_programs_own_hooks_still_run(bot):
    seen = []

    class Hooks(RunHooks):
        async def on_handoff(self, context, from_agent, to_agent):
            seen.append(to_agent.name)

        async def on_agent_end(self, context, agent, output):
            seen.append(output)

    first = agent("Triage", calls("transfer_to_clerk"), handoffs=[clerk()])
    await Runner.run(first, "help", hooks=Hooks())
    assert seen == ["Clerk", "found"]
    lines = outline(bot.flushed())
    assert lines[1:3] == ["note handoff ok by Triage", "tool_call search running by Clerk"]
    assert lines[-1] == "digest Triage ok by Clerk"


async def test_the_sdk_still_refuses_hooks_of_the_wrong_type(bot):
    with pytest.raises(TypeError, match="Run hooks must be"):
        await Runner.run(clerk(), "help", hooks=object())


async def test_waiting_for_approval_asks_for_attention_and_the_run_can_resume(bot):
    @function_tool(needs_approval=True)
    def refund() -> str:
        return "refunded"

    cashier = agent("Cashier", calls("refund"), "done", tools=[refund])
    paused = await Runner.run(cashier, "help")
    assert outline(bot.flushed())[1:] == [
        "attention approval ok by Cashier",
        "run Cashier paused by Cashier",
    ]
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    assert (await Runner.run(cashier, state)).final_output == "done"
    assert "tool_call refund ok by Cashier" in outline(bot.flushed())


async def test_a_model_that_reports_no_usage_is_not_said_to_have_used_none(bot):
    await Runner.run(Agent(name="Triage", model=ScriptedModel([[assistant_message("hi")]])), "hi")
    assert [event.usage for event in bot.flushed() if event.kind == "model_call"] == [{}]


async def test_hosted_and_shell_tools_are_reported(bot):
    denied = {"type": "mcp_protocol_error", "code": -32603, "message": "denied"}
    hosted = McpCall(
        id="m", type="mcp_call", server_label="wiki", name="ask", arguments="{}", error=denied
    )
    action = {"type": "exec", "command": ["ls"], "env": {}}
    shell = LocalShellCall(
        id="s", call_id="s", type="local_shell_call", status="completed", action=action
    )
    tools = [LocalShellTool(executor=lambda request: "a.txt")]
    await Runner.run(agent("Triage", [hosted, shell], "done", tools=tools), "help")
    assert outline(bot.flushed())[1:-1] == [
        "mcp_call wiki:ask error by Triage",
        "tool_call local_shell running by Triage",
        "tool_call local_shell ok by Triage",
    ]


@pytest.mark.parametrize("name", ["count", "renamed"])
async def test_a_decorated_tool_is_reported_once_and_its_helper_too(bot, name):
    @calldebug.tool
    def helper(text: str) -> int:
        return len(text)

    @function_tool(name_override=name)
    @calldebug.tool
    def count(text: str) -> int:
        return helper(text)

    await Runner.run(agent("Triage", calls(name, text="cup"), "done", tools=[count]), "help")
    started = [event.name for event in bot.flushed() if event.status == "running"]
    assert started == ["Triage", name, "helper"]


@each_way
@pytest.mark.parametrize("how", ["config", "dict", "variable", "not"])
async def test_sensitive_data_stays_out_when_the_sdk_is_told_so(bot, monkeypatch, run, how):
    @function_tool
    def refuse(query: str) -> str:
        return calldebug.tool(str.strip)(f"Error: no {query}")

    @function_tool
    def fail(query: str) -> str:
        raise KeyError(query)

    off = {"trace_include_sensitive_data": False}
    config = {"config": RunConfig(**off), "dict": off}.get(how)
    if how == "variable":
        monkeypatch.setenv("OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA", "false")
    turns = calls("refuse", query="Ann"), calls("fail", query="Ann"), calls("ask", input="Ann")
    tools = [refuse, fail, agent("Clerk", "It is Ann").as_tool("ask", "Ask.")]
    await run(agent("Triage", *turns, "Dear Ann", tools=tools), "I am Ann", run_config=config)
    ends = {event.name: event for event in bot.flushed() if event.status != "running"}
    assert any(b"Ann" in request.body for request in bot.requests) is (how == "not")
    statuses = [ends[name].status for name in ("refuse", "fail", "Clerk", "Triage")]
    assert (statuses, ends["fail"].error["type"]) == (["error", "error", "ok", "ok"], "KeyError")
    assert sum(event.usage.get("input_tokens", 0) for event in bot.events) == 500


@pytest.mark.parametrize("mode", MODES)
async def test_the_result_is_the_same_whatever_the_bot_does(bot, mode, capsys):
    def told(result):
        return result.final_output, result.to_input_list(), result.context_wrapper.usage

    bot.set_mode(mode)
    observed = await Runner.run(triage(), "help")
    assert _client.state.worker.wait(20 if mode == "up" else 0.05) is (mode == "up")
    assert told(await Runner.run(triage(), "help")) == told(observed)
    bot.set_mode("up")
    reported = len(bot.flushed())
    calldebug.configure()
    assert told(await Runner.run(triage(), "help")) == told(observed)
    assert len(bot.events) == reported == 22
    assert capsys.readouterr() == ("", "")


def model_calls(bot):
    return [event for event in bot.flushed() if event.kind == "model_call"]


@each_way
async def test_each_turn_has_its_prompt_and_reply_and_sends_only_what_is_new(bot, run):
    turns = [assistant_message("Looking."), *calls("search", query="cup")], "Found."
    await run(agent("Shop", *turns, instructions="Be brief.", tools=[search]), "help")
    first, second = model_calls(bot)
    asked = [{"id": "id-search", "name": "search", "arguments": {"query": "cup"}}]
    assert first.input == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "help"},
    ]
    assert first.output == {"role": "assistant", "content": "Looking.", "tool_calls": asked}
    result = {"role": "tool", "content": "['cup']", "tool_call_id": "id-search"}
    assert second.input == [first.output, result]
    assert second.continues == {"call_id": first.call_id, "messages": 2}
    assert (first.agent, first.extra) == ("Shop", {"tools": ["search"]})
    assert [event.call_id for event in bot.events[1:3]] == [first.call_id, "id-search"]


async def test_a_providers_reply_gives_the_models_name_its_reasoning_and_every_count(bot):
    usage = {
        "prompt_tokens": 100,
        "completion_tokens": 30,
        "total_tokens": 130,
        "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens_details": {"reasoning_tokens": 20},
    }
    message = {"role": "assistant", "content": "Hi.", "reasoning_content": "A greeting."}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    body = {"id": "1", "created": 0, "model": "m", "choices": [choice], "usage": usage}
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json=body))
    async with httpx.AsyncClient(transport=transport) as http:
        client = AsyncOpenAI(api_key="none", base_url=bot.url, http_client=http)
        provider = OpenAIProvider(openai_client=client, use_responses=False)
        config = RunConfig(model_provider=provider)
        await Runner.run(Agent(name="Shop", model="gpt-5-mini"), "hi", run_config=config)
        await Runner.run(Agent(name="Shop"), "hi", run_config=config)
    named, default = model_calls(bot)
    assert named.model == "gpt-5-mini" and default.model
    assert named.output == {"role": "assistant", "content": "Hi.", "reasoning": "A greeting."}
    assert named.usage == {
        "input_tokens": 100,
        "cached_input_tokens": 60,
        "output_tokens": 30,
        "reasoning_tokens": 20,
    }


@each_way
async def test_a_model_that_raises_is_a_failed_call(bot, run):
    with pytest.raises(RuntimeError):
        await run(agent("Shop", RuntimeError("429 rate limit")), "hi")
    [failed] = model_calls(bot)
    assert (failed.status, failed.agent, failed.input[0]["content"]) == ("error", "Shop", "hi")
    assert failed.error["message"] == "429 rate limit" and failed.duration_ms >= 0
    assert bot.events[-1].kind == "digest"


@each_way
async def test_the_model_is_not_blamed_for_a_hooks_failure(bot, run):
    class Hooks(RunHooks):
        async def on_llm_start(self, *given):
            raise KeyError("mine")

    with pytest.raises(KeyError):
        await run(agent("Shop", "hello"), "hi", hooks=Hooks())
    assert [event.status for event in model_calls(bot)] == ["cancelled"]


@each_way
async def test_a_request_for_a_tool_that_does_not_exist_shows_in_the_reply(bot, run):
    with pytest.raises(ModelBehaviorError):
        await run(agent("Shop", calls("serch"), tools=[search]), "hi")
    assert model_calls(bot)[0].output["tool_calls"][0]["name"] == "serch"


async def test_a_filtered_history_is_reported_as_the_model_got_it(bot):
    def shorten(data):
        for item in data.model_data.input[:-1]:
            if "output" in item:
                item["output"] = "(cleared)"
        return copy.copy(data.model_data)

    turns = [[function_call("search", {"query": q}, call_id=q)] for q in "ab"]
    shop = agent("Shop", *turns, "done", tools=[search])
    await Runner.run(shop, "hi", run_config=RunConfig(call_model_input_filter=shorten))
    results = [
        [message["content"] for message in messages if message["role"] == "tool"]
        for messages in whole_inputs(bot.flushed())
    ]
    assert results == [[], ["['a']"], ["(cleared)", "['b']"]]


async def test_parallel_children_continue_their_own_history_and_never_share_an_id(bot):
    tools = [clerk(name).as_tool(name, "Ask.") for name in "AB"]
    both = calls("A", input="to A") + calls("B", input="to B")
    await Runner.run(agent("Triage", both, "done", tools=tools), "help")
    turns = list(zip(model_calls(bot), whole_inputs(bot.events), strict=True))
    for name in "AB":
        _, (last, whole) = (turn for turn in turns if turn[0].agent == name)
        assert (last.parent_id, len(last.input)) == (f"id-{name}", 2)
        assert [whole[0]["content"], whole[2]["content"]] == [f"to {name}", f"['{name}']"]
    assert len({event.call_id for event in bot.events if event.name == "search"}) == 2


async def test_a_result_that_opens_as_an_error_is_not_ticked(bot):
    @function_tool
    def refund() -> str:
        return "Error: order A7 not found"

    await Runner.run(agent("Shop", calls("refund"), "done", tools=[refund]), "help")
    assert "tool_call refund error by Shop" in outline(bot.flushed())


async def test_content_can_be_kept_out(bot, fresh_client):
    fresh_client.model_content = False
    await Runner.run(clerk(), "help")
    kept = [(call.input, call.output, call.usage["input_tokens"]) for call in model_calls(bot)]
    assert kept == [(None, ABSENT, 100)] * 2


async def test_the_group_is_the_session(bot):
    await Runner.run(agent("A", "done"), "go", run_config=RunConfig(group_id="chat 1"))
    await Runner.run(agent("A", "done"), "go")
    assert [event.session_id for event in bot.flushed() if event.kind == "run"] == ["chat 1", None]


async def test_a_stream_that_dies_keeps_what_it_had_said(bot):
    async def dying(call):
        for text in ("Your ", "order"):
            yield ResponseTextDeltaEvent.model_construct(
                type="response.output_text.delta", delta=text
            )
        raise ConnectionError("reset")

    with pytest.raises(ConnectionError):
        await streamed(Agent(name="Clerk", model=ScriptedModel([ModelStep.stream(dying)])), "Hi")
    [turn] = [event for event in bot.flushed() if event.kind == "model_call"]
    assert (turn.error["message"], turn.output["content"]) == ("reset", "Your order")
