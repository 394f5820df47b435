import asyncio
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.language_models.fake import FakeListLLM
from langchain_core.language_models.fake_chat_models import (
    FakeListChatModel,
    FakeListChatModelError,
    FakeMessagesListChatModel,
    GenericFakeChatModel,
)
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import ToolException, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from mcp.server.mcpserver import MCPServer

import calldebug
from calldebug import _client
from calldebug._event import ABSENT
from formatters.telegram.headers import details
from tests.support.recorder import MODES
from tests.support.reporting import outline, whole_inputs

USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture(autouse=True)
def instrumented(bot, capsys):
    calldebug.instrument()
    yield
    from calldebug._adapters.langchain import _runnables

    assert not _runnables
    assert capsys.readouterr() == ("", "")


class Scripted(FakeMessagesListChatModel):
    model: str = "scripted-1"

    def bind_tools(self, tools, **options):
        return self.bind(tools=list(map(convert_to_openai_tool, tools)))


def scripted(*turns):
    return Scripted(
        responses=[
            AIMessage(turn, usage_metadata=USAGE)
            if isinstance(turn, str)
            else AIMessage("", tool_calls=turn, usage_metadata=USAGE)
            for turn in turns
        ]
    )


def calls(name, **arguments):
    return [{"name": name, "args": arguments, "id": f"id-{name}"}]


@tool
def search(query: str) -> str:
    """Search."""
    calldebug.emit("note", name="inside")
    return f"one {query}"


def asking(name):
    clerk = create_agent(scripted(calls("search", query="cup"), "found"), [search], name=name)

    @tool(f"ask_{name}")
    def ask(question: str) -> str:
        """Ask."""
        return clerk.invoke({"messages": question})["messages"][-1].text

    return ask


def triage():
    model = scripted(calls("ask_Clerk", question="go"), "done")
    return create_agent(model, [asking("Clerk")], name="Triage")


async def drain(chunks):
    return [chunk async for chunk in chunks]


WAYS = {
    "invoke": lambda agent, question: agent.invoke(question),
    "stream": lambda agent, question: list(agent.stream(question)),
    "ainvoke": lambda agent, question: asyncio.run(agent.ainvoke(question)),
    "astream": lambda agent, question: asyncio.run(drain(agent.astream(question))),
}


class State(TypedDict):
    text: str


def graph(node, **options):
    builder = StateGraph(State).add_node("work", node).add_edge(START, "work")
    return builder.compile(name="Flow", **options)


@pytest.mark.parametrize("way", WAYS)
def test_an_agent_and_its_subagent_are_one_tree(bot, way):
    WAYS[way](triage(), {"messages": [{"role": "user", "content": "help"}]})
    events = bot.flushed()
    assert outline(events) == [
        "run Triage running by Triage",
        "tool_call ask_Clerk running by Triage",
        "agent_call Clerk running by Triage in ask_Clerk",
        "tool_call search running by Clerk in Clerk",
        "note inside ok by Clerk in search",
        "tool_call search ok by Clerk in Clerk",
        "agent_call Clerk ok by Triage in ask_Clerk",
        "tool_call ask_Clerk ok by Triage",
        "digest Triage ok by Triage",
    ]
    assert (events[0].input, events[-1].output) == ("help", "done")
    assert len({event.run_id for event in events}) == 1
    start, end = (event for event in events if event.name == "search")
    assert (start.input, end.output) == ({"query": "cup"}, "one cup")
    assert sum(event.usage.get("input_tokens", 0) for event in events) == 400


def test_parallel_subagents_keep_their_own_tools(bot):
    model = scripted(calls("ask_A", question="go") + calls("ask_B", question="go"), "done")
    create_agent(model, [asking("A"), asking("B")]).invoke({"messages": "help"})
    lines = outline(bot.flushed())
    assert {"tool_call search ok by A in A", "tool_call search ok by B in B"} <= set(lines)


@pytest.mark.filterwarnings("ignore:.*in beta")
async def test_an_mcp_tool_is_reported_once_with_its_whole_result(bot):
    from langchain.mcp import MCPAdapter

    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool()
    def stock(item: str) -> dict[str, int]:
        return {item: {"cup": 3}[item]}

    again = [{**calls("stock", item="lid")[0], "id": "again"}]
    async with MCPAdapter(server) as shop:
        model = scripted(calls("stock", item="cup"), again, "done")
        await create_agent(model, await shop.list_tools()).ainvoke({"messages": "help"})
    _, found, _, failed = (event for event in bot.flushed() if event.label == "shop:stock")
    assert (found.kind, found.output["structuredContent"]) == ("mcp_call", {"cup": 3})
    assert (failed.status, failed.output["isError"]) == ("error", True)


