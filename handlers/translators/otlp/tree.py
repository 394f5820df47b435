"""Build a tree of a trace's operations, merging those that describe the same call."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from calldebug._event import ABSENT
from handlers.translators.otlp.operation import Operation


@dataclass(slots=True, eq=False)
class Node:
    """An operation and its known relatives."""

    op: Operation
    root: Operation  # the highest above it that has arrived
    missing_parent: str  # the id of the span above that, if one is still to come
    owner: "Node | None" = None  # the nearest above that is a call or an agent
    top: "Node | None" = None  # the outermost agent, which may be this one
    in_agent: bool = False
    in_chain: bool = False
    agent: str | None = None  # whose operation it is
    owned: list["Node"] = field(default_factory=list)

    @property
    def awaits_parent(self) -> bool:
        """Whether its meaning depends on a span that has not arrived."""
        return bool(self.missing_parent) and self.owner is None and self.top is None

    @property
    def is_pending(self) -> bool:
        """Whether it is an agent that has yet to be emitted, as a call or as a run's end."""
        may_end_run = self.awaits_parent or self.top is self
        op = self.op
        return op.role == "agent" and not op.ended_run and (may_end_run or not op.is_sent)


def build_tree(ops: dict[str, Operation]) -> list[Node]:
    """Return the nodes, each after its parent."""
    _nest_duplicates(ops.values())
    for op in ops.values():
        parent = ops.get(op.parent)
        if parent and parent.role == "chain" and op.depth > parent.depth:
            parent.role = "agent"  # a graph
    order = list(_parents_first(ops))
    for node in reversed(_link_nodes(order)):
        _merge_duplicates(node)
    nodes = _link_nodes(order)
    for node in reversed(nodes):
        node.owned.sort(key=lambda inner: inner.op.end)
        if node.op.role == "agent":
            _copy_prompt_and_answer(node)
    return nodes


def _parents_first(ops: dict[str, Operation]) -> Iterator[Operation]:
    unseen = dict(ops)
    children = defaultdict(list)
    for op in sorted(ops.values(), key=lambda op: -op.start):
        children[op.parent].append(op)
    tops = sorted((s for s in ops.values() if s.parent not in ops), key=lambda s: s.start)
    # After the tops, only spans whose parents form a loop are still unseen.
    for top in [*tops, *ops.values()]:
        waiting = [top]
        while waiting:
            op = waiting.pop()
            if unseen.pop(op.id, None):
                yield op
                waiting += children[op.id]


def _link_nodes(order: list[Operation]) -> list[Node]:
    nodes: dict[str, Node] = {}
    for op in order:
        if (above := nodes.get(op.parent)) is None:
            node = Node(op, op, "" if op.parent_is_remote else op.parent)
        else:
            outer = above.op
            node = Node(
                op, above.root, above.missing_parent, above.owner, above.top, agent=above.agent
            )
            node.in_agent = above.in_agent or outer.role == "agent"
            node.in_chain = above.in_chain or outer.role == "chain"
            if outer.role not in (None, "chain"):
                node.owner = above
                is_agent = outer.event.kind == "agent_call"
                node.agent = outer.event.name if is_agent else outer.event.agent or above.agent
        is_outermost = not node.missing_parent or (node.owner is None and op.is_outermost)
        if op.role in ("agent", "chain") and is_outermost and not node.in_agent:
            op.role, node.top = "agent", node
        if node.owner and op.role not in (None, "chain"):
            node.owner.owned.append(node)
        nodes[op.id] = node
    return list(nodes.values())


def _nest_duplicates(ops: Iterable[Operation]) -> None:
    """Move an SDK's own span under an instrumentor's span that was recorded beside it."""
    around: dict[object, Operation] = {}
    models = (op for op in ops if op.role == "model")
    for op in sorted(models, key=lambda op: (op.start, op.is_duplicate)):
        key = op.parent, op.event.status, op.event.usage.get("output_tokens")
        if not op.is_duplicate:
            around[key] = op
        elif key in around and op.end <= around[key].end:
            op.parent = around[key].id


