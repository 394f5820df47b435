"""A call that another source reports too is shown and counted once."""

import pytest

from tests.support.installing import python_packages

pytestmark = pytest.mark.slow

BY_HAND = """
import calldebug
calldebug.instrument()
plain_request = request

def request(messages):
    answer = plain_request(messages)
    usage = answer["usage"] | {"cost_usd": 1}
    reply = answer["choices"][0]["message"]
    calldebug.emit("model_call", model="gpt-4o", input=messages, output=reply, usage=usage, **own)
    return answer
"""


def counts(run):
    return len(run.of("model_call")), run.totals.calls, run.totals.tokens, len(run.of("digest"))


@pytest.mark.parametrize(
    "program",
    [
        "own = {}\nwith calldebug.run('Shop'): ask('Q tea?')",
        "own = {'run_id': 'r'}; ask('Q tea?'); calldebug.emit('digest', run_id='r')",
    ],
)
async def test_a_program_that_reports_its_model_calls_keeps_its_totals(recording, program):
    await recording.python(BY_HAND + program, recorded=False)
    [run] = recording.runs()
    assert (counts(run), run.totals.cost_usd) == ((2, 0, 240, 1), 2)


async def test_a_request_gives_its_user_to_the_run_around_it_unless_that_has_one(recording):
    program = """
import calldebug
with calldebug.run("Recorded"):
    request([user("Q rounds=0?")], user="ann")
with calldebug.run("Named", user_id=7, session_id="s", release="v3"):
    request([user("Q rounds=0?")], user="ann")
with calldebug.run("By hand"), calldebug.call("chat", kind="model_call"):
    request([user("Q rounds=0?")], user="bob")
"""
    await recording.python(program, CALL_RELEASE="v2")
    runs = [run.totals for run in recording.runs()]
    assert [(run.session_id, run.user_id, run.release) for run in runs] == [
        (None, "ann", "v2"),
        ("s", "7", "v3"),
        (None, "bob", "v2"),
    ]


async def test_a_request_that_the_program_does_not_report_is_still_recorded(recording):
    await recording.python(f"""{BY_HAND}
own = {{}}
with calldebug.run("Shop"):
    ask("Q tea?")
    plain_request([user("Q rounds=0?")])
    with calldebug.call("chat", kind="model_call", usage={{"input_tokens": 1}}):
        plain_request([user("Q rounds=0?")])
""")
    assert [counts(run) for run in recording.runs()] == [(4, 0, 361, 1)]


@pytest.mark.parametrize("block", ["contextlib.nullcontext()", "calldebug.run('Shop')"])
@pytest.mark.parametrize(
    "stock",
    [
        "@calldebug.tool\ndef stock(): return 14",
        "def stock(): calldebug.emit('tool_call', name='stock', input={}, output=14)",
        "def stock():\n"
        "    calldebug.emit('tool_call', name='stock', call_id=1, input={})\n"
        "    calldebug.emit('tool_call', name='stock', call_id=1, output=14)",
    ],
)
async def test_a_tool_that_reports_itself_joins_its_conversation(recording, block, stock):
    await recording.python(f"""
import calldebug, contextlib
{stock}
with {block}:
    ask("Q tea?", use=lambda name: str(name == "stock" and stock()))
""")
    [run] = recording.runs()
    assert (run.calls, counts(run)) == ([("stock", "ok"), ("reserve", "unknown")], (2, 2, 240, 1))
    assert (run.of("tool_call")[0].input, run.of("tool_call")[0].output) == ({"sku": "Q tea?"}, 14)


@pytest.mark.parametrize("runner", ["await Runner.run(agent, 'Q tea?')", "await streamed()"])
async def test_the_agents_sdk_adapter_wins_and_a_tools_own_request_is_added(recording, runner):
    await recording.python(f"""
import asyncio, openai
from agents import Agent, OpenAIResponsesModel, Runner, function_tool

@function_tool
def stock(sku: str):
    return ask("Q rounds=0?")

client = openai.AsyncOpenAI(base_url=os.environ["MODEL_URL"], api_key="k")
agent = Agent("Shop", tools=[stock], model=OpenAIResponsesModel("gpt-4o", client))

async def streamed():
    async for _ in Runner.run_streamed(agent, "Q tea?").stream_events():
        pass

async def main():
    {runner}

asyncio.run(main())
""")
    [run] = recording.runs()
    assert (run.totals.name, run.calls, counts(run)) == ("Shop", [("stock", "ok")], (3, 1, 360, 1))


LANGCHAIN = """
import asyncio
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

@tool
def stock(sku: str):
    "How many are left."
    return 14

model = ChatOpenAI(model="gpt-4o", base_url=os.environ["MODEL_URL"], api_key="k", stream_usage=True)
agent, question = create_agent(model, [stock]), {"messages": "Q tea?"}
agent.invoke(question)
asyncio.run(agent.ainvoke(question))
list(agent.stream(question, stream_mode="messages"))

messages = [("user", "Q tea?")]
while (reply := model.bind_tools([stock]).invoke(messages)).tool_calls:
    messages += [reply, *map(stock.invoke, reply.tool_calls)]
"""


async def test_langchain_is_reported_once_in_a_graph_and_in_a_loop(recording):
    ended = await recording.python(LANGCHAIN, python=python_packages("langchain[openai] httpx"))
    assert (ended.code, ended.stderr) == (0, "")
    assert [(run.calls, counts(run)) for run in recording.runs()] == [
        ([("stock", "ok")], (2, 1, 240, 1))
    ] * 4


async def test_a_frameworks_own_spans_replace_its_adapter(recording):
    python = python_packages(
        "langchain[openai] httpx openinference-instrumentation-langchain opentelemetry-sdk "
        "opentelemetry-exporter-otlp-proto-http"
    )
    spans = f"""
import calldebug
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export

calldebug.instrument()
exporter, spans = OTLPSpanExporter("{recording.bot.url}/v1/traces"), TracerProvider()
spans.add_span_processor(export.BatchSpanProcessor(exporter))
LangChainInstrumentor().instrument(tracer_provider=spans)
"""
    await recording.python(spans + LANGCHAIN.partition("asyncio.run")[0], python=python)
    [run] = recording.runs()
    assert (run.calls, run.totals.tokens) == ([("stock", "ok")], 240)


@pytest.mark.parametrize(("to_bot", "name"), [(True, "Shop"), (False, "agent.py")])
async def test_spans_that_go_to_the_bot_replace_recording(recording, to_bot, name):
    endpoint = recording.bot.url if to_bot else recording.model.url
    await recording.python(f"""
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

spans = TracerProvider()
spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter("{endpoint}/v1/traces")))
Agent.instrument_all(InstrumentationSettings(tracer_provider=spans))
provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="k")
agent = Agent(OpenAIChatModel("gpt-4o", provider=provider), name="Shop")

@agent.tool_plain
def stock(sku: str):
    return 14

agent.run_sync("Q tea?")
""")
    [run] = recording.runs()
    assert (run.totals.name, counts(run)[::2]) == (name, (2, 240))
    assert len(run.calls) == 1
