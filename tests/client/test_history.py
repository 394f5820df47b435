"""Model calls by hand: each message is sent once, and the bot can still tell every whole input."""

import copy
import dataclasses
import threading

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import calldebug
from calldebug._event import ABSENT, MAX_BODY_BYTES
from calldebug._history import History
from tests.support.recorder import Recorder
from tests.support.reporting import outline, whole_inputs


def said(text, role="user"):
    return {"role": role, "content": text}


def ask(messages, **fields):
    calldebug.emit("model_call", model="m", input=messages, **fields)


def sent(bot):
    return [event.input for event in bot.flushed() if event.kind == "model_call"]


def test_a_turn_sends_only_its_new_messages(bot):
    messages = [said("Be brief.", "system"), said("a")]
    with calldebug.run("R"):
        ask(messages, output=said("b", "assistant"), usage={"input_tokens": 3}, tools=["find"])
        messages += [said("b", "assistant"), said("c")]
        with calldebug.call("step"):
            ask(messages)
    first, second = (event for event in bot.flushed() if event.kind == "model_call")
    assert (first.model, first.extra, first.output) == ("m", {"tools": ["find"]}, messages[2])
    assert (first.input, first.continues, first.usage) == (messages[:2], None, {"input_tokens": 3})
    assert second.input == messages[2:]
    assert second.continues == {"call_id": first.call_id, "messages": 2}


