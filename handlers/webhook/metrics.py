"""What `/metrics` reports. Label values come from our own code, never from a request."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest


class Metrics:
    """The figures of one bot, in a registry of its own."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.accepted = self._counter("events_accepted", "New events stored")
        self.duplicates = self._counter("events_duplicate", "Events that were stored before")
        self.refused = self._counter(
            "events_refused", "Events refused; a request refused whole counts once", "reason"
        )
        self.masked = self._counter("events_masked", "Events in which a secret was masked")
        self.messages = self._counter("messages", "Messages to chats", "outcome")
        self.rate_limited = self._counter("rate_limited", "429 answers from Telegram")
        self.fallbacks = self._counter("format_fallbacks", "Payloads shown in a fallback format")
        self.backlog = self._gauge("backlog", "Deliveries that are waiting")
        self.backlog_age = self._gauge("backlog_age_seconds", "Age of the oldest waiting delivery")

    def wrong_tokens(self) -> int:
        """How many requests with events this process has refused for their token."""
        samples = (sample for family in self.refused.collect() for sample in family.samples)
        totals = (one for one in samples if one.name.endswith("_total"))
        return sum(int(one.value) for one in totals if one.labels["reason"] == "unauthorized")

    def render(self) -> bytes:
        """Prometheus's text format."""
        return generate_latest(self.registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"calldebug_{name}", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"calldebug_{name}", meaning, registry=self.registry)
