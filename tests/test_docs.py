"""The manual's links lead somewhere, its commands run, and every code sample has a test."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import pytest

from handlers.webhook.metrics import Metrics
from tests.recording.conftest import PROGRAMS
from tests.recording.model import scripted_model
from tests.support.bot_process import BotProcess, run_bot_command, wait_for
from tests.support.postgres import postgres_database
from tests.support.running_bot import environment
from tests.support.telegram import FakeTelegram

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PYTHON_PAGE = ROOT / "docs/how-to/python.md"
DEPLOYMENT_PAGE = ROOT / "docs/how-to/deployment.md"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
OWNER = 7

# Commands that install, need Docker or take minutes: the file that covers each, and a word in it.
COVERED_ELSEWHERE = {
    "pipx install": (".ci/check-distributions", "install_into"),
    "make demo": ("tests/test_getting_started.py", "demo.py"),
    "make test": (".ci/run", "make test"),
    "make bench": ("tests/test_benchmark_runner.py", "benchmarks"),
    "python -m benchmarks.stores": ("benchmarks/filters.py", "million_event_store"),
    "docker compose": (".ci/check-compose", "--profile team"),
}
# The file that runs a page's samples in other languages, and how many there are.
SAMPLES = {
    ("python.md", "python"): ("tests/client/test_python_page.py", 3),
    ("integrations.md", "python"): ("tests/client/test_integrations_page.py", 1),
    ("integrations.md", "js"): ("tests/client/test_integrations_page.py", 1),
    ("integrations.md", "json"): ("tests/client/test_integrations_page.py", 1),
    ("formatting.md", "python"): ("tests/formatters/test_pages.py", 1),
    ("opentelemetry.md", "python"): ("tests/test_docs.py", 1),
    ("coding-agents.md", "toml"): ("tests/test_docs.py", 1),
    ("deployment.md", "ini"): ("tests/test_docs.py", 1),
}
# A reader leaves `serve` running and goes on in another terminal.
SHELL_SETUP = """
set -eo pipefail
calldebug-bot() {
    if [ "$1" != serve ]; then command calldebug-bot "$@"; return; fi
    command calldebug-bot serve >serve.log 2>&1 &
    until curl "localhost:$CALL_PORT/healthz"; do kill -0 $!; sleep 0.2; done
}
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def page_name(page):
    return page.name


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links]
    assert [file for file, _ in targets if not file.exists()] == []
    assert [anchor for file, anchor in targets if anchor and anchor not in anchors(file)] == []


def test_every_sample_that_is_not_shell_or_output_has_a_test():
    found = {
        (page.name, language): len(blocks(page, language))
        for page in PAGES
        for language in set(re.findall(r"```(\w+)", page.read_text())) - {"sh", "text"}
    }
    assert found == {key: count for key, (_, count) in SAMPLES.items()}
    for (name, _), (file, _) in SAMPLES.items():
        assert name in (ROOT / file).read_text()


@pytest.mark.parametrize("command", COVERED_ELSEWHERE)
def test_a_command_that_is_not_run_here_is_in_the_manual_and_covered(command):
    file, word = COVERED_ELSEWHERE[command]
    assert word in (ROOT / file).read_text()
    assert any(command in block for page in PAGES for block in blocks(page, "sh"))