CHANGES = {
    "edited in place": lambda messages: messages[1].update(content="other"),
    "edited deep inside": lambda messages: messages[2]["content"][0].update(text="other"),
    "trimmed in the middle": lambda messages: messages.pop(1),
    "trimmed at the start": lambda messages: messages.pop(0),
    "taken back": lambda messages: messages.pop(),
    "emptied": lambda messages: messages.clear(),
    "reordered": lambda messages: messages.reverse(),
    "unchanged": lambda messages: None,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_history_is_reported_as_it_was_given(bot, change):
    messages = [said("rules", "system"), said("a"), said([{"text": "b"}]), said("c")]
    given = []
    with calldebug.run("R"):
        for step in (CHANGES["unchanged"], CHANGES[change], lambda m: m.append(said("d"))):
            step(messages)
            given.append(copy.deepcopy(messages))
            ask(messages)
    assert whole_inputs(bot.flushed()) == given
    assert sent(bot)[-1] == [said("d")]


class Reply(pydantic.BaseModel, extra="allow"):
    content: list[str]


@dataclasses.dataclass
class Note:
    content: list[str]


@pytest.mark.parametrize("kind", [Reply, Note])
def test_an_object_in_the_history_is_sent_again_only_when_it_changes(bot, kind):
    reply = kind(content=["a"])
    with calldebug.run("R"):
        ask([reply])
        ask([reply, said("b")])
        reply.content.append("z")
        ask([reply, said("b")])
    assert sent(bot) == [[{"content": ["a"]}], [said("b")], [{"content": ["a", "z"]}, said("b")]]


def test_interleaved_subagents_each_continue_their_own_conversation(bot):
    conversations = {name: [said("rules", "system"), said(name)] for name in "ABC"}
    given = []
    with calldebug.run("R"):
        for turn in range(4):
            for name, messages in conversations.items():
                messages.append(said(f"{name}{turn}"))
                given.append(list(messages))
                ask(messages, agent=name)
    assert whole_inputs(bot.flushed()) == given
    assert [len(new) for new in sent(bot)] == [3, 2, 2] + [1] * 9


def test_threads_of_one_run_never_continue_a_call_that_comes_later(bot):
    def converse(name):
        for turn in range(1, 30):
            ask([said("rules"), *(said(f"{name}{n}") for n in range(turn))], run_id="threads")

    threads = [threading.Thread(target=converse, args=(name,)) for name in "ABC"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    inputs = whole_inputs(bot.flushed())
    assert sorted(map(len, inputs)) == sorted([*range(2, 31)] * 3)
    assert all(len({message["content"][0] for message in one[1:]}) == 1 for one in inputs)


def test_nothing_is_continued_across_runs_or_projects_or_without_a_run(bot):
    for _ in range(2):
        ask([said("a")])
        with calldebug.run("R"):
            ask([said("a")])
            ask([said("a")], project="other")
    assert sent(bot) == [[said("a")]] * 6


def test_a_run_that_is_only_an_id_is_continued_too(bot):
    ask([said("a")], run_id="by-id")
    ask([said("a"), said("b")], run_id="by-id")
    assert sent(bot) == [[said("a")], [said("b")]]


def test_an_id_that_is_used_twice_is_never_continued(bot):
    with calldebug.run("R"):
        ask([said("a")], call_id="turn")
        ask([said("a"), said("b")], call_id="turn")
        ask([said("a"), said("b"), said("c")])
    assert [len(new) for new in sent(bot)] == [1, 2, 3]


def test_the_whole_history_follows_a_dropped_event(bot):
    with calldebug.run("R"):
        ask([said("a")], status="no such status")
        assert not calldebug.flush(20)
        ask([said("a"), said("b")])
    assert sent(bot) == [[said("a"), said("b")]]


def test_another_bot_gets_the_whole_history(bot):
    with calldebug.run("R"):
        ask([said("a")])
        bot.flushed()
        with Recorder() as other, other.connected():
            ask([said("a"), said("b")])
            assert sent(other) == [[said("a"), said("b")]]


def test_a_trimmed_history_is_not_continued(bot):
    messages = [said("x" * MAX_BODY_BYTES), *map(said, "abcdefghijklmnop")]
    with calldebug.run("R"):
        ask(messages)
        messages[0] = said("x" * MAX_BODY_BYTES)
        ask(messages)
    assert [event.continues for event in bot.flushed()] == [None] * 4


def test_a_history_that_holds_itself_is_still_reported(bot, capsys):
    message = said("a")
    message["self"] = message
    with calldebug.run("R"):
        ask([message])
        ask([message])
    assert sent(bot) == [[{**said("a"), "self": "<cycle>"}]] * 2
    assert capsys.readouterr().err == ""


def test_the_programs_own_continues_is_left_alone(bot):
    with calldebug.run("R"):
        ask([said("a")], call_id="one")
        ask([said("a")], continues={"call_id": "one"})
    assert (bot.flushed()[2].input, bot.events[2].continues) == ([said("a")], {"call_id": "one"})


def test_a_model_call_as_a_block_is_one_event_and_fails_if_it_raises(bot):
    messages = [said("a")]
    with pytest.raises(TimeoutError), calldebug.run("R"):
        with calldebug.call("chat", kind="model_call", input=messages) as call:
            call.output = said("b", "assistant")
            messages.append(call.output)
        with calldebug.call("chat", kind="model_call", input=messages):
            raise TimeoutError
    assert [event.status for event in bot.flushed()] == ["running", "ok", "error", "error"]
    assert whole_inputs(bot.events) == [messages[:1], messages]


def test_content_can_be_kept_out(bot, monkeypatch):
    monkeypatch.setenv("CALL_MODEL_CONTENT", "0")
    calldebug.configure(url=bot.url)
    with calldebug.run("R"):
        ask([said("private")], output=said("private"), usage={"input_tokens": 3})
        ask("private")
        with calldebug.call("find", input="kept"):
            pass
    events = bot.flushed()
    assert (events[1].input, events[1].output, events[1].usage) == (
        None,
        ABSENT,
        {"input_tokens": 3},
    )
    assert not any(b"private" in request.body for request in bot.requests)
    assert (outline(events)[1], events[3].input) == ("tool_call find running by R", "kept")


@settings(max_examples=50)
@given(st.lists(st.lists(st.sampled_from("ab"), max_size=5), max_size=12))
def test_any_series_of_inputs_can_be_put_together_again(inputs):
    history, known = History(), {"": []}
    for number, messages in enumerate(inputs):
        earlier, shared = history.shared_start(messages, delivery=0)
        assert known[earlier][: len(shared)] + messages[len(shared) :] == messages
        history.remember(str(number), shared, messages[len(shared) :])
        known[str(number)] = messages
