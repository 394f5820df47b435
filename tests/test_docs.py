"""The manual's links lead somewhere, and its examples and tables are true."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from bot.cli.app import app
from handlers.webhook.metrics import Metrics
from tests.support.bot_process import run_bot_command
from tests.support.running_bot import environment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links]
    assert [file for file, _ in targets if not file.exists()] == []
    assert [anchor for file, anchor in targets if anchor and anchor not in anchors(file)] == []


def test_every_bot_command_in_the_manual_has_its_flags():
    commands = get_command(app).commands
    shell = "\n".join(block for page in PAGES for block in blocks(page, "sh"))
    used = re.findall(r"calldebug-bot ([^|#>`)\n]*)", shell)
    assert len(used) > 5
    for line in used:
        name, *words = shlex.split(line.partition(" -- ")[0])
        flags = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags, line


def test_the_readmes_lines_connect_an_agent():
    [snippet] = blocks(ROOT / "README.md", "python")
    demo = (ROOT / "examples" / "by_hand.py").read_text()
    Path("agent.py").write_text(f"{snippet}\nexec({demo!r})")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = run_bot_command("run", "--", "python", "agent.py", env=environment(PATH=path))
    assert (result.returncode, "📰" in result.stderr) == (0, True), result.stderr


def test_the_deployment_page_names_every_metric():
    served = re.findall(r"# TYPE calldebug_(\w+)", Metrics().render().decode())
    page = (ROOT / "docs/how-to/deployment.md").read_text()
    assert len(served) > 5
    assert [
        name for name in served if not name.endswith("_created") and f"`{name}" not in page
    ] == []


def test_every_file_on_an_events_way_exists():
    named = re.findall(r"`((?:\w+/)+\w+\.py)`", (ROOT / "docs/design/architecture.md").read_text())
    assert len(named) > 10
    assert [file for file in named if not (ROOT / file).exists()] == []
