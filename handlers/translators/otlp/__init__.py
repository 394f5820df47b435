"""Translate OpenTelemetry traces to events."""