def _merge_duplicates(node: Node) -> None:
    """Leave only one of a set of duplicates with a role. Call it on children first."""
    outer = node.op
    node.owned.sort(key=lambda inner: inner.op.end)
    if not (duplicates := _duplicates(node)):
        return
    last = duplicates[-1].op
    if any(inner.op.is_sent for inner in duplicates):
        outer.event.usage = {} if last.event.usage else outer.event.usage
        has_failed = last.event.status == "error"
        says_more = outer.event.status == "error" or (last.is_empty and not outer.is_empty)
        if not outer.is_sent and (has_failed or not says_more or last.role == "agent"):
            outer.role = None
        return
    if outer.is_sent and outer.event.status == "ok" != last.event.status:
        return  # too late to correct the one, so the other must report the failure
    _merge(outer, last)
    for inner in duplicates:
        inner.op.role = None
    merged = set(duplicates)
    node.owned = [n for inner in node.owned for n in (inner.owned if inner in merged else [inner])]


def _duplicates(node: Node) -> list[Node]:
    """Return the children that describe the same call as this node."""
    outer, event = node.op, node.op.event

    def inside(role: str) -> list[Node]:
        return [inner for inner in node.owned if inner.op.role == role]

    if outer.role == "model":
        models = inside("model")
        return models if event.usage or len(models) == 1 else []
    if event.kind == "agent_call":
        return [
            inner
            for inner in inside("agent")
            if inner.op.is_empty
            and not inner.op.is_sent
            and (outer.is_nameless or inner.op.is_nameless or inner.op.event.name == event.name)
        ]
    # A framework may put the server's name in front of the tool's.
    mcp_calls = [n for n in inside("mcp") if (event.name or "").endswith(n.op.event.name or "")]
    # Spans with data of their own are separate calls if there are several; empty ones are retries.
    if mcp_calls and (len(mcp_calls) == 1 or all(inner.op.is_empty for inner in mcp_calls)):
        return mcp_calls
    if event.kind == "tool_call" and len(node.owned) == 1 and (agents := inside("agent")):
        agent = agents[0].op
        is_passed_on = agent.result_hash in (None, outer.result_hash)
        if is_passed_on and agent.event.status == event.status and agents[0].top is not agents[0]:
            return agents
    return []


def _merge(outer: Operation, inner: Operation) -> None:
    event, other = outer.event, inner.event
    if inner.role == "mcp":
        event.kind, event.server = "mcp_call", event.server or other.server
    elif inner.role == "model":
        event.usage = other.usage | event.usage
        event.model, event.agent = event.model or other.model, event.agent or other.agent
        event.name = event.model or event.name
        if event.usage == other.usage:  # the outer span may also cover the tools that follow
            outer.end = inner.end
        if outer.is_empty:
            outer.requested_calls = inner.requested_calls
            outer.is_final_reply = inner.is_final_reply
            outer.question, outer.answer = inner.question, inner.answer
    elif event.kind == "agent_call":
        event.name = other.name if outer.is_nameless else event.name
    else:
        event.extra = {"tool": event.name}
        if other.input is not None:
            event.extra["prompt"] = other.input
        event.kind, event.name = "agent_call", other.name
    if event.input is None:
        event.input = other.input
    if event.output is ABSENT:
        event.output = other.output
    if event.status == "ok":
        event.status = other.status
    event.error = event.error or other.error
    outer.is_empty = outer.is_empty and inner.is_empty


def _copy_prompt_and_answer(node: Node) -> None:
    """Copy them to an agent from its model calls, where many frameworks leave them."""
    op, event = node.op, node.op.event
    responders = [inner.op for inner in node.owned if inner.op.role in ("model", "agent")]
    if responders and event.input is None:
        event.input = responders[0].question
    has_own = op.result_hash is not None and event.output is not ABSENT
    if responders and not has_own and event.status == "ok" and responders[-1].answer:
        event.output = responders[-1].answer
    if not op.is_sent:
        op.question, op.answer = event.input, None if event.output is ABSENT else event.output
