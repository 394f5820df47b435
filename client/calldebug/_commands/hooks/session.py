"""What a hook's payload doesn't say: its run, its subagent's call, and the transcripts' news.

A run is a prompt and all that follows from it. It is `open`, then perhaps `waiting` for
subagents in the background, then `ended`, and `closed` once its session is.
"""

import json
import os
import re
from contextlib import suppress

from calldebug._commands.hooks import transcript
from calldebug._commands.hooks.memory import Fields, Memory, text

_LAUNCH_TOOLS = ("Agent", "Task", "spawn_agent")
_ENDS = ("Stop", "StopFailure", "Interrupt", "SessionEnd")
_TASK_NEWS = "<task-notification>"  # opens the prompt with which a background task's end is told
_MAIN = "main"


class Session:
    def __init__(self, tool: str, payload: Fields, now: float) -> None:
        self._is_codex = tool == "codex"
        self._payload = payload
        self._event = text(payload, "hook_event_name")
        self._agent = text(payload, "agent_id")
        self._stated_turn = text(payload, "prompt_id") or text(payload, "turn_id")
        self._memory = Memory(text(payload, "session_id"))
        self._run = self._memory.read("turn", "latest")
        switch = os.environ.get("CALL_MODEL_CONTENT", "").strip().lower()
        self._with_content = switch not in ("0", "false", "no", "off")
        self._facts: Fields = {"time": now}
        self._once_sent: list[tuple[str, str, Fields]] = []

    def recall(self) -> Fields:
        """What the bot's translator needs beside the payload."""
        if text(self._payload, "session_id"):
            with suppress(Exception):  # with a damaged memory, the payload is still worth sending
                self._follow()
        return self._facts

    def sent(self) -> None:
        """Only now, so that the next hook makes up for one that was killed on the way."""
        for kind, key, fact in self._once_sent:
            if fact:
                self._memory.write(kind, key, fact)
            else:
                self._memory.forget(kind, key)

    def _follow(self) -> None:
        self._facts["transcripts"] = []
        if not self._with_content:
            self._facts["content"] = False
        if self._agent:
            self._follow_subagent()
        else:
            self._follow_run()
        if self._payload.get("tool_name") in _LAUNCH_TOOLS:
            self._follow_launch()
        if self._is_codex:
            self._hold_result()

    def _follow_run(self) -> None:
        earlier, stated, event = self._run, self._stated_turn, self._event
        is_live = earlier.get("state") in ("open", "waiting")
        known_turns = (earlier.get("id"), *earlier.get("joined", []))
        is_new = stated not in known_turns if stated else event == "UserPromptSubmit"
        prompt = text(self._payload, "prompt")
        if event == "UserPromptSubmit" and is_live and prompt.startswith(_TASK_NEWS):
            task = re.search("<task-id>([^<]*)", prompt)
            self._facts |= {"joined": True, "task": self._link(task[1] if task else "")}
            joined = [*earlier.get("joined", [])[-20:], stated]
            self._begin(earlier | {"state": "open", "joined": joined})
        elif is_new and event != "SessionEnd":
            turn = stated or os.urandom(8).hex()
            self._begin({"id": turn, "state": "open", "prompt": prompt[:200]})
        elif event == "UserPromptSubmit" and prompt[:200] != earlier.get("prompt"):
            self._facts["interjected"] = True  # typed while the agent was at work
        self._facts["turn"] = turn = text(self._run, "id")
        if not turn or self._run.get("state") == "closed":
            return
        path, mark = text(self._payload, "transcript_path"), self._memory.read("mark", _MAIN)
        if mark.get("turn") != turn or mark.get("path") != path:
            old, mark = mark, transcript.first_mark(path, stated, mark) | {"turn": turn}
            self._memory.write("mark", _MAIN, mark)
            is_of_earlier = old and old["turn"] == earlier.get("id") != turn
            if is_of_earlier and earlier.get("state") != "closed":
                until = mark["offset"] if old.get("path") == path else None
                self._excerpt(old, until=until, **(_left(earlier) if is_live else {}))
        if event in _ENDS:
            self._end_run(mark, is_live)
        else:
            self._excerpt(mark, _MAIN, of_the_hook=True)

    def _begin(self, run: Fields) -> None:
        self._run = run
        self._memory.write("turn", "latest", run)
        for key in self._memory.known("launch"):  # denied, or they would have been claimed
            self._memory.forget("launch", key)

    def _end_run(self, mark: Fields, was_live: bool) -> None:
        is_last = self._event == "SessionEnd"
        unfinished = self._sweep_subagents(is_last)
        left = _left(self._run) if is_last and was_live else {}
        if unfinished:
            left.pop("answer", None)
        records = self._excerpt(mark, _MAIN, of_the_hook=True, **left)
        end: Fields = {"state": "closed" if is_last else "ended"}
        if self._event == "Stop" and (self._has_subagents_at_work() or _has_queued_news(records)):
            self._facts["waiting"] = True
            end = {"state": "waiting", "answer": self._payload.get("last_assistant_message")}
        self._once_sent.append(("turn", "latest", self._run | end))

    def _has_subagents_at_work(self) -> bool:
        """Not a background command, which may be a server that never ends."""
        tasks = self._payload.get("background_tasks")
        return isinstance(tasks, list) and any(
            text(task, "type") == "subagent"
            and text(task, "status") in ("running", "pending")
            and self._memory.read("agent", text(task, "id")).get("turn") == self._run["id"]
            for task in tasks
        )

    def _sweep_subagents(self, is_last: bool) -> bool:
        """Their last records may follow their last hook. Returns whether any is cut off."""
        unfinished = False
        for key in self._memory.known("agent"):
            mark = self._memory.read("mark", key)
            is_left = is_last and not self._memory.read("done", key)
            unfinished |= is_left and mark.get("turn") == self._run["id"]
            if mark and (is_left or transcript.has_grown(mark)):
                self._excerpt(mark, key, subagent=self._link(key), left=is_left)
            if is_left:
                self._once_sent.append(("done", key, {"turn": mark.get("turn")}))
        return unfinished

    def _follow_subagent(self) -> None:
        agent, payload = self._agent, self._payload
        path = text(payload, "agent_transcript_path") or text(payload, "transcript_path")
        if not self._is_codex and not text(payload, "agent_transcript_path"):
            path = f"{path.removesuffix('.jsonl')}/subagents/agent-{agent}.jsonl"
        known = self._memory.read("agent", agent)
        # It may outlive its run, and in Codex it has turn ids of its own.
        turn = known.get("turn") or self._run.get("id") or self._stated_turn
        self._facts["turn"] = turn
        if not known.get("is_sure"):
            if payload.get("agent_type") == "":
                return  # one of Claude Code's own housekeeping agents
            self._find_launch(known or {"turn": turn}, path)
        self._facts["subagent"] = link = self._link(agent)
        mark = self._memory.read("mark", agent)
        if mark.get("path") != path:
            mark = {"path": path, "offset": 0, "preamble": 0}
            if self._is_codex:  # it may begin with a copy of its parent's history
                mark = transcript.first_mark(path, self._stated_turn, {})
        # Not in the mark, which the main agent's hooks write too.
        if self._event in ("SubagentStop", *_ENDS):
            self._memory.write("done", agent, {"turn": turn})
        else:
            self._memory.forget("done", agent)  # it may have been resumed
        self._excerpt(mark | {"turn": turn}, agent, subagent=link, of_the_hook=True)

    def _find_launch(self, known: Fields, path: str) -> None:
        """Which call started this subagent: its details say, or only one can have."""
        if call_id := text(details := transcript.subagent_details(path), "toolUseId"):
            found = self._memory.read("launch", call_id)
            found |= {"call_id": call_id, "name": text(details, "description"), "is_sure": True}
        elif self._event == "SubagentStart" and len(keys := self._memory.known("launch")) == 1:
            found = self._memory.read("launch", keys[0])
        else:
            found = {}
        if not self._memory.read("agent", self._agent).get("is_sure"):
            self._remember(self._agent, {"name": text(self._payload, "agent_type")} | known | found)

    def _follow_launch(self) -> None:
        call_id, response = text(self._payload, "tool_use_id"), self._payload.get("tool_response")
        with suppress(ValueError, RecursionError):
            response = json.loads(response) if isinstance(response, str) else response
        name = text(response, "nickname") or text(self._payload.get("tool_input"), "description")
        launch = {"call_id": call_id, "name": name, "caller": self._facts.get("subagent", {})}
        if self._event == "PreToolUse":
            self._memory.write("launch", call_id, launch)
        elif agent := text(response, "agentId") or text(response, "agent_id"):
            known = self._memory.read("agent", agent)
            is_done = bool(self._memory.read("done", agent))
            self._facts["done"] = is_done and known.get("call_id") == call_id
            self._remember(agent, launch | {"turn": self._facts.get("turn"), "is_sure": True})
        else:
            self._memory.forget("launch", call_id)

    def _remember(self, agent: str, fact: Fields) -> None:
        self._memory.write("agent", agent, {"call_id": agent} | fact)
        self._memory.forget("launch", text(fact, "call_id"))

    def _link(self, agent: str) -> Fields:
        known = self._memory.read("agent", agent)
        return {name: known[name] for name in ("call_id", "name", "caller") if known.get(name)}

    def _excerpt(
        self, mark: Fields, key: str | None = None, until: int | None = None, **about: object
    ) -> list[Fields]:
        """Adds what is new in a transcript. Its mark is moved, if `key` names it."""
        excerpt, moved = transcript.read_on(mark, until=until, with_content=self._with_content)
        self._facts["transcripts"].append({"turn": mark["turn"], **excerpt, **about})
        if about.get("of_the_hook") and moved.get("unattended"):
            self._facts["unattended"] = True
        if key:
            self._once_sent.append(("mark", key, moved))
        return list(excerpt["records"])

    def _hold_result(self) -> None:
        """Codex's hook lacks the exit code. While the transcript lags, the result waits for it."""
        facts, call_id = self._facts, text(self._payload, "tool_use_id")
        if self._event in ("SubagentStop", *_ENDS):
            keys = self._memory.known("held")
            held = {key: self._memory.read("held", key) for key in keys}
            due = {key: it for key, it in held.items() if self._agent in ("", it.get("agent_id"))}
            facts["held"] = list(due.values())
            self._once_sent += [("held", key, {}) for key in due]
        elif self._event == "PostToolUse" and self._payload.get("tool_name") == "Bash":
            records = facts["transcripts"][-1]["records"] if facts["transcripts"] else []
            ended = [text(record.get("payload", {}).get("item"), "id") for record in records]
            if records and call_id not in ended:
                own = {name: facts.get(name) for name in ("time", "turn", "subagent")}
                self._memory.write("held", call_id, self._payload | {"calldebug": own})
                facts["is_held"] = bool(self._memory.read("held", call_id))


def _left(run: Fields) -> Fields:
    """No hook has told of this run's end. If it was waiting, its last answer stands."""
    return {"left": True, **({"answer": run.get("answer")} if run["state"] == "waiting" else {})}


def _has_queued_news(records: list[Fields]) -> bool:
    """A subagent that has just ended is no longer listed, yet its news will wake the agent."""
    queue: list[object] = []
    for record in records:
        if record.get("operation") == "enqueue":
            queue.append(record.get("content"))
        elif "operation" in record:
            del queue[: 1 if record["operation"] == "dequeue" else None]
    return _TASK_NEWS in queue
