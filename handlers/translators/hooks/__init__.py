"""Translate the payloads of coding agents' hooks to events."""