@pytest.mark.parametrize("is_handled", [True, False])
def test_a_failed_tool_fails_the_run_only_if_it_is_not_handled(bot, is_handled):
    @tool
    def crash() -> str:
        """Crash."""
        raise ToolException("no stock")

    crash.handle_tool_error = is_handled
    agent = create_agent(scripted(calls("crash"), "done"), [crash])
    if is_handled:
        agent.invoke({"messages": "help"})
    else:
        with pytest.raises(ToolException):
            agent.invoke({"messages": "help"})
    *_, failed, digest = (event for event in bot.flushed() if event.kind != "model_call")
    assert failed.status == "error" and "no stock" in str(failed.error)
    assert digest.status == ("ok" if is_handled else "error")


def test_a_failed_model_call_is_reported(bot):
    with pytest.raises(IndexError):
        create_agent(scripted()).invoke({"messages": "help"})
    assert [(event.kind, event.status) for event in bot.flushed()] == [
        ("run", "running"),
        ("model_call", "error"),
        ("digest", "error"),
    ]
    assert bot.events[1].input == [{"role": "user", "content": "help"}]


async def test_a_cancelled_run_leaves_no_call_open(bot):
    started = asyncio.Event()

    @tool
    async def wait() -> str:
        """Wait."""
        started.set()
        await asyncio.Event().wait()

    agent = create_agent(scripted(calls("wait")), [wait], name="Triage")
    task = asyncio.create_task(agent.ainvoke({"messages": "help"}))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert outline(bot.flushed())[2:] == [
        "tool_call wait cancelled by Triage",
        "digest Triage cancelled by Triage",
    ]


def test_a_graph_is_a_run_and_what_its_nodes_report_belongs_to_it(bot):
    def work(state):
        with calldebug.call("prepare"):
            return {"text": search.invoke({"query": state["text"]})}

    graph(work).invoke({"text": "cup"})
    assert outline(bot.flushed())[:4] == [
        "run Flow running by Flow",
        "tool_call prepare running by Flow",
        "tool_call search running by Flow in prepare",
        "note inside ok by Flow in search",
    ]
    assert (bot.events[0].input, bot.events[-1].output) == ({"text": "cup"}, {"text": "one cup"})


def test_an_interrupt_asks_for_attention_once_and_neither_fails_nor_finishes(bot):
    flow = graph(lambda state: {"text": interrupt("Refund?")}, checkpointer=InMemorySaver())
    flow.invoke({"text": ""}, THREAD)
    _, attention, end = bot.flushed()
    assert (attention.kind, attention.input) == ("attention", {"waiting_for_input": ["Refund?"]})
    assert (end.kind, end.status, end.run_id) == ("run", "paused", attention.run_id)
    flow.invoke(Command(resume=False), THREAD)
    resumed, digest = bot.flushed()[3:]
    assert (resumed.input, digest.kind, digest.status) == ({"resume": False}, "digest", "ok")
    assert resumed.resume_key == end.resume_key is not None
    flow.invoke({"text": "a new question"}, THREAD)
    assert bot.flushed()[5].resume_key is None


def test_leaving_the_stream_at_an_interrupt_pauses_the_run(bot):
    flow = graph(lambda state: {"text": interrupt("Refund?")}, checkpointer=InMemorySaver())
    stream = flow.stream({"text": ""}, THREAD)
    assert "__interrupt__" in next(stream)
    stream.close()
    assert [event.status for event in bot.flushed()] == ["running", "ok", "paused"]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_breakpoint_pauses_the_run(bot, is_async):
    flow = graph(lambda state: state, checkpointer=InMemorySaver(), interrupt_before=["work"])
    for given in ({"text": ""}, None):
        asyncio.run(flow.ainvoke(given, THREAD)) if is_async else flow.invoke(given, THREAD)
    _, _, paused, resumed, digest = bot.flushed()
    assert (paused.status, digest.status) == ("paused", "ok")
    assert resumed.resume_key == paused.resume_key is not None


@pytest.mark.parametrize(("resumes", "status"), [(False, "paused"), (True, "ok")])
def test_a_block_around_a_paused_graph_is_paused_unless_it_resumes_it(bot, resumes, status):
    flow = graph(lambda state: {"text": interrupt("Refund?")}, checkpointer=InMemorySaver())
    with calldebug.run("Shop"):
        flow.invoke({"text": ""}, THREAD)
        if resumes:
            flow.invoke(Command(resume="yes"), THREAD)
    assert (bot.flushed()[-1].name, bot.events[-1].status) == ("Shop", status)


