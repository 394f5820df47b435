"""The client inside the programs that host agents, as real processes.

Each host runs with the client off and then on. It must print the same, end with the same code and
stop by itself, and the bot must get each event once.
"""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.bot_process import wait_for
from tests.support.recorder import Recorder
from tests.support.running_bot import free_port

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="needs fork")]

JOBS = 6
# Well under the 30 s after which gunicorn kills a worker that hangs.
STOP_SECONDS = 15
AGENT = """
import calldebug

calldebug.instrument()
calldebug.emit("note", name="loaded")

@calldebug.tool
def double(number):
    return 2 * number

def job(number):
    with calldebug.run("Job", input=number) as run:
        run.output = double(number)
    return run.output

def wsgi(environ, start_response):
    start_response("200 OK", [])
    return [b"%d" % job(int(environ["QUERY_STRING"]))]

async def asgi(scope, receive, send):
    body = b"%d" % job(int(scope["query_string"]))
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
"""


def start(url, *arguments):
    Path("agent.py").write_text(AGENT)
    return subprocess.Popen(
        [sys.executable, "-W", "ignore::DeprecationWarning", *map(str, arguments)],
        env={**os.environ, "CALL_URL": url, "PYTHONPATH": str(Path.cwd())},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process, seconds=90):
    try:
        output = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        pytest.fail(f"it did not stop: {process.communicate()}")
    return process.returncode, *output


def run_script(url, source, *arguments):
    Path("main.py").write_text(source)
    return finish(start(url, "main.py", *arguments))


def check(host):
    """`host` takes the bot's URL, does the jobs, and returns all that a user would see."""
    with Recorder() as bot:
        off, on = host(""), host(bot.url)
    assert on == off
    runs = {}
    for event in bot.events:
        if event.kind != "note":
            runs.setdefault(event.run_id, []).append(event)
    assert sorted(events[-1].output for events in runs.values()) == [2 * n for n in range(JOBS)]
    for events in runs.values():
        assert [event.kind for event in events] == ["run", "tool_call", "tool_call", "digest"]
    sent = sum(request.body.count(b'"event_id"') for request in bot.requests)
    assert sent == len(bot.events) > 4 * JOBS
    return on


def serve(url, *command):
    port = free_port()
    server = start(url, "-m", *(part.format(port=port) for part in command))

    def ask(number):
        try:
            return httpx.get(f"http://127.0.0.1:{port}/?{number}", trust_env=False, timeout=60).text
        except httpx.TransportError:
            return None

    try:
        answers = [wait_for(lambda n=number: ask(n), 60) for number in range(JOBS)]
    finally:
        server.terminate()
        seen = finish(server, STOP_SECONDS)
    return answers, *seen


@pytest.mark.parametrize(
    "options",
    [
        "--workers 2",
        "--workers 2 --preload",
        "--worker-class gevent",
        "--worker-class gevent --preload",
        "--worker-class gevent --preload --max-requests 2",
    ],
)
def test_gunicorn(options):
    command = f"gunicorn agent:wsgi --bind 127.0.0.1:{{port}} --log-level error {options}"
    _, code, *_ = check(lambda url: serve(url, *command.split()))
    assert code == 0


@pytest.mark.parametrize("workers", [1, 2])
def test_uvicorn(workers):
    command = "uvicorn agent:asgi --port {port} --lifespan off --log-level error --workers"
    check(lambda url: serve(url, *command.split(), str(workers)))


TASKS = """
import pathlib, celery, agent

folders = {f"data_folder_{way}": "queue" for way in ("in", "out")}
app = celery.Celery(broker="filesystem://", broker_transport_options=folders)

@app.task(name="job")
def job(number):
    pathlib.Path(f"done-{agent.job(number)}").touch()
"""


@pytest.mark.parametrize("options", [[], ["--max-tasks-per-child", "2"]], ids=["kept", "replaced"])
def test_celerys_prefork_pool(options):
    def host(url):
        Path("tasks.py").write_text(TASKS)
        Path("queue").mkdir(exist_ok=True)
        queue_jobs = f"import tasks\nfor n in range({JOBS}): tasks.job.delay(n)"
        assert run_script("", queue_jobs)[0] == 0
        command = "-m celery --quiet -A tasks worker --pool prefork --concurrency 2"
        worker = start(url, *command.split(), *options)
        try:
            wait_for(lambda: len(list(Path().glob("done-*"))) == JOBS, 90)
        finally:
            worker.terminate()
            code, out, err = finish(worker, STOP_SECONDS)
        for file in list(Path().glob("done-*")):
            file.unlink()
        return code, out, re.sub(r"(?m)^\[[\d :,-]+", "", err)  # without the log's times

    check(host)


