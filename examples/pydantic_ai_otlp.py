"""Pydantic AI, reporting through OpenTelemetry. The models are scripted: no key needed.

    pip install pydantic-ai-slim opentelemetry-sdk opentelemetry-exporter-otlp-proto-http
    calldebug-bot run -- python examples/pydantic_ai_otlp.py

The agent imports nothing from calldebug: `report_to_calldebug` is the whole integration.
"""

import os

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

clerk = Agent(TestModel(custom_output_text="The order has shipped."), name="Clerk")
triage = Agent(TestModel(custom_output_text="Your order is on its way."), name="Triage")


@clerk.tool_plain
def get_order(order_id: str) -> dict[str, object]:
    """Look up one order."""
    return {"order_id": order_id, "status": "shipped", "items": ["kettle", "чашка"]}


@triage.tool_plain
async def ask_clerk(question: str) -> str:
    """Ask the order clerk."""
    return (await clerk.run(question)).output


def report_to_calldebug() -> None:
    url = os.environ.get("CALL_URL") or "http://127.0.0.1:8787"
    token = os.environ.get("CALL_WEBHOOK_TOKEN")
    exporter = OTLPSpanExporter(
        endpoint=f"{url.rstrip('/')}/v1/traces",
        headers={"Authorization": f"Bearer {token}"} if token else None,
        timeout=2,  # seconds; a bot that is away delays the program's exit by about this much
    )
    provider = TracerProvider(resource=Resource({"service.name": "support"}))  # the project
    provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    Agent.instrument_all()


if __name__ == "__main__":
    report_to_calldebug()
    print(triage.run_sync("Where is order A1?").output)