@pytest.mark.parametrize("way", WAYS)
def test_a_call_of_a_tool_that_does_not_exist_is_one_failed_call(bot, way):
    model = scripted(calls("serch", query="cup") + calls("search", query="cup"), "done")
    WAYS[way](create_agent(model, [search], name="Triage"), {"messages": "help"})
    events = bot.flushed()
    [failed] = [event for event in events if event.status == "error"]
    assert outline([failed]) == ["tool_call serch error by Triage"]
    assert (failed.input, failed.run_id) == ({"query": "cup"}, events[0].run_id)
    assert "not a valid tool" in failed.error


def test_a_failure_of_an_earlier_turn_is_not_reported_again(bot):
    model = scripted(calls("serch"), "sorry", "hello")
    agent = create_agent(model, [search], checkpointer=InMemorySaver())
    agent.invoke({"messages": "help"}, THREAD)
    agent.invoke({"messages": "hi"}, THREAD)
    assert [event.name for event in bot.flushed() if event.status == "error"] == ["serch"]


def test_a_tool_that_ran_and_failed_is_not_reported_again_from_its_message(bot):
    create_agent(scripted(calls("search", wrong=1), "done"), [search]).invoke({"messages": "help"})
    statuses = [event.status for event in bot.flushed() if event.name == "search"]
    assert statuses == ["running", "error"]


def test_a_chain_is_a_run_only_if_it_calls_a_model_or_a_tool(bot):
    prompt = ChatPromptTemplate.from_template("Say {word}")
    prompt.invoke({"word": "hi"})
    assert bot.flushed() == []
    (prompt | scripted("hi") | StrOutputParser()).invoke({"word": "hi"})
    assert [event.kind for event in bot.flushed()] == ["run", "model_call", "digest"]
    assert bot.events[-1].output == "hi"


def test_a_retriever_is_a_tool_call(bot):
    class Manuals(BaseRetriever):
        def _get_relevant_documents(self, query):
            return []

    Manuals().invoke("kettle")
    start, end = bot.flushed()
    assert (start.name, start.input, end.output) == ("Manuals", {"query": "kettle"}, [])


@pytest.mark.parametrize("mode", MODES)
def test_the_result_is_the_same_whatever_the_bot_does(bot, mode):
    def conversation():
        messages = triage().invoke({"messages": "help"})["messages"]
        return [message.model_dump(exclude={"id"}) for message in messages]

    bot.set_mode(mode)
    observed = conversation()
    assert _client.state.worker.wait(20 if mode == "up" else 0.05) is (mode == "up")
    assert conversation() == observed
    bot.set_mode("up")
    assert len(bot.flushed()) == 26
    calldebug.configure()
    assert conversation() == observed


def model_calls(bot):
    return [event for event in bot.flushed() if event.kind == "model_call"]


@pytest.mark.parametrize("way", WAYS)
def test_each_turn_has_its_prompt_and_reply_and_sends_only_what_is_new(bot, way):
    model = scripted(calls("search", query="cup"), "Found.")
    agent = create_agent(model, [search], system_prompt="Be brief.", name="Shop")
    WAYS[way](agent, {"messages": "help"})
    first, second = model_calls(bot)
    asked = [{"id": "id-search", "name": "search", "arguments": {"query": "cup"}}]
    assert first.input == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "help"},
    ]
    assert first.output == {"role": "assistant", "content": "", "tool_calls": asked}
    result = {"role": "tool", "content": "one cup", "tool_call_id": "id-search"}
    assert second.input == [first.output, result]
    assert second.continues == {"call_id": first.call_id, "messages": 2}
    assert (first.agent, first.model, first.extra) == ("Shop", "scripted-1", {"tools": ["search"]})
    assert [event.call_id for event in bot.events[1:3]] == [first.call_id, "id-search"]


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "Hi."}]},
        {"content": "Hi.", "additional_kwargs": {"reasoning_content": "Hm."}},
        {
            "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Hi."}],
            "response_metadata": {"model_provider": "anthropic"},
        },
    ],
)
def test_reasoning_and_every_count_are_read_wherever_the_provider_puts_them(bot, fields):
    usage = {
        **USAGE,
        "input_token_details": {"cache_read": 60, "cache_creation": 30},
        "output_token_details": {"reasoning": 4},
    }
    Scripted(responses=[AIMessage(**fields, usage_metadata=usage)]).invoke("hi")
    [call] = model_calls(bot)
    assert call.output == {"role": "assistant", "content": "Hi.", "reasoning": "Hm."}
    assert call.usage == {
        "input_tokens": 100,
        "cached_input_tokens": 60,
        "cache_write_tokens": 30,
        "output_tokens": 10,
        "reasoning_tokens": 4,
    }


