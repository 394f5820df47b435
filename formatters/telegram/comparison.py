"""Render the differences between two runs as one message."""

from collections.abc import Iterator, Sequence

from domain.comparison import Comparison
from domain.runs import Run
from formatters.html import clip, code, fits, pre
from formatters.telegram.summaries import cost_text, icon, run_title, tokens_text
from formatters.text import duration_text, plural

_LINE_SHARE = 16  # characters of each line, for each line that is allowed
_MOST_NAMES = 8


def comparison_html(
    comparison: Comparison, note: str = "", most: int = 12, *, fits_a_message: bool = True
) -> str:
    """Render lists of up to `most` items, or fewer if the whole must fit a message."""
    run, other = comparison.run, comparison.other
    title = (
        f"{icon('', run.status)} {run_title(run)} against {icon('', other.status)} /{other.number}"
    )
    sections = list(_sections(comparison, most)) or [
        "No differences were found in prompts, models, tools or the shape of results."
    ]
    notes = (
        []
        if comparison.has_prompts
        else ["System prompts were not compared, because they are not stored."]
    )
    html = "\n\n".join([title, *sections, *(f"<i>{one}</i>" for one in (*notes, note) if one)])
    if most and fits_a_message and not fits(html):
        return comparison_html(comparison, note, most // 2)
    return html


def _sections(comparison: Comparison, most: int) -> Iterator[str]:
    if (old := comparison.other.release) != (new := comparison.run.release):
        yield "<b>Release</b>\n" + " → ".join(
            code(one, 40) if one else "unknown" for one in (old, new)
        )
    if models := comparison.models:
        yield f"<b>Model</b>\n{_names(models[0])} → {_names(models[1])}"
    if limits := comparison.token_limits:
        yield f"<b>Token limit</b>\n{_names(limits[0])} → {_names(limits[1])}"
    for agent, lines in list(comparison.prompts.items())[:most]:
        of = f" of {code(agent, 24)}" if agent and agent != comparison.run.name else ""
        yield f"<b>System prompt</b>{of}\n{_diff(lines, most)}"
    if comparison.input:
        yield f"<b>Input</b>\n{_diff(comparison.input, most // 2 + 1)}"
    if results := comparison.results:
        lines, last = [], 0
        for one in results[:most]:
            if one.number != last:
                lines.append(f"/{one.number} {code(one.tool or 'call', 32)}")
            lines.append(f"   {code(one.what, 76)}")
            last = one.number
        yield "\n".join(["<b>Results</b>", *lines, *_rest(results, most, "more change")])
    labels = ("not offered", "newly offered", "not called", "newly called")
    tools = zip(labels, (*comparison.offered, *comparison.called), strict=True)
    if lines := [f"{label}: {_names(names)}" for label, names in tools if names]:
        yield "\n".join(["<b>Tools</b>", *lines])
    if lines := list(_figures(comparison.other, comparison.run)):
        yield "\n".join(lines)


def _figures(old: Run, new: Run) -> Iterator[str]:
    if old.calls != new.calls:
        yield f"{old.calls:,} → {plural(new.calls, 'call')}"
    if old.tokens != new.tokens:
        yield " → ".join(tokens_text(run.tokens or 0) for run in (old, new)) + " tokens"
    if old.cost_usd != new.cost_usd:
        yield " → ".join(
            "no price" if run.cost_usd is None else cost_text(run) for run in (old, new)
        )
    # No two runs take quite the same time.
    if abs(new.seconds() - old.seconds()) > max(1, old.seconds() / 5):
        yield " → ".join(duration_text(run.seconds() * 1000) for run in (old, new))


def _diff(lines: list[str], most: int) -> str:
    limit = max(most, 12) * _LINE_SHARE
    shown = [line if len(line) <= limit else f"{clip(line, limit)}…" for line in lines[:most]]
    return "\n".join([pre("\n".join(shown), "diff"), *_rest(lines, most, "more line")])


def _rest(items: Sequence[object], most: int, noun: str) -> list[str]:
    return [f"<i>{plural(len(items) - most, noun)}</i>"] if len(items) > most else []


def _names(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(code(name, 40) for name in names[:_MOST_NAMES]) + rest
