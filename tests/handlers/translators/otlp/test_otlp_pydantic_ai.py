"""Pydantic AI and OpenTelemetry's own exporter, over real HTTP."""

import asyncio
import contextlib
import os
import sys
from pathlib import Path

import pytest

from calldebug._event import parse_event
from tests.handlers.webhook.rig import running_webhook
from tests.support.recorder import Recorder

EXAMPLE = Path(__file__).parents[4] / "examples" / "pydantic_ai_otlp.py"


@contextlib.asynccontextmanager
async def collector():
    """The list is filled as the block ends."""
    events = []
    async with running_webhook() as rig:
        yield f"http://127.0.0.1:{rig.port}", events
        events += [parse_event(wire, now=1) for wire in rig.stored()]


async def run_example(url):
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        EXAMPLE,
        # However slow the machine, the whole trace travels in the one batch that is sent at exit.
        env=os.environ | {"CALL_URL": url, "OTEL_BSP_SCHEDULE_DELAY": "60000"},
        stdout=asyncio.subprocess.PIPE,
    )
    printed, _ = await process.communicate()
    return process.returncode, printed.decode().strip()


@pytest.mark.slow
async def test_the_example_is_reported_and_ends_the_same_with_the_bot_up_down_or_hanging():
    with Recorder("down") as down, Recorder("hanging") as hanging:
        async with collector() as (url, events):
            results = await asyncio.gather(*map(run_example, [url, down.url, hanging.url]))
        assert hanging.requests
    assert results == [(0, "Your order is on its way.")] * 3
    shown = [event for event in events if event.kind != "model_call"]
    assert [(event.kind, event.name, event.agent) for event in shown] == [
        ("run", "Triage", "Triage"),
        ("tool_call", "get_order", "Clerk"),
        ("agent_call", "Clerk", "Triage"),
        ("digest", "Triage", "Triage"),
    ]
    assert shown[1].output["items"] == ["kettle", "чашка"]
    assert shown[-1].output == "Your order is on its way."
    assert {event.project for event in events} == {"support"}


async def test_a_crash_under_a_span_of_the_users_own_is_a_failed_run():
    from opentelemetry.exporter.otlp.proto.http import Compression
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.test import TestModel

    def divide(amount: int) -> float:
        return 1 / amount

    def crash(provider):
        reporting = Instrumentation(InstrumentationSettings(tracer_provider=provider))
        agent = Agent(TestModel(), name="Clerk", tools=[divide], capabilities=[reporting])
        with provider.get_tracer("web").start_as_current_span("GET /"):
            asyncio.run(agent.run("Divide."))

    async with collector() as (url, events):
        provider = TracerProvider(shutdown_on_exit=False)
        exporter = OTLPSpanExporter(f"{url}/v1/traces", compression=Compression.Gzip)
        provider.add_span_processor(SimpleSpanProcessor(exporter))  # one request for each span
        with pytest.raises(ZeroDivisionError):
            await asyncio.to_thread(crash, provider)
        provider.shutdown()
    model, call, run, digest = events
    assert model.usage["input_tokens"] > 0
    assert (call.name, call.input, call.status) == ("divide", {"amount": 0}, "error")
    assert (run.input, digest.kind, digest.status) == ("Divide.", "digest", "error")
    assert digest.error["type"] == "ZeroDivisionError"
    assert "1 / amount" in digest.error["traceback"]
    assert {event.run_id for event in events} == {run.run_id}


@pytest.mark.parametrize("processor", ["SimpleSpanProcessor", "BatchSpanProcessor"])
async def test_two_runs_under_one_span_stay_apart_however_their_spans_are_batched(processor):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider, export
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.test import TestModel

    provider = TracerProvider(shutdown_on_exit=False)
    reporting = [Instrumentation(InstrumentationSettings(tracer_provider=provider))]

    async def ask() -> str:
        return (await Agent(TestModel(), name="Clerk", capabilities=reporting).run("Go.")).output

    async def serve():
        triage = Agent(TestModel(), name="Triage", tools=[ask], capabilities=reporting)
        with provider.get_tracer("web").start_as_current_span("POST /chat"):
            await asyncio.gather(triage.run("One."), triage.run("Two."))
        provider.shutdown()

    async with collector() as (url, events):
        provider.add_span_processor(
            getattr(export, processor)(OTLPSpanExporter(f"{url}/v1/traces"))
        )
        await asyncio.to_thread(asyncio.run, serve())
    first, second = (
        sorted(event.kind for event in events if event.run_id == run_id)
        for run_id in {event.run_id for event in events}
    )
    assert first == second
    assert (first.count("digest"), first.count("agent_call"), first.count("model_call")) == (
        1,
        1,
        3,
    )
