"""Summarise a backlog in one message: a line per call while they are few, else counts per tool."""

from collections.abc import Sequence
from dataclasses import replace

from domain.calls import Call
from domain.runs import Run, RunSummary, ToolCount
from formatters.html import code, fits
from formatters.telegram.summaries import call_line, icon, run_title
from formatters.text import plural

MOST_LINES = 30
MOST_SECTIONS = 30


def fold_html(sections: Sequence[RunSummary], units: int = 4096) -> str:
    """Render as much detail as fits. Calls that aren't listed are still counted."""
    attempts = [(len(sections), 12, True), (len(sections), 4, True), (8, 4, False), (3, 3, False)]
    for shown, tools, may_list in attempts:
        html = _fold(sections, min(shown, MOST_SECTIONS), tools, may_list)
        if fits(html, units):
            return html
    return _fold(sections, 0, 0, may_list=False)


def _fold(sections: Sequence[RunSummary], shown: int, tools: int, may_list: bool) -> str:
    parts = [_section(section, tools, may_list) for section in sections[:shown]]
    if rest := sections[shown:]:
        runs = plural(len(rest), "more run" if shown else "run")
        parts.append(f"📦 {runs} · {_totals([tool for one in rest for tool in one.tools])}")
    return "\n\n".join(parts)


def _section(section: RunSummary, most_tools: int, may_list: bool) -> str:
    tools, listed = section.tools, [_with_ending(call, section.run) for call in section.listed]
    if may_list and len(listed) == sum(tool.calls for tool in tools) == 1:
        [call] = listed
        if call.kind in ("digest", "run", "alert", "attention"):
            return f"{icon(call.kind, call.status)} {_own_event(call)} · {run_title(section.run)}"
    lines = [f"📦 {run_title(section.run)} · {_totals(tools)}"]
    if may_list and len(listed) == sum(tool.calls for tool in tools):
        return "\n".join([*lines, *map(call_line, listed)])
    lines += [_tool_line(tool) for tool in tools[:most_tools]]
    if rest := tools[most_tools:]:
        lines.append(f"{sum(tool.calls for tool in rest):,} × {plural(len(rest), 'other tool')}")
    failures = [call for call in section.listed if call.status == "error"]
    return "\n".join([*lines, *map(call_line, failures[-min(4, most_tools // 3) :])])


def _with_ending(call: Call, run: Run) -> Call:
    """A good digest of a run that has failed must not look like a success."""
    ending = run.bad_ending_by(call) if (call.kind, call.status) == ("digest", "ok") else None
    return replace(call, status=ending) if ending else call


def _own_event(call: Call) -> str:
    return f"/{call.number} {call.kind}" + (f" {code(call.cause, 60)}" if call.cause else "")


def _tool_line(tool: ToolCount) -> str:
    name = code(tool.label, 32) if tool.label else ""
    if not name or not tool.kind.endswith("_call"):
        name = f"{tool.kind.replace('_', ' ')} {name}".strip()
    failed = f"  {tool.failed:,} ❌" if tool.failed else ""
    running = f"  {tool.running:,} ⏳" if tool.running else ""
    return f"{tool.calls:,} × {name}{failed}{running}"


def _totals(tools: Sequence[ToolCount]) -> str:
    calls = sum(tool.calls for tool in tools if tool.kind.endswith("_call"))
    others = sum(tool.calls for tool in tools) - calls
    failed = sum(tool.failed for tool in tools)
    parts = [
        plural(calls, "call") if calls else "",
        plural(others, "other event" if calls else "event") if others else "",
        f"{failed:,} failed" if failed else "",
    ]
    return " · ".join(filter(None, parts))
