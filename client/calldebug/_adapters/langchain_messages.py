"""What LangChain's messages and LangGraph's states say, without their wrapping."""

import sys
from collections.abc import Iterator
from typing import Any


def question(inputs: Any) -> Any:
    if isinstance(inputs, dict) and inputs.keys() == {"messages"}:
        messages = inputs["messages"]
        if not isinstance(messages, list):
            return _said(messages)
        return _said(messages[0]) if len(messages) == 1 else [_turn(one) for one in messages]
    if _is_command(inputs):  # how a paused graph is resumed
        parts = {"resume": inputs.resume, "update": inputs.update, "goto": inputs.goto or None}
        return {name: part for name, part in parts.items() if part is not None}
    return inputs


def answer(outputs: Any) -> Any:
    if isinstance(outputs, dict):
        if outputs.get("structured_response") is not None:
            return outputs["structured_response"]
        if (messages := outputs.get("messages")) and isinstance(messages, list):
            return _said(messages[-1])
    return _said(outputs) if _is_message(outputs) else outputs


def tool_replies(outputs: Any) -> Iterator[Any]:
    """The tool messages in what a node returned. Those before a model's message are history."""
    for update in outputs if isinstance(outputs, list) else [outputs]:
        state = update.update if _is_command(update) else update
        messages = state.get("messages") if isinstance(state, dict) else state
        for message in reversed(messages) if isinstance(messages, list) else [messages]:
            if getattr(message, "type", None) != "tool":
                break
            yield message


def _is_command(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("langgraph.types"), "Command", ()))


def _is_message(value: Any) -> bool:
    return isinstance(value, sys.modules["langchain_core.messages.base"].BaseMessage)


def _turn(message: Any) -> Any:
    return {"role": message.type, "content": _said(message)} if _is_message(message) else message


def _said(message: Any) -> Any:
    if _is_message(message):
        return str(message.text) or getattr(message, "tool_calls", None) or message.content
    if isinstance(message, dict):
        return message.get("content", message)
    return message[1] if isinstance(message, tuple) and len(message) == 2 else message
