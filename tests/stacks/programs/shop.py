"""What the programs share: an exporter, set up by the usual variables, and the shop's tools.

Each program asks twice: once to the end, and once with a prompt that the model refuses.
"""

import contextlib

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

INSTRUCTIONS = "You run a tea shop."

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)


def ask_twice(ask):
    ask("Reserve TEA-1")
    with contextlib.suppress(Exception):
        ask("Now overflow")


def stock(sku: str) -> str:
    """Units in stock.

    Args:
        sku: The article.
    """
    return "14 units"


def reserve(sku: str) -> str:
    """Hold a unit.

    Args:
        sku: The article.
    """
    raise ValueError("warehouse is closed")


def price(sku: str) -> str:
    """Unit price.

    Args:
        sku: The article.
    """
    return "6.50 EUR"
