"""Coding agents' hook payloads as events."""