def test_a_message_that_is_edited_in_place_is_sent_again(bot):
    model, messages = scripted("one"), [HumanMessage("a"), HumanMessage("b")]
    with calldebug.run("R"):
        model.invoke(messages)
        messages[1].content = "edited"
        model.invoke(messages)
    assert model_calls(bot)[1].input == [{"role": "user", "content": "edited"}]
    assert [message["content"] for message in whole_inputs(bot.events)[1]] == ["a", "edited"]


def test_a_model_that_completes_text_has_a_prompt_and_a_reply(bot):
    FakeListLLM(responses=["four"]).invoke("2 + 2")
    [call] = model_calls(bot)
    assert (call.input[0]["content"], call.output["content"]) == ("2 + 2", "four")


def test_a_tool_that_a_node_calls_itself_gets_the_id_of_the_models_request(bot):
    def work(state):
        asked = [{"name": "search", "args": {"query": q}, "id": f"id-{q}"} for q in "ab"]
        for call in reversed(scripted(asked).invoke("go").tool_calls):
            search.invoke(call["args"])

    graph(work).invoke({"text": ""})
    started = [event for event in bot.flushed() if event.name == "search" and event.input]
    assert [(call.input["query"], call.call_id) for call in started] == [
        ("b", "id-b"),
        ("a", "id-a"),
    ]


def test_a_result_that_opens_as_an_error_is_not_ticked(bot):
    @tool
    def refund() -> str:
        """Refund."""
        return "Error: order A7 not found"

    create_agent(scripted(calls("refund"), "done"), [refund], name="S").invoke({"messages": "go"})
    assert "tool_call refund error by S" in outline(bot.flushed())


def test_content_can_be_kept_out(bot, fresh_client):
    fresh_client.model_content = False
    scripted("hi").invoke("hi")
    [call] = model_calls(bot)
    assert (call.input, call.output, call.usage["input_tokens"]) == (None, ABSENT, 100)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_decorated_tool_of_another_name_is_reported_once_and_its_helper_too(bot, is_async):
    @calldebug.tool
    def helper(text: str) -> int:
        return len(text)

    def count(text: str) -> int:
        return helper(text)

    async def count_later(text: str) -> int:
        return helper(text)

    function = calldebug.tool(count_later if is_async else count)
    renamed = tool("renamed", description="Count.")(function)
    assert await renamed.ainvoke({"text": "cup"}) == 3
    started = [event.name for event in bot.flushed() if event.status == "running"]
    assert started == ["renamed", "helper"]


def test_the_thread_is_the_session(bot):
    config = THREAD | {"metadata": {"user_id": "ann"}}
    create_agent(scripted("done"), []).invoke({"messages": "go"}, config)
    assert (bot.flushed()[0].session_id, bot.flushed()[0].user_id) == ("1", "ann")


@pytest.mark.parametrize(
    "ask", [lambda m: list(m.stream("Hi")), lambda m: m.invoke("Hi", stream=True)]
)
def test_a_stream_that_dies_keeps_what_it_had_said(bot, ask):
    with pytest.raises(FakeListChatModelError):
        ask(FakeListChatModel(responses=["Hello"], error_on_chunk_number=2))
    [turn] = model_calls(bot)
    assert (turn.status, turn.output["content"]) == ("error", "He")


def test_a_reply_from_the_cache_is_marked_and_not_billed(bot):
    model = GenericFakeChatModel(
        messages=iter([AIMessage("Hello", usage_metadata=USAGE)]), cache=InMemoryCache()
    )
    for _ in range(3):
        model.invoke("Hi")
    paid, *hits = model_calls(bot)
    assert paid.usage == {"input_tokens": 100, "output_tokens": 10}
    assert [hit.usage for hit in hits] == [{"cost_usd": 0, "from_cache": True}] * 2
    assert "from the cache" in details(hits[0], with_usage=True)


def test_what_changes_the_price_is_passed_on(bot):
    cached = {"input_token_details": {"flex_cache_read": 60, "ephemeral_1h_input_tokens": 5}}
    reply = AIMessage(
        "Hi", usage_metadata=USAGE | cached, response_metadata={"service_tier": "flex"}
    )
    Scripted(responses=[reply]).invoke("Hi")
    usage = model_calls(bot)[0].usage
    assert (usage["cached_input_tokens"], usage["service_tier"]) == (60, "flex")
    assert usage["cache_creation"] == {"ephemeral_1h_input_tokens": 5}
