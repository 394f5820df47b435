"""Which steps of a trace can be told now, in which run and under which call.

A call is told at once. Only a step whose meaning depends on a missing span waits, and not for
long. It is all a function of the steps and the time, so each replica decides the same.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any, Final

from calldebug._event import ABSENT, Event
from handlers.translators.otlp.steps import Step
from handlers.translators.otlp.tree import Node, grow

PARENT_SECONDS: Final = 15  # for a span's parent: exporters send a batch every 5 s
CHILD_SECONDS: Final = 3  # for children, which end first, and so are late only if overtaken
ROOT_SECONDS: Final = 300  # of silence, before an agent's end is taken for the end of its run
FAILED_ROOT_SECONDS: Final = 60
_NO_ROOT: Final = "The span around this agent never arrived, so more may have followed."
_PAUSED: Final = "Paused for a person. Resuming it starts a new run."

Wire = dict[str, Any]


class Telling:
    """One pass over a trace. With no `now`, nothing waits."""

    def __init__(self, trace_id: str, run_id: str, steps: dict[str, Step], now: float | None):
        self.run_id = run_id
        self.deadlines: list[float] = []
        self._trace_id = trace_id
        self._steps = steps
        self._now = now
        self._told: list[tuple[int, int, Event]] = []  # its place in the order, and its time
        self._nodes = grow(steps)
        self._promote_last_agent()
        self._members: dict[Node | None, list[Step]] = defaultdict(list)
        for node in self._nodes:
            self._members[node.top].append(node.step)
        self._tops = [node for node in self._nodes if node.top is node]
        self._agent_ids = {step.event.call_id for step in steps.values() if step.is_sent_agent}

    def events(self, *, is_whole: bool) -> list[tuple[float | None, Event]]:
        """Each with its time. `is_whole` says that the trace has come in one part so far."""
        self._name_runs()
        self._match_asks()
        for node in self._nodes:
            step = node.step
            if node.top is node:
                if not step.ended_run and not self._waits_for_children(node, is_whole):
                    self._end_run(node)
            elif step.role not in (None, "chain") and not step.is_sent:
                self._tell_call(node)
        self._end_runs_without_agent()
        self._drop_what_is_spent()
        self._told.sort(key=lambda told: told[0])
        return [(at / 1e9 or None, event) for _, at, event in self._told]

    def _waits(self, until: float) -> bool:
        if self._now is None or self._now >= until:
            return False
        self.deadlines.append(until)
        return True

    def _promote_last_agent(self) -> None:
        """The root may never come: it may be filtered out, or open for as long as its program."""
        calls = [node for node in self._nodes if node.step.role not in (None, "chain")]
        last = max(calls, key=lambda node: (node.step.end, node.owner is None), default=None)
        if last is None or self._now is None:
            return
        if last.is_adrift and last.step.role == "agent" and not last.step.depth:
            heard = max(step.heard for step in self._steps.values())
            patience = ROOT_SECONDS if last.step.event.status == "ok" else FAILED_ROOT_SECONDS
            if not self._waits(heard + patience):
                last.step.is_outermost, last.step.event.extra = True, {"note": _NO_ROOT}
                self._nodes = grow(self._steps)

    def _name_runs(self) -> None:
        """An outermost agent stays in the run where its calls went before it was known."""
        for top in self._tops:
            sent = (step.event.run_id for step in self._members[top] if step.is_sent)
            top.step.event.run_id = top.step.event.run_id or next(filter(None, sent), None)
        taken = {top.step.event.run_id: top.step for top in self._tops}
        for step in (top.step for top in self._tops if not top.step.event.run_id):
            own = step.conversation or (step.id if self.run_id in taken else "")
            step.event.run_id = f"{self._trace_id}:{own}" if own else self.run_id
            taken[step.event.run_id] = step
        self._agents_by_run = taken
        self._is_open = any(step.event.run_id == self.run_id for step in self._steps.values())

    def _run_of(self, node: Node) -> str | None:
        step = node.step
        if node.top:
            return node.top.step.event.run_id
        if step.conversation and node.gap:
            return f"{self._trace_id}:{step.conversation}"
        if not node.gap and node.root.role and not self._is_open:
            return None  # a call on its own, which nothing will follow
        ended = self._agents_by_run.get(self.run_id)
        if node.gap and ended and ended.end <= step.start:
            self.run_id = f"{self._trace_id}:{node.gap}"
        return self.run_id

    def _match_asks(self) -> None:
        """Give each tool the id under which a model asked for it, if its span has none."""
        turns: dict[Node | str, Step] = {}
        latest = None
        for node in sorted(self._nodes, key=lambda node: (node.step.start, not node.step.asks)):
            step, event = node.step, node.step.event
            if step.role == "model":
                turns[node.owner or node.gap] = latest = step
            elif step.role in ("tool", "mcp") and not step.is_sent:
                turn = turns.get(node.owner or node.gap, latest)
                asks = turn.asks if turn else []
                name = event.extra.get("tool", event.name)
                ask = next((ask for ask in asks if ask[0] == event.call_id), None)
                if not event.call_id:
                    ask = next((ask for ask in asks if ask[1] == name), None)
                if turn and ask:
                    event.call_id, turn.asks = ask[0], [other for other in asks if other is not ask]

    def _tell_call(self, node: Node) -> None:
        step, event = node.step, node.step.event
        is_served = step.role == "mcp" and step.parent_is_remote and step is node.root
        if is_served and step.is_layer and step.is_bare:  # its client reports the call
            step.role = None
            return
        may_fold = step.role == "agent" or step.is_layer
        if may_fold and node.is_adrift and self._waits(step.heard + PARENT_SECONDS):
            return
        event.run_id, event.call_id = self._run_of(node), self._call_id(node)
        event.parent_id = self._parent_id(node)
        event.agent = event.agent or node.agent
        step.is_sent = True
        # A model's turn goes before the calls that it asks for, even if its span outlasts them.
        order = step.start if step.role == "model" else step.end
        self._tell(step, replace(event), order, ":call" if step.role == "agent" else "")

    def _call_id(self, node: Node) -> str:
        step, event = node.step, node.step.event
        if event.kind != "agent_call":
            return event.call_id or step.id
        # Calls that went ahead of their agent named the span that they were waiting for.
        named = Counter(inner.step.event.parent_id for inner in node.owned if inner.step.is_sent)
        free = (id for id in (*dict(named.most_common()), event.call_id) if id)
        chosen = next((id for id in free if id not in self._agent_ids), step.id)
        if event.call_id and event.call_id != chosen:
            event.extra = event.extra | {"tool_call_id": event.call_id}
        self._agent_ids.add(chosen)
        return chosen

    def _parent_id(self, node: Node) -> str | None:
        owner = node.owner
        while owner and owner.step.role == "model":
            owner = owner.owner
        if owner is None:
            return node.gap or None
        if owner.top is owner:
            return None
        return owner.step.event.call_id if owner.step.is_sent else owner.step.id

    def _waits_for_children(self, top: Node, is_whole: bool) -> bool:
        """Whether its answer, or its pause, may be on a span that has been overtaken."""
        step, members = top.step, self._members[top]
        if step.event.status != "ok" or step.event.output is not ABSENT:
            return False
        turns = [inner.step for inner in top.owned if inner.step.role == "model"]
        has_model = turns or any(inner.step.event.call_id for inner in top.owned)
        if any(each.pause for each in members) or (is_whole and top.owned and not has_model):
            return False
        if turns and turns[-1].is_last_word and not turns[-1].is_layer:
            return False
        return self._waits(step.heard + CHILD_SECONDS)

    def _end_run(self, top: Node) -> None:
        step, members = top.step, self._members[top]
        end = replace(step.event, kind="digest", call_id=None, parent_id=None, input=None)
        end.agent = end.name
        start = Event("run", "running", run_id=end.run_id, name=end.name, agent=end.name)
        start.input = step.event.input
        self._tell(step, start, step.start - 1, ":run")
        last = max(each.end for each in members) + 1
        questions = {ascii(one): one for each in members for one in each.pause or ()}
        if questions and end.status != "error":
            asking = Event("attention", run_id=end.run_id, name="question", agent=end.name)
            asking.input = {"waiting_for_input": list(questions.values())}
            self._tell(step, asking, last, ":pause")
            end.kind, end.status, end.output = "run", "cancelled", _PAUSED
        self._tell(step, end, last)
        step.ended_run = True

    def _end_runs_without_agent(self) -> None:
        """Calls under an ordinary span are a run, which ends with the root of the trace."""
        for node in self._nodes:
            root, run_id = node.root, node.step.event.run_id
            if run_id and not (node.gap or root.ended_run or run_id in self._agents_by_run):
                end = Event("run", root.event.status, run_id=run_id, name=root.event.name)
                end.error, root.ended_run = root.event.error, True
                self._tell(root, end, 2**64, ":end")

    def _tell(self, step: Step, event: Event, order: int, suffix: str = "") -> None:
        event.event_id = f"otlp:{self._trace_id}:{step.id}{suffix}"
        is_timed = event.status != "running" and event.kind != "attention"
        if is_timed and 0 < step.start <= step.end:
            event.duration_ms = (step.end - step.start) / 1e6
        self._told.append((order, step.start if event.status == "running" else step.end, event))

    def _drop_what_is_spent(self) -> None:
        speakers: dict[Node | str, list[Step]] = defaultdict(list)
        for node in self._nodes:
            step = node.step
            if step.role == "chain":  # it may yet prove to be the outermost
                is_needed = node.is_adrift and not node.in_chain and not step.depth
            elif step.role == "agent":
                is_needed = node.is_pending
            elif step.role is None:  # its error may yet end a run
                is_needed = step is node.root and not node.gap and step.event.status != "ok"
            else:
                is_needed = not step.is_sent
            if not is_needed:
                step.drop_payloads()
            is_root = step is node.root and not node.gap
            step.is_spent = not (is_needed or is_root or step.pause or step.role == "agent")
            is_heard_out = node.owner and not node.owner.is_pending
            if step.role in ("model", "agent") and not is_heard_out and node.top is not node:
                speakers[node.owner or node.gap].append(step)
            else:
                step.question = step.answer = None
        # Of those who speak for one agent, it needs the first one's question and the last's answer.
        for steps in speakers.values():
            steps.sort(key=lambda step: step.end)
            for step in steps[1:]:
                step.question = None
            for step in steps[:-1]:
                step.answer = None
            steps[0].is_spent = steps[-1].is_spent = False
