"""OpenTelemetry traces as events."""
