"""The known part of a trace as a tree, in which steps that tell one story have become one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from calldebug._event import ABSENT
from handlers.translators.otlp.steps import Step


@dataclass(slots=True, eq=False)
class Node:
    """A step, and what is known so far of the steps around it."""

    step: Step
    root: Step  # the highest above it that has arrived
    gap: str  # the id of the span above that, if one is still to come
    owner: "Node | None" = None  # the nearest above that is a call or an agent
    top: "Node | None" = None  # the outermost agent, which may be this one
    in_agent: bool = False
    in_chain: bool = False
    agent: str | None = None  # whose step it is
    owned: list["Node"] = field(default_factory=list)

    @property
    def is_adrift(self) -> bool:
        """Whether what it means depends on a span that has not arrived."""
        return bool(self.gap) and self.owner is None and self.top is None

    @property
    def is_pending(self) -> bool:
        """Whether it is an agent that has still to be told, as a call or as the end of a run."""
        may_end_run = self.is_adrift or self.top is self
        step = self.step
        return step.role == "agent" and not step.ended_run and (may_end_run or not step.is_sent)


def grow(steps: dict[str, Step]) -> list[Node]:
    """The nodes, each after its parent."""
    _nest_layers(steps.values())
    for step in steps.values():
        parent = steps.get(step.parent)
        if parent and parent.role == "chain" and step.depth > parent.depth:
            parent.role = "agent"  # a graph
    order = list(_parents_first(steps))
    for node in reversed(_place(order)):
        _fold(node)
    nodes = _place(order)
    for node in reversed(nodes):
        node.owned.sort(key=lambda inner: inner.step.end)
        if node.step.role == "agent":
            _borrow_words(node)
    return nodes


def _parents_first(steps: dict[str, Step]) -> Iterator[Step]:
    unseen = dict(steps)
    children = defaultdict(list)
    for step in sorted(steps.values(), key=lambda step: -step.start):
        children[step.parent].append(step)
    tops = sorted((s for s in steps.values() if s.parent not in steps), key=lambda s: s.start)
    # After the tops, only spans whose parents form a loop are still unseen.
    for top in [*tops, *steps.values()]:
        waiting = [top]
        while waiting:
            step = waiting.pop()
            if unseen.pop(step.id, None):
                yield step
                waiting += children[step.id]


def _place(order: list[Step]) -> list[Node]:
    nodes: dict[str, Node] = {}
    for step in order:
        if (above := nodes.get(step.parent)) is None:
            node = Node(step, step, "" if step.parent_is_remote else step.parent)
        else:
            outer = above.step
            node = Node(step, above.root, above.gap, above.owner, above.top, agent=above.agent)
            node.in_agent = above.in_agent or outer.role == "agent"
            node.in_chain = above.in_chain or outer.role == "chain"
            if outer.role not in (None, "chain"):
                node.owner = above
                is_agent = outer.event.kind == "agent_call"
                node.agent = outer.event.name if is_agent else outer.event.agent or above.agent
        is_outermost = not node.gap or (node.owner is None and step.is_outermost)
        if step.role in ("agent", "chain") and is_outermost and not node.in_agent:
            step.role, node.top = "agent", node
        if node.owner and step.role not in (None, "chain"):
            node.owner.owned.append(node)
        nodes[step.id] = node
    return list(nodes.values())


def _nest_layers(steps: Iterable[Step]) -> None:
    """An instrumentor that doesn't make its span current has the SDK's own beside it."""
    around: dict[object, Step] = {}
    models = (step for step in steps if step.role == "model")
    for step in sorted(models, key=lambda step: (step.start, step.is_layer)):
        key = step.parent, step.event.status, step.event.usage.get("output_tokens")
        if not step.is_layer:
            around[key] = step
        elif key in around and step.end <= around[key].end:
            step.parent = around[key].id


def _fold(node: Node) -> None:
    """Called on children first. Of steps that repeat one another, one is left with a role."""
    outer = node.step
    node.owned.sort(key=lambda inner: inner.step.end)
    if not (repeats := _repeats(node)):
        return
    last = repeats[-1].step
    if any(inner.step.is_sent for inner in repeats):
        outer.event.usage = {} if last.event.usage else outer.event.usage
        has_failed = last.event.status == "error"
        says_more = outer.event.status == "error" or (last.is_bare and not outer.is_bare)
        if not outer.is_sent and (has_failed or not says_more or last.role == "agent"):
            outer.role = None
        return
    if outer.is_sent and outer.event.status == "ok" != last.event.status:
        return  # too late to correct the one, so the other must tell of the failure
    _absorb(outer, last)
    for inner in repeats:
        inner.step.role = None
    folded = set(repeats)
    node.owned = [n for inner in node.owned for n in (inner.owned if inner in folded else [inner])]


def _repeats(node: Node) -> list[Node]:
    """The nodes directly inside this one that are the same call."""
    outer, event = node.step, node.step.event

    def inside(role: str) -> list[Node]:
        return [inner for inner in node.owned if inner.step.role == role]

    if outer.role == "model":
        models = inside("model")
        return models if event.usage or len(models) == 1 else []
    if event.kind == "agent_call":
        return [
            inner
            for inner in inside("agent")
            if inner.step.is_bare
            and not inner.step.is_sent
            and (outer.is_nameless or inner.step.is_nameless or inner.step.event.name == event.name)
        ]
    # A framework may put the server's name in front of the tool's.
    layers = [n for n in inside("mcp") if (event.name or "").endswith(n.step.event.name or "")]
    # Layers with data of their own are separate calls if there are several; empty ones are retries.
    if layers and (len(layers) == 1 or all(inner.step.is_bare for inner in layers)):
        return layers
    if event.kind == "tool_call" and len(node.owned) == 1 and (agents := inside("agent")):
        agent = agents[0].step
        is_passed_on = agent.result_hash in (None, outer.result_hash)
        if is_passed_on and agent.event.status == event.status and agents[0].top is not agents[0]:
            return agents
    return []


def _absorb(outer: Step, inner: Step) -> None:
    event, other = outer.event, inner.event
    if inner.role == "mcp":
        event.kind, event.server = "mcp_call", event.server or other.server
    elif inner.role == "model":
        event.usage = other.usage | event.usage
        event.model, event.agent = event.model or other.model, event.agent or other.agent
        event.name = event.model or event.name
        if event.usage == other.usage:  # the outer span may also cover the tools that follow
            outer.end = inner.end
        if outer.is_bare:
            outer.asks, outer.is_last_word = inner.asks, inner.is_last_word
            outer.question, outer.answer = inner.question, inner.answer
    elif event.kind == "agent_call":
        event.name = other.name if outer.is_nameless else event.name
    else:
        event.extra = {"tool": event.name} | (
            {} if other.input is None else {"prompt": other.input}
        )
        event.kind, event.name = "agent_call", other.name
    if event.input is None:
        event.input = other.input
    if event.output is ABSENT:
        event.output = other.output
    if event.status == "ok":
        event.status = other.status
    event.error = event.error or other.error
    outer.is_bare = outer.is_bare and inner.is_bare


def _borrow_words(node: Node) -> None:
    """Many stacks leave an agent's prompt and its answer on the spans of its model."""
    step, event = node.step, node.step.event
    speakers = [inner.step for inner in node.owned if inner.step.role in ("model", "agent")]
    if speakers and event.input is None:
        event.input = speakers[0].question
    has_own = step.result_hash is not None and event.output is not ABSENT
    if speakers and not has_own and event.status == "ok" and speakers[-1].answer:
        event.output = speakers[-1].answer
    if not step.is_sent:
        step.question, step.answer = event.input, None if event.output is ABSENT else event.output
