"""Render a run's card: its state, its agents as a tree, its open calls and its last failure."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from domain.calls import Call
from domain.runs import Overview, Run
from formatters.html import code
from formatters.telegram.summaries import (
    both_ends,
    call_counts,
    failure_text,
    icon,
    moment,
    run_title,
    spending,
    tags_text,
)
from formatters.text import duration_text, plural

_MOST_AGENTS = 10
_MOST_OPEN_CALLS = 5
_DEEPEST_INDENT = 3


@dataclass(eq=False)
class _Node:
    call: Call
    parent: "_Node | None" = None
    calls: int = 0  # with everything below it
    failed: int = 0
    open_calls: list[Call] = field(default_factory=list)

    def ancestors(self) -> Iterator["_Node"]:
        node = self.parent
        while node is not None:
            yield node
            node = node.parent


def run_icon(run: Run, now: float) -> str:
    if run.number < 0:
        return "📋"
    if run.status == "ok" and run.failed:
        return "⚠️"
    return "💤" if run.status == "running" and not run.is_live(now) else icon("", run.status)


def card_html(overview: Overview, now: float) -> str:
    run = overview.run
    live = run.is_live(now)
    agent_now = run.agent_time(now) if live else None
    elapsed = [_seconds_text(run.seconds(now))] if run.number > 0 else []
    lines = [
        " · ".join([f"{run_icon(run, now)} {run_title(run)}", *elapsed]),
        " · ".join(call_counts(run)),
    ]
    if spent := spending(run):
        lines.append(" · ".join(spent))
    lines += tags_text(run, "user_id", limit=34)
    if run.ended is None and not live:
        silent = f"silent since {moment(run.last_heard)}"
        lines.append(f"lost contact, {silent}" if run.status == "lost" else silent)
    if run.stopped_by:
        verb = "stopped by" if run.status == "cancelled" else "asked to stop by"
        lines.append(f"{verb} {code(run.stopped_by, 24)}")
    if run.status == "paused":
        lines.append(f"paused since {moment(run.last_heard)}")
    if run.continued_after_end:
        lines.append("events arrived after it ended")
    lines += _tree_lines(overview, agent_now)
    if failure := overview.last_failure:
        lines.append(f"❌ {failure_text(failure)}")
    return "\n".join(lines)


def _tree_lines(overview: Overview, agent_now: float | None) -> list[str]:
    nodes = _nodes(overview)
    shown = _agents_to_show(nodes)
    by_id = {node.call.call_id: node for node in shown}
    unplaced: list[Call] = []
    for call in overview.open_calls[:_MOST_OPEN_CALLS]:
        (by_id[call.parent_id].open_calls if call.parent_id in by_id else unplaced).append(call)

    def branch(parent: _Node | None, indent: str, depth: int, tail: list[str]) -> Iterator[str]:
        children = [node for node in shown if node.parent is parent]
        for place, node in enumerate(children, 1):
            is_last = place == len(children) and not tail
            yield f"{indent}{'└' if is_last else '├'} {_agent_line(node, agent_now)}"
            below = indent
            if depth < _DEEPEST_INDENT:
                below += "     " if is_last else "│   "
            yield from (below + _open_line(call, agent_now) for call in node.open_calls)
            yield from branch(node, below, depth + 1, [])
        for place, line in enumerate(tail, 1):
            yield f"{'└' if place == len(tail) else '├'} {line}"

    tail = [_open_line(call, agent_now) for call in unplaced]
    if hidden := len(nodes) - len(shown):
        tail.append(
            f"{hidden}+ more agents" if overview.has_more_agents else plural(hidden, "more agent")
        )
    return list(branch(None, "", 0, tail))


def _nodes(overview: Overview) -> list[_Node]:
    nodes = [_Node(call) for call in overview.agents]
    by_id = {node.call.call_id: node for node in nodes}
    for node in nodes:
        parent = by_id.get(node.call.parent_id)
        # A missing parent leaves the node at the top, and so does the link that would close a loop.
        if parent is not None and node is not parent and node not in parent.ancestors():
            node.parent = parent
    for branch in overview.branches:
        if owner := by_id.get(branch.parent_id):
            for node in (owner, *owner.ancestors()):
                node.calls += branch.calls
                node.failed += branch.failed
    return nodes


def _agents_to_show(nodes: list[_Node]) -> list[_Node]:
    """Choose running agents, then failed ones, then the newest, each with its ancestors."""

    def interest(node: _Node) -> tuple[bool, bool, int]:
        call = node.call
        return call.status == "running", call.status == "error" or node.failed > 0, call.number

    chosen: set[_Node] = set()
    for node in sorted(nodes, key=interest, reverse=True):
        if len(with_path := chosen | {node, *node.ancestors()}) <= _MOST_AGENTS:
            chosen = with_path
    return [node for node in nodes if node in chosen]


def _agent_line(node: _Node, agent_now: float | None) -> str:
    call = node.call
    is_unknown = call.status == "running" and (agent_now is None or call.call_id is None)
    parts = [f"{'❔' if is_unknown else icon('', call.status)} {code(call.label or 'agent', 18)}"]
    if node.calls:
        parts.append(plural(node.calls, "call"))
    if node.failed:
        parts.append(f"{node.failed} ❌")
    elif call.duration_ms is not None:
        parts.append(duration_text(call.duration_ms))
    return "  ".join(parts)


def _open_line(call: Call, agent_now: float | None) -> str:
    what = code(f"{both_ends(call.label or call.kind, 20)} {both_ends(call.hint, 20)}".strip(), 44)
    age = "no result" if agent_now is None else f"{_seconds_text(agent_now - call.started)}…"
    return f"{what}  {age}"


def _seconds_text(seconds: float) -> str:
    """Round to whole seconds, since a card is seconds old when it is read."""
    return f"{max(0, seconds):.0f}s" if seconds < 10 else duration_text(seconds * 1000)
