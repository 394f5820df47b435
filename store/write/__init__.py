"""Store events in one transaction, with their totals, alerts and outbox rows."""
