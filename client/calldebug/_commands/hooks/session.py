"""Work out what a hook's payload lacks: its run, its subagent's call and new transcript records.

A run is a prompt and all that follows from it. It is `open`, then perhaps `waiting` for
subagents in the background, then `ended`, and `closed` once its session is.
"""

# A hook starts for every tool call, and pathlib is slow to import.
# ruff: noqa: PTH105, PTH110, PTH204
import json
import os
import re
from contextlib import suppress

from calldebug._commands.hooks import transcript
from calldebug._commands.hooks.transcript import Fields, text
from calldebug._sending.private_files import names_in, open_private, remove, state_path

_LAUNCH_TOOLS = ("Agent", "Task", "spawn_agent")
_ENDS = ("Stop", "StopFailure", "Interrupt", "SessionEnd")
_TASK_NOTIFICATION = "<task-notification>"  # opens the prompt when a background task ends
_MAIN = "main"
MOST_FILES = 500
_FOLDER = "hooks"


class SessionFiles:
    """State that one hook saves for the next. Each value is a file, so parallel hooks need no lock.

    With no home folder, or a read-only one, it saves nothing and never raises.
    """

    def __init__(self, session_id: str) -> None:
        self._prefix = f"{_file_name(session_id)}."

    def read(self, kind: str, key: str) -> Fields:
        with suppress(OSError, ValueError), open_private(_FOLDER, self._name(kind, key)) as file:
            if isinstance(value := json.loads(file.readall()), dict):
                return value
        return {}

    def write(self, kind: str, key: str, value: Fields) -> None:
        draft = f"draft-{os.getpid()}"
        with suppress(OSError):
            path = state_path(_FOLDER, self._name(kind, key))
            if not os.path.exists(path):
                _prune()
            with open_private(_FOLDER, draft, "wb") as file:
                file.write(json.dumps(value).encode())
            os.replace(state_path(_FOLDER, draft), path)

    def delete(self, kind: str, key: str) -> None:
        remove(_FOLDER, self._name(kind, key))

    def open_turn(self) -> str | None:
        run = self.read("turn", "latest")
        return text(run, "id") if run.get("state") in ("open", "waiting") else None

    def names(self, kind: str) -> list[str]:
        prefix = self._name(kind, "")
        return [name.removeprefix(prefix) for name in names_in(_FOLDER) if name.startswith(prefix)]

    def _name(self, kind: str, key: str) -> str:
        return f"{self._prefix}{kind}.{_file_name(key)}"


