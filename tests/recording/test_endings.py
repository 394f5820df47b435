"""Runs that end badly with no exception, or pause, in real programs."""

import pytest

from domain.failures import failure_of
from domain.replies import BAD_REPLIES
from tests.recording.conftest import PROGRAMS
from tests.recording.test_sdks import command
from tests.support.installing import python_packages

CUT, REFUSED, FILTERED, EMPTY = BAD_REPLIES.values()
ENDINGS = {"tea": "", "cut": CUT, "refuse": REFUSED, "filter": FILTERED, "empty": EMPTY}


def framework(name, question):
    python = python_packages("openai-agents langchain langchain-openai")
    return python, PROGRAMS / "frameworks.py", name, question


def outcomes(recording):
    runs = recording.runs()
    assert all((run.totals.status == "error") == bool(run.digest.error) for run in runs)
    return [outcome(run.digest) for run in runs]


def outcome(digest):
    if (digest.status, digest.output) == ("unknown", ""):
        return EMPTY
    return failure_of(digest).headline if digest.error else ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sdk", "lacks"),
    [("chat", ""), ("responses", ""), ("anthropic", "filter"), ("gemini", "refuse")],
)
async def test_a_bad_last_reply_fails_the_run_in_each_format(recording, sdk, lacks):
    endings = {word: ending for word, ending in ENDINGS.items() if word != lacks}
    asked = {f"Q {word} {how}?": one for word, one in endings.items() for how in ("", "stream")}
    if sdk == "responses":  # here the scripted model streams a refusal as text
        del asked["Q refuse stream?"]
    await recording.run(*command(sdk), *asked)
    assert outcomes(recording) == list(asked.values())


@pytest.mark.parametrize(
    "reports", ["", "calldebug.emit('model_call', model='gpt-4o', output='x')"]
)
async def test_a_run_block_is_judged_by_the_reply_that_was_recorded_in_it(recording, reports):
    await recording.python(f"""
import calldebug
for question in ("Q cut?", "Q tea?"):
    with calldebug.run("Shop") as run:
        run.output = request([user(question)], tools=[])["choices"][0]["message"]["content"]
        {reports}
""")
    assert outcomes(recording) == [CUT, ""]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words", "ending"),
    [
        ("agents", "tea", ""),
        ("agents", "cut", CUT),
        ("agents", "cut stream", CUT),
        ("agents", "filter", FILTERED),
        ("agents", "empty", EMPTY),
        ("langgraph", "tea", ""),
        ("langgraph", "cut stream", CUT),
        ("langgraph", "cut responses", CUT),
        ("langgraph", "refuse", REFUSED),
        ("langgraph", "refuse responses", REFUSED),
        ("langgraph", "filter", FILTERED),
        ("langgraph", "empty", EMPTY),
    ],
)
async def test_a_bad_last_reply_fails_an_adapters_run(recording, name, words, ending):
    ended = await recording.run(*framework(name, f"Q {words}?"))
    assert (outcomes(recording), ended.stdout, ended.stderr) == ([ending], "", "")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["agents", "langgraph"])
async def test_a_run_that_is_resumed_in_another_process_is_one_run(recording, name):
    await recording.run(*framework(name, "Q approve?"))
    [paused] = recording.runs()
    assert (paused.totals.status, paused.totals.tokens, paused.of("digest")) == ("paused", 120, [])
    ended = await recording.run(*framework(name, "resume"))
    assert (ended.stdout, ended.stderr) == ("", "")
    [run] = recording.runs()
    assert (run.totals.number, run.totals.status) == (paused.totals.number, "ok")
    assert (run.question, run.digest.output) == ("Q approve?", "Done: Q approve?")
    assert (run.totals.tokens, run.totals.running, run.totals.failed) == (240, 0, 0)
