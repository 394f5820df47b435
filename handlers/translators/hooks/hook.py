"""What the hooks of Claude Code and Codex have in common.

The bot keeps no state for them, and opens no file. What a payload doesn't say, `calldebug hook`
adds under the key `calldebug`: the run, the subagent's call, and what is new in the transcripts.
Without that key, each payload is read on its own.
"""

from dataclasses import dataclass, replace

from handlers.translators.hooks.conversation import Conversation
from handlers.translators.hooks.event_builder import EventBuilder, ToolCall
from handlers.translators.hooks.fields import Wire, amount, mapping, mappings, text, timestamp


class Hook:
    def __init__(self, program: str, fields: Wire) -> None:
        self.fields = fields
        self.client_context = mapping(fields.get("calldebug"))
        self.event = self.text("hook_event_name")
        turn = (
            text(self.client_context.get("turn")) or self.text("prompt_id") or self.text("turn_id")
        )
        time = timestamp(self.client_context.get("time"))
        self.builder = EventBuilder(program, self.text("session_id"), turn, time, self._subagent())

    def text(self, name: str) -> str | None:
        return text(self.fields.get(name))

    @property
    def links_subagents(self) -> bool:
        """Whether a subagent's hooks will name the call that started it. Raw hooks don't."""
        return "transcripts" in self.client_context

    @property
    def call(self) -> ToolCall | None:
        if (name := self.text("tool_name")) is None:
            return None
        server = text(mapping(self.fields.get("mcp_server")).get("name"))
        return ToolCall.named(self.text("tool_use_id"), name, self.fields.get("tool_input"), server)

    @property
    def duration(self) -> Wire:
        return {"duration_ms": amount(self.fields.get("duration_ms")) or None}

    @property
    def excerpts(self) -> list["Excerpt"]:
        return [
            Excerpt(
                replace(
                    self.builder,
                    turn=text(fields.get("turn")),
                    subagent=mapping(fields.get("subagent")),
                ),
                fields,
                self,
            )
            for fields in mappings(self.client_context.get("transcripts"))
        ]

    def shared_events(self) -> list[Wire]:
        builder = self.builder
        match self.event:
            case "UserPromptSubmit" if self.client_context.get("interjected"):
                return builder.prompt_added(self.fields.get("prompt"))
            case "UserPromptSubmit" if not builder.subagent:
                prompt = self.fields.get("prompt")
                return builder.run_started(prompt, self.text("model"), self.text("cwd"))
            case "Stop" if not self.client_context.get("waiting"):
                return builder.answered(self.fields.get("last_assistant_message"))
            # Claude Code's own housekeeping agents have an empty type.
            case "SubagentStop" if builder.subagent and self.fields.get("agent_type") != "":
                return builder.answered(self.fields.get("last_assistant_message"))
            case "Interrupt":
                return builder.stopped("cancelled", self.text("reason"))
        return []

    def _subagent(self) -> Wire:
        if (agent_id := self.text("agent_id")) is None:
            return {}
        known = mapping(self.client_context.get("subagent"))
        return {"call_id": agent_id, "name": self.text("agent_type"), **known}


@dataclass(frozen=True, slots=True)
class Excerpt:
    """What is new in one agent's transcript."""

    builder: EventBuilder
    fields: Wire
    hook: Hook

    @property
    def records(self) -> list[Wire]:
        return mappings(self.fields.get("records"))

    @property
    def is_current_agent(self) -> bool:
        return self.fields.get("of_the_hook") is True

    @property
    def is_abandoned(self) -> bool:
        """Whether no hook has reported this agent's end, and none will."""
        return self.fields.get("left") is True

    @property
    def is_cut_off(self) -> bool:
        if self.is_abandoned:
            return self.hook.event == "SessionEnd"
        return self.is_current_agent and self.hook.event in ("Interrupt", "StopFailure")

    def conversation(self) -> Conversation:
        return Conversation(is_continued=self.fields.get("continued") is True)

    def model_calls(self, conversation: Conversation) -> list[Wire]:
        with_content = self.hook.client_context.get("content") is not False
        events = conversation.model_calls(self.builder, with_content=with_content)
        if skipped := amount(self.fields.get("skipped")):
            said = f"Passed over {skipped:,} bytes of the transcript: too much came at once."
            return self.builder.event("note", None, "", name="transcript", input=said) + events
        return events

    def ending(self, conversation: Conversation, written_end: list[Wire]) -> list[Wire]:
        """Return the events that end it. `written_end` is the end in the transcript, if any."""
        builder, events = self.builder, []
        if self.is_cut_off:
            for call in conversation.open_calls:
                events += builder.call_ended(call, status="cancelled")
        if not self.is_abandoned:
            return events
        if not written_end and "answer" in self.fields:
            written_end = builder.answered(self.fields["answer"])
        if not written_end and self.is_cut_off:
            written_end = builder.stopped("cancelled", "The session ended first.")
        return events + written_end