class Session:
    def __init__(self, tool: str, payload: Fields, now: float) -> None:
        self._is_codex = tool == "codex"
        self._payload = payload
        self._event = text(payload, "hook_event_name")
        self._agent = text(payload, "agent_id")
        self._stated_turn = text(payload, "prompt_id") or text(payload, "turn_id")
        self._files = SessionFiles(text(payload, "session_id"))
        self._run = self._files.read("turn", "latest")
        switch = os.environ.get("CALL_MODEL_CONTENT", "").strip().lower()
        self._with_content = switch not in ("0", "false", "no", "off")
        self._context: Fields = {"time": now}
        self._writes_after_send: list[tuple[str, str, Fields]] = []
        self.new_runs: list[tuple[str, str]] = []  # a session's id and a turn's

    def context(self) -> Fields:
        """The fields that the bot's translator needs beside the payload."""
        if text(self._payload, "session_id"):
            with suppress(Exception):  # with damaged files, the payload is still worth sending
                self._follow()
        reports = self._payload.get("reports")  # from OpenCode's plugin
        for report in reports if isinstance(reports, list) else ():
            session, turn, kind = (text(report, key) for key in ("session", "turn", "type"))
            if kind in ("prompt", "end"):
                run = {"id": turn, "state": "open" if kind == "prompt" else "ended"}
                SessionFiles(session).write("turn", "latest", run)
                self.new_runs += [(session, turn)] if kind == "prompt" else []
        return self._context

    def mark_sent(self) -> None:
        """Save the progress. If a hook is killed before this, the next one sends its records."""
        for kind, key, value in self._writes_after_send:
            if value:
                self._files.write(kind, key, value)
            else:
                self._files.delete(kind, key)

    def _follow(self) -> None:
        self._context["transcripts"] = []
        if not self._with_content:
            self._context["content"] = False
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
        if event == "UserPromptSubmit" and is_live and prompt.startswith(_TASK_NOTIFICATION):
            task = re.search("<task-id>([^<]*)", prompt)
            self._context |= {"joined": True, "task": self._link(task[1] if task else "")}
            joined = [*earlier.get("joined", [])[-20:], stated]
            self._begin(earlier | {"state": "open", "joined": joined})
        elif is_new and event != "SessionEnd":
            turn = stated or os.urandom(8).hex()
            self._begin({"id": turn, "state": "open", "prompt": prompt[:200]})
            self.new_runs.append((text(self._payload, "session_id"), turn))
        elif event == "UserPromptSubmit" and prompt[:200] != earlier.get("prompt"):
            self._context["interjected"] = True  # typed while the agent was at work
        self._context["turn"] = turn = text(self._run, "id")
        if not turn or self._run.get("state") == "closed":
            return
        path, mark = text(self._payload, "transcript_path"), self._files.read("mark", _MAIN)
        if mark.get("turn") != turn or mark.get("path") != path:
            old, mark = mark, transcript.first_mark(path, stated, mark) | {"turn": turn}
            self._files.write("mark", _MAIN, mark)
            is_of_earlier = old and old["turn"] == earlier.get("id") != turn
            if is_of_earlier and earlier.get("state") != "closed":
                until = mark["offset"] if old.get("path") == path else None
                self._excerpt(old, until=until, **(_unended_run(earlier) if is_live else {}))
        if event in _ENDS:
            self._end_run(mark, is_live)
        else:
            self._excerpt(mark, _MAIN, of_the_hook=True)

    def _begin(self, run: Fields) -> None:
        self._run = run
        self._files.write("turn", "latest", run)
        for key in self._files.names("launch"):  # denied, or they would have been claimed
            self._files.delete("launch", key)

    def _end_run(self, mark: Fields, was_live: bool) -> None:
        is_last = self._event == "SessionEnd"
        unfinished = self._read_subagents(is_last)
        left = _unended_run(self._run) if is_last and was_live else {}
        if unfinished:
            left.pop("answer", None)
        records = self._excerpt(mark, _MAIN, of_the_hook=True, **left)
        end: Fields = {"state": "closed" if is_last else "ended"}
        if self._event == "Stop" and (
            self._has_running_subagents() or _has_queued_notification(records)
        ):
            self._context["waiting"] = True
            end = {"state": "waiting", "answer": self._payload.get("last_assistant_message")}
        self._writes_after_send.append(("turn", "latest", self._run | end))

    def _has_running_subagents(self) -> bool:
        """Background commands don't count: one may be a server that never ends."""
        tasks = self._payload.get("background_tasks")
        return isinstance(tasks, list) and any(
            text(task, "type") == "subagent"
            and text(task, "status") in ("running", "pending")
            and self._files.read("agent", text(task, "id")).get("turn") == self._run["id"]
            for task in tasks
        )

    def _read_subagents(self, is_last: bool) -> bool:
        """Read records written after a subagent's last hook. Returns whether any was cut off."""
        unfinished = False
        for key in self._files.names("agent"):
            mark = self._files.read("mark", key)
            is_left = is_last and not self._files.read("done", key)
            unfinished |= is_left and mark.get("turn") == self._run["id"]
            if mark and (is_left or transcript.has_grown(mark)):
                self._excerpt(mark, key, subagent=self._link(key), left=is_left)
            if is_left:
                self._writes_after_send.append(("done", key, {"turn": mark.get("turn")}))
        return unfinished

    def _follow_subagent(self) -> None:
        agent, payload = self._agent, self._payload
        path = text(payload, "agent_transcript_path") or text(payload, "transcript_path")
        if not self._is_codex and not text(payload, "agent_transcript_path"):
            path = f"{path.removesuffix('.jsonl')}/subagents/agent-{agent}.jsonl"
        known = self._files.read("agent", agent)
        # It may outlive its run, and in Codex it has turn ids of its own.
        turn = known.get("turn") or self._run.get("id") or self._stated_turn
        self._context["turn"] = turn
        if not known.get("is_sure"):
            if payload.get("agent_type") == "":
                return  # one of Claude Code's own housekeeping agents
            self._find_launch(known or {"turn": turn}, path)
        self._context["subagent"] = link = self._link(agent)
        mark = self._files.read("mark", agent)
        if mark.get("path") != path:
            mark = {"path": path, "offset": 0, "preamble": 0}
            if self._is_codex:  # it may begin with a copy of its parent's history
                mark = transcript.first_mark(path, self._stated_turn, {})
        # Not in the mark, which the main agent's hooks write too.
        if self._event in ("SubagentStop", *_ENDS):
            self._files.write("done", agent, {"turn": turn})
        else:
            self._files.delete("done", agent)  # it may have been resumed
        self._excerpt(mark | {"turn": turn}, agent, subagent=link, of_the_hook=True)

    def _find_launch(self, known: Fields, path: str) -> None:
        """Find the call that started this subagent, from its details or as the only candidate."""
        if call_id := text(details := transcript.subagent_details(path), "toolUseId"):
            found = self._files.read("launch", call_id)
            found |= {"call_id": call_id, "name": text(details, "description"), "is_sure": True}
        elif self._event == "SubagentStart" and len(keys := self._files.names("launch")) == 1:
            found = self._files.read("launch", keys[0])
        else:
            found = {}
        if not self._files.read("agent", self._agent).get("is_sure"):
            self._remember(self._agent, {"name": text(self._payload, "agent_type")} | known | found)

    def _follow_launch(self) -> None:
        call_id, response = text(self._payload, "tool_use_id"), self._payload.get("tool_response")
        with suppress(ValueError, RecursionError):
            response = json.loads(response) if isinstance(response, str) else response
        name = text(response, "nickname") or text(self._payload.get("tool_input"), "description")
        launch = {"call_id": call_id, "name": name, "caller": self._context.get("subagent", {})}
        if self._event == "PreToolUse":
            self._files.write("launch", call_id, launch)
        elif agent := text(response, "agentId") or text(response, "agent_id"):
            known = self._files.read("agent", agent)
            is_done = bool(self._files.read("done", agent))
            self._context["done"] = is_done and known.get("call_id") == call_id
            self._remember(agent, launch | {"turn": self._context.get("turn"), "is_sure": True})
        else:
            self._files.delete("launch", call_id)

    def _remember(self, agent: str, value: Fields) -> None:
        self._files.write("agent", agent, {"call_id": agent} | value)
        self._files.delete("launch", text(value, "call_id"))

    def _link(self, agent: str) -> Fields:
        known = self._files.read("agent", agent)
        return {name: known[name] for name in ("call_id", "name", "caller") if known.get(name)}

    def _excerpt(
        self, mark: Fields, key: str | None = None, until: int | None = None, **about: object
    ) -> list[Fields]:
        """Add a transcript's new records. With a `key`, the position after them is saved."""
        excerpt, moved = transcript.read_new(mark, until=until, with_content=self._with_content)
        self._context["transcripts"].append({"turn": mark["turn"], **excerpt, **about})
        if about.get("of_the_hook") and moved.get("unattended"):
            self._context["unattended"] = True
        if key:
            self._writes_after_send.append(("mark", key, moved))
        return list(excerpt["records"])

    def _hold_result(self) -> None:
        """Codex's hook lacks the exit code. While the transcript lags, the result waits for it."""
        context, call_id = self._context, text(self._payload, "tool_use_id")
        if self._event in ("SubagentStop", *_ENDS):
            keys = self._files.names("held")
            held = {key: self._files.read("held", key) for key in keys}
            due = {key: it for key, it in held.items() if self._agent in ("", it.get("agent_id"))}
            context["held"] = list(due.values())
            self._writes_after_send += [("held", key, {}) for key in due]
        elif self._event == "PostToolUse" and self._payload.get("tool_name") == "Bash":
            records = context["transcripts"][-1]["records"] if context["transcripts"] else []
            ended = [text(record.get("payload", {}).get("item"), "id") for record in records]
            if records and call_id not in ended:
                own = {name: context.get(name) for name in ("time", "turn", "subagent")}
                self._files.write("held", call_id, self._payload | {"calldebug": own})
                context["is_held"] = bool(self._files.read("held", call_id))


def _unended_run(run: Fields) -> Fields:
    """Fields for a run whose end no hook reported. A waiting one keeps its last answer."""
    return {"left": True, **({"answer": run.get("answer")} if run["state"] == "waiting" else {})}


def _has_queued_notification(records: list[Fields]) -> bool:
    """A subagent that has just ended is no longer listed, but its notification is still due."""
    queue: list[object] = []
    for record in records:
        if record.get("operation") == "enqueue":
            queue.append(record.get("content"))
        elif "operation" in record:
            del queue[: 1 if record["operation"] == "dequeue" else None]
    return _TASK_NOTIFICATION in queue


def _prune() -> None:
    if len(names := names_in(_FOLDER)) >= MOST_FILES:
        with suppress(FileNotFoundError):  # another hook is pruning too
            names.sort(key=lambda name: os.path.getmtime(state_path(_FOLDER, name)))
            for name in names[: -MOST_FILES // 2]:
                remove(_FOLDER, name)


def _file_name(key: str) -> str:
    return "".join(char if char.isascii() and char.isalnum() else "-" for char in key[-80:])
