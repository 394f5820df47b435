import pytest

from domain.calls import Call
from domain.runs import Run, RunSummary, ToolCount
from formatters.telegram.fold import fold_html


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(("failed_at", "icon"), [(100, "❌"), (900, "📰")])
def test_a_good_digest_shows_as_failed_only_if_its_run_had_failed_by_then(count, failed_at, icon):
    run = Run(1, "default", "r", 0, 0, 0, 0, status="error", ended=failed_at)
    calls = [Call(2 + n, 1, "default", "digest", "ok", 100) for n in range(count)]
    tools = [ToolCount(kind="digest", label="", calls=count, failed=0, running=0)]
    assert f"{icon} /2 digest" in fold_html([RunSummary(run=run, tools=tools, listed=calls)])
