"""Convert a trace's operations to events, delaying those that need a missing parent.

The result depends only on the operations and the time, so each replica decides the same.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any, Final

from calldebug._event import ABSENT, RUN_TAGS, Event
from handlers.translators.otlp.operation import Operation
from handlers.translators.otlp.tree import Node, build_tree

PARENT_SECONDS: Final = 15  # for a span's parent: exporters send a batch every 5 s
CHILD_SECONDS: Final = 3  # for children, which end first, and so are late only if overtaken
ROOT_SECONDS: Final = 300  # of silence, before an agent's end is taken for the end of its run
FAILED_ROOT_SECONDS: Final = 60
_NO_ROOT: Final = "The span around this agent never arrived, so more may have followed."

Wire = dict[str, Any]


class Assembler:
    """One pass over a trace. With no `now`, nothing waits."""

    def __init__(self, trace_id: str, run_id: str, ops: dict[str, Operation], now: float | None):
        self.run_id = run_id
        self.deadlines: list[float] = []
        self._trace_id = trace_id
        self._ops = ops
        self._now = now
        self._emitted: list[tuple[int, int, Event]] = []  # its place in the order, and its time
        self._nodes = build_tree(ops)
        self._promote_last_agent()
        self._members: dict[Node | None, list[Operation]] = defaultdict(list)
        for node in self._nodes:
            self._members[node.top].append(node.op)
        self._tops = [node for node in self._nodes if node.top is node]
        self._agent_ids = {op.event.call_id for op in ops.values() if op.is_sent_agent}

    def events(self, *, is_whole: bool) -> list[tuple[float | None, Event]]:
        """Return each event with its time. `is_whole` means the trace came in one request."""
        self._name_runs()
        self._match_requested_calls()
        for node in self._nodes:
            op = node.op
            if node.top is node:
                if not op.ended_run and not self._waits_for_children(node, is_whole):
                    self._end_run(node)
            elif op.role not in (None, "chain") and not op.is_sent:
                self._emit_call(node)
        self._end_runs_without_agent()
        self._drop_unneeded()
        self._emitted.sort(key=lambda each: each[0])
        return [(at / 1e9 or None, event) for _, at, event in self._emitted]

    def _waits(self, until: float) -> bool:
        if self._now is None or self._now >= until:
            return False
        self.deadlines.append(until)
        return True

    def _promote_last_agent(self) -> None:
        """Treat the last agent as the root, if the root is filtered out or never ends."""
        calls = [node for node in self._nodes if node.op.role not in (None, "chain")]
        last = max(calls, key=lambda node: (node.op.end, node.owner is None), default=None)
        if last is None or self._now is None:
            return
        if last.awaits_parent and last.op.role == "agent" and not last.op.depth:
            received_at = max(op.received_at for op in self._ops.values())
            timeout = ROOT_SECONDS if last.op.event.status == "ok" else FAILED_ROOT_SECONDS
            if not self._waits(received_at + timeout):
                last.op.is_outermost, last.op.event.extra = True, {"note": _NO_ROOT}
                self._nodes = build_tree(self._ops)

    def _name_runs(self) -> None:
        """Give each outermost agent a run id: the one its calls got, if they were sent first."""
        for top in self._tops:
            sent = (op.event.run_id for op in self._members[top] if op.is_sent)
            top.op.event.run_id = top.op.event.run_id or next(filter(None, sent), None)
        taken = {top.op.event.run_id: top.op for top in self._tops}
        for op in (top.op for top in self._tops if not top.op.event.run_id):
            own = op.conversation or (op.id if self.run_id in taken else "")
            op.event.run_id = f"{self._trace_id}:{own}" if own else self.run_id
            taken[op.event.run_id] = op
        self._agents_by_run = taken
        self._is_open = any(op.event.run_id == self.run_id for op in self._ops.values())

    def _run_of(self, node: Node) -> str | None:
        op = node.op
        if node.top:
            return node.top.op.event.run_id
        if op.conversation and node.missing_parent:
            return f"{self._trace_id}:{op.conversation}"
        if not node.missing_parent and node.root.role and not self._is_open:
            return None  # a call on its own, which nothing will follow
        ended = self._agents_by_run.get(self.run_id)
        if node.missing_parent and ended and ended.end <= op.start:
            self.run_id = f"{self._trace_id}:{node.missing_parent}"
        return self.run_id

    def _match_requested_calls(self) -> None:
        """Give each tool the id under which a model asked for it, if its span has none."""
        turns: dict[Node | str, Operation] = {}
        latest = None
        for node in sorted(
            self._nodes, key=lambda node: (node.op.start, not node.op.requested_calls)
        ):
            op, event = node.op, node.op.event
            if op.role == "model":
                turns[node.owner or node.missing_parent] = latest = op
            elif op.role in ("tool", "mcp") and not op.is_sent:
                turn = turns.get(node.owner or node.missing_parent, latest)
                asks = turn.requested_calls if turn else []
                name = event.extra.get("tool", event.name)
                ask = next((ask for ask in asks if ask[0] == event.call_id), None)
                if not event.call_id:
                    ask = next((ask for ask in asks if ask[1] == name), None)
                if turn and ask:
                    event.call_id = ask[0]
                    turn.requested_calls = [other for other in asks if other is not ask]

    def _emit_call(self, node: Node) -> None:
        op, event = node.op, node.op.event
        is_served = op.role == "mcp" and op.parent_is_remote and op is node.root
        if is_served and op.is_duplicate and op.is_empty:  # its client reports the call
            op.role = None
            return
        may_merge = op.role == "agent" or op.is_duplicate
        if may_merge and node.awaits_parent and self._waits(op.received_at + PARENT_SECONDS):
            return
        event.run_id, event.call_id = self._run_of(node), self._call_id(node)
        event.parent_id = self._parent_id(node)
        event.agent = event.agent or node.agent
        op.is_sent = True
        # A model's turn goes before the calls that it asks for, even if its span outlasts them.
        order = op.start if op.role == "model" else op.end
        self._emit(op, replace(event), order, ":call" if op.role == "agent" else "")

    def _call_id(self, node: Node) -> str:
        op, event = node.op, node.op.event
        if event.kind != "agent_call":
            return event.call_id or op.id
        # Calls that went ahead of their agent named the span that they were waiting for.
        named = Counter(inner.op.event.parent_id for inner in node.owned if inner.op.is_sent)
        free = (id for id in (*dict(named.most_common()), event.call_id) if id)
        chosen = next((id for id in free if id not in self._agent_ids), op.id)
        if event.call_id and event.call_id != chosen:
            event.extra = event.extra | {"tool_call_id": event.call_id}
        self._agent_ids.add(chosen)
        return chosen

    def _parent_id(self, node: Node) -> str | None:
        owner = node.owner
        while owner and owner.op.role == "model":
            owner = owner.owner
        if owner is None:
            return node.missing_parent or None
        if owner.top is owner:
            return None
        return owner.op.event.call_id if owner.op.is_sent else owner.op.id

    def _waits_for_children(self, top: Node, is_whole: bool) -> bool:
        """Whether to wait for a late child span that may hold its answer or its pause."""
        op, members = top.op, self._members[top]
        if op.event.status != "ok" or op.event.output is not ABSENT:
            return False
        turns = [inner.op for inner in top.owned if inner.op.role == "model"]
        has_model = turns or any(inner.op.event.call_id for inner in top.owned)
        if any(each.pause for each in members) or (is_whole and top.owned and not has_model):
            return False
        if turns and turns[-1].is_final_reply and not turns[-1].is_duplicate:
            return False
        return self._waits(op.received_at + CHILD_SECONDS)

    def _end_run(self, top: Node) -> None:
        op, members = top.op, self._members[top]
        end = replace(op.event, kind="digest", call_id=None, parent_id=None, input=None)
        end.agent = end.name
        start = Event("run", "running", run_id=end.run_id, name=end.name, agent=end.name)
        start.input = op.event.input
        self._emit(op, start, op.start - 1, ":run")
        last = max(each.end for each in members) + 1
        questions = {ascii(one): one for each in members for one in each.pause or ()}
        if questions and end.status != "error":
            asking = Event("attention", run_id=end.run_id, name="question", agent=end.name)
            asking.input = {"waiting_for_input": list(questions.values())}
            self._emit(op, asking, last, ":pause")
            end.kind, end.status, end.output = "run", "paused", ABSENT
        self._emit(op, end, last)
        op.ended_run = True

    def _end_runs_without_agent(self) -> None:
        """End a run of calls under an ordinary span when the trace's root arrives."""
        for node in self._nodes:
            root, run_id = node.root, node.op.event.run_id
            if run_id and not (
                node.missing_parent or root.ended_run or run_id in self._agents_by_run
            ):
                end = Event("run", root.event.status, run_id=run_id, name=root.event.name)
                end.error, root.ended_run = root.event.error, True
                self._emit(root, end, 2**64, ":end")

    def _emit(self, op: Operation, event: Event, order: int, suffix: str = "") -> None:
        event.event_id = f"otlp:{self._trace_id}:{op.id}{suffix}"
        if event.kind == "run":
            self._inherit_tags(op, event)
        is_timed = event.status != "running" and event.kind != "attention"
        if is_timed and 0 < op.start <= op.end:
            event.duration_ms = (op.end - op.start) / 1e6
        self._emitted.append((order, op.start if event.status == "running" else op.end, event))

    def _inherit_tags(self, op: Operation, event: Event) -> None:
        """Take the session, user and release from its span, or from the nearest one around it."""
        span_id, seen = op.id, set()
        while span_id not in seen and (above := self._ops.get(span_id)):  # parents may form a loop
            seen.add(span_id)
            for tag in RUN_TAGS:
                setattr(event, tag, getattr(event, tag) or getattr(above.event, tag))
            span_id = above.parent

    def _drop_unneeded(self) -> None:
        responders: dict[Node | str, list[Operation]] = defaultdict(list)
        for node in self._nodes:
            op = node.op
            if op.role == "chain":  # it may yet prove to be the outermost
                is_needed = node.awaits_parent and not node.in_chain and not op.depth
            elif op.role == "agent":
                is_needed = node.is_pending
            elif op.role is None:  # its error may yet end a run
                is_needed = op is node.root and not node.missing_parent and op.event.status != "ok"
            else:
                is_needed = not op.is_sent
            if not is_needed:
                op.drop_payloads()
            is_root = op is node.root and not node.missing_parent
            op.is_disposable = not (is_needed or is_root or op.pause or op.role == "agent")
            owner_is_done = node.owner and not node.owner.is_pending
            if op.role in ("model", "agent") and not owner_is_done and node.top is not node:
                responders[node.owner or node.missing_parent].append(op)
            else:
                op.question = op.answer = None
        # An agent needs only its first responder's question and its last one's answer.
        for ops in responders.values():
            ops.sort(key=lambda op: op.end)
            for op in ops[1:]:
                op.question = None
            for op in ops[:-1]:
                op.answer = None
            ops[0].is_disposable = ops[-1].is_disposable = False