def run_shell(script, env, telegram):
    """Run it in bash, open the link that `init` prints, and then end whatever it started."""
    with subprocess.Popen(
        ["bash", "-c", SHELL_SETUP + script],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as shell:

        def end():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

        (timeout := threading.Timer(120, end)).start()
        output = ""
        for line in shell.stdout:
            output += line
            if link := re.search(r"\?start=(\S+)", line):
                telegram.say(f"/start {link[1]}", user=OWNER)
        code = shell.wait()
        timeout.cancel()
        end()
    assert code == 0, f"{script}\n{output}"


def write_readers_files():
    question = 'ask("Q Where is order A-1042?")'
    Path("agent.py").write_text(f"{(PROGRAMS / 'plain.py').read_text()}\n{question}")
    Path("agent.mjs").write_text(f"{(PROGRAMS / 'plain.mjs').read_text()}\nawait {question}")
    Path("events.jsonl").write_text('{"kind": "note", "input": "hello"}\n')
    Path(".curlrc").write_text("fail\nsilent\nshow-error\n")  # a refusal fails the command


def good_and_failed_run():
    for run_id, end in [("good", {"output": "Sent."}), ("bad", {"error": "KeyError: 'state'"})]:
        yield {"kind": "run", "run_id": run_id, "name": "Shop", "input": "Where is A-1042?"}
        yield {"kind": "tool_call", "run_id": run_id, "name": "get_order", "input": {}, **end}
        yield {"kind": "digest", "run_id": run_id, "name": "Shop", **end}


def commands_to_run(page):
    elsewhere = rf"(?m)^({'|'.join(COVERED_ELSEWHERE)})\b.*\n"
    return [rest for block in blocks(page, "sh") if (rest := re.sub(elsewhere, "", block))]


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(commands_to_run, PAGES)], ids=page_name)
def test_every_shell_block_runs(page):
    """In order, and as written except for the bot's port and PostgreSQL's address."""
    write_readers_files()
    with contextlib.ExitStack() as stack:
        telegram = stack.enter_context(FakeTelegram(flood_limits=False).in_thread())
        model = stack.enter_context(scripted_model())
        settings = environment(telegram, HOME=Path.cwd(), PATH=PATH, MODEL_URL=model.url)
        paired = {"ALLOWED_USERS": str(OWNER), "TELEGRAM_DEBUG_CHAT_ID": str(OWNER)}
        env = os.environ | settings | paired | {"no_proxy": "localhost,127.0.0.1"}
        telegram.say("/start", user=OWNER)
        bot = stack.enter_context(BotProcess(settings | paired)).ready()
        bot.post(*good_and_failed_run())
        for script in commands_to_run(page):
            script = script.replace(":8787", f":{settings['CALL_PORT']}")
            if url := re.search(r"postgresql://\S+", script):
                script = script.replace(url[0], stack.enter_context(postgres_database()))
            if re.search("calldebug-bot (init|serve)", script):
                bot.kill()
            elif bot.process.poll() is not None:
                bot.start().ready()
            run_shell(script, env, telegram)


def test_the_python_pages_first_lines_connect_an_agent():
    demo = (ROOT / "examples" / "by_hand.py").read_text()
    Path("agent.py").write_text(f"{blocks(PYTHON_PAGE, 'python')[0]}\nexec({demo!r})")
    result = run_bot_command("run", "--", "python", "agent.py", env=environment(PATH=PATH))
    assert (result.returncode, "📰" in result.stderr) == (0, True), result.stderr


@pytest.mark.slow
def test_the_opentelemetry_pages_variables_and_exporter_report_a_run():
    page = ROOT / "docs/how-to/opentelemetry.md"
    span = "trace.get_tracer('shop').start_span('invoke_agent Triage').end()"
    Path("agent.py").write_text(f"{blocks(page, 'python')[0]}\n{span}")
    env = environment(PATH=PATH, CALL_WEBHOOK_TOKEN="TOKEN")
    script = blocks(page, "sh")[0].replace("8787", env["CALL_PORT"]) + "python agent.py"
    with BotProcess(env) as bot:
        bot.ready()
        subprocess.run(["sh", "-c", script], env=os.environ | env, check=True, timeout=60)
        wait_for(lambda: "📰 Triage finished" in bot.log)


@pytest.mark.slow
def test_codexs_notify_setting_reports_the_answer():
    [setting] = blocks(ROOT / "docs/how-to/coding-agents.md", "toml")
    _, *arguments = tomllib.loads(setting)["notify"]
    payload = '{"type": "agent-turn-complete", "last-assistant-message": "All done."}'
    with BotProcess(environment()) as bot:
        bot.ready()
        subprocess.run([sys.executable, "-m", "calldebug", *arguments, payload], check=True)
        wait_for(lambda: "All done." in bot.log)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_systemd_unit_is_valid():
    [unit] = blocks(DEPLOYMENT_PAGE, "ini")
    file = Path("calldebug.service").absolute()
    file.write_text(unit.replace("%h/.local/bin", str(Path(sys.executable).parent)))
    result = subprocess.run(["systemd-analyze", "verify", file], capture_output=True, text=True)
    assert (result.returncode, file.name in result.stderr) == (0, False), result.stderr


def test_the_deployment_page_names_every_metric():
    served = re.findall(r"# TYPE calldebug_(\w+)", Metrics().render().decode())
    page = DEPLOYMENT_PAGE.read_text()
    assert len(served) > 5
    assert [
        name for name in served if not name.endswith("_created") and f"`{name}" not in page
    ] == []


def test_every_file_on_an_events_way_exists():
    named = re.findall(r"`((?:\w+/)+\w+\.py)`", (ROOT / "docs/design/architecture.md").read_text())
    assert len(named) > 10
    assert [file for file in named if not (ROOT / file).exists()] == []