PROCESSES = f"""
import concurrent.futures, multiprocessing, sys, agent

if __name__ == "__main__":
    context, numbers = multiprocessing.get_context(sys.argv[1]), range({JOBS})
    if sys.argv[2] == "Pool":
        with context.Pool(2) as pool:
            print(pool.map(agent.job, numbers))
    elif sys.argv[2] == "Executor":
        with concurrent.futures.ProcessPoolExecutor(2, context) as pool:
            print(list(pool.map(agent.job, numbers)))
    else:
        for number in numbers:
            (child := context.Process(target=agent.job, args=[number])).start()
            child.join()
            print(child.exitcode)
"""


@pytest.mark.parametrize("kind", ["Pool", "Executor", "Process"])
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method, kind):
    assert check(lambda url: run_script(url, PROCESSES, method, kind))[0] == 0


def test_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    source = f"import agent\ndef test_jobs():\n    assert sum(map(agent.job, range({JOBS})))"
    Path("test_agent.py").write_text(source)

    def host(url):
        command = "-m pytest -q -W error -p no:cacheprovider test_agent.py"
        code, out, err = finish(start(url, *command.split()))
        return code, re.sub(r" in [\d.]+s", "", out), err

    assert check(host)[0] == 0


NOTEBOOK = f"""
from jupyter_client.manager import start_new_kernel

manager, kernel = start_new_kernel(startup_timeout=80, extra_arguments=["--log-level=ERROR"])
kernel.execute_interactive("import agent")
for number in range({JOBS}):
    kernel.execute_interactive(f"print(agent.job({{number}}))")
process = manager.provisioner.process
kernel.stop_channels()
manager.shutdown_kernel()
print("exit code", process.wait())
"""


def test_a_jupyter_kernel(monkeypatch):
    for variable in ("JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(Path.cwd()))
    _, out, _ = check(lambda url: run_script(url, NOTEBOOK))
    assert out.endswith("10\nexit code 0\n")


@pytest.mark.parametrize("ending", ["SIGKILL", "SIGSTOP"])
def test_a_handler_that_flushes_and_is_then_killed_or_frozen(ending):
    source = f"""
import os, signal, calldebug, agent
print([agent.job(number) for number in range({JOBS})], calldebug.flush(30), flush=True)
os.kill(os.getpid(), signal.{ending})
"""

    def host(url):
        handler = start(url, "-c", source)
        os.waitid(os.P_PID, handler.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        handler.kill()
        return finish(handler)

    check(host)


GREENLETS = f"""
import _thread, sys
ident = _thread.get_ident  # before gevent replaces it
main, imported = ident(), []
sys.addaudithook(
    lambda event, given: event == "import" and ident() != main and imported.append(given[0])
)
if sys.argv[1] == "before":
    import gevent.monkey; gevent.monkey.patch_all()
import agent, calldebug
if sys.argv[1] == "after":
    import gevent.monkey; gevent.monkey.patch_all()
import gevent.pool

def job(number):
    with calldebug.run("Job") as run:
        [run.output] = gevent.pool.Pool(2).imap(agent.double, [number])
    return run.output

print(gevent.pool.Pool(3).map(job, range({JOBS})), calldebug.flush(30), imported)
"""


@pytest.mark.parametrize("patched", ["before", "after", "never"])
def test_gevent_patched_before_or_after_the_first_event_and_its_pools(patched):
    seen = check(lambda url: run_script(url, GREENLETS, patched))
    assert seen == (0, "[0, 2, 4, 6, 8, 10] True []\n", "")


@pytest.mark.parametrize("patched", ["before", "after"])
def test_gevent_with_an_https_bot(monkeypatch, patched):
    monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
    with Recorder("down") as bot:
        bot.use_tls("localhost")
        bot.set_mode("up")
        seen = run_script(f"https://localhost:{bot.port}", GREENLETS, patched)
    assert seen == (0, "[0, 2, 4, 6, 8, 10] True []\n", "")
    assert len(bot.events) == 1 + 4 * JOBS
