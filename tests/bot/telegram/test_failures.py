"""Each answer goes through aiogram's own reading of it, and then through ours."""

import json

import pytest
from aiogram import Bot
from aiogram.methods import SendMessage

from bot.telegram import Kind, classify
from tests.support.telegram import TOKEN

BOT = Bot(TOKEN)


def failure_of(status, body):
    with pytest.raises(Exception, match=r".") as raised:
        BOT.session.check_response(BOT, SendMessage(chat_id=1, text="a"), status, body)
    return classify(raised.value)


def refusal(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description}
    return failure_of(status, json.dumps(body | {"parameters": parameters or None}))


@pytest.mark.parametrize(
    ("status", "description", "kind"),
    [
        (400, "Bad Request: message is not modified: the same content", Kind.DONE),
        (400, "Bad Request: query is too old and response timeout expired", Kind.DONE),
        (400, "Bad Request: message thread not found", Kind.NO_TOPIC),
        (400, "Bad Request: TOPIC_CLOSED", Kind.NO_TOPIC),
        (400, "Bad Request: message to edit not found", Kind.NO_MESSAGE),
        (400, "Bad Request: message can't be edited", Kind.NO_MESSAGE),
        (400, "Bad Request: BUTTON_URL_INVALID", Kind.BAD_BUTTONS),
        (400, "Bad Request: reply markup is too long", Kind.BAD_BUTTONS),
        (400, "Bad Request: can't parse entities", Kind.REFUSED),
        (400, "Bad Request: not enough rights to send documents to the chat", Kind.REFUSED),
        (400, "Bad Request: a reason that nobody has seen yet", Kind.REFUSED),
        (413, "Request Entity Too Large", Kind.REFUSED),
        (400, "Bad Request: chat not found", Kind.PAUSE),
        (400, "Bad Request: not enough rights to send text messages to the chat", Kind.PAUSE),
        (400, "Bad Request: need administrator rights in the channel chat", Kind.PAUSE),
        (400, "Bad Request: have no write access to the chat", Kind.PAUSE),
        (400, "Bad Request: CHAT_WRITE_FORBIDDEN", Kind.PAUSE),
        (403, "Forbidden: bot was blocked by the user", Kind.PAUSE),
        (403, "Forbidden: user is deactivated", Kind.PAUSE),
        (403, "Forbidden: bot was kicked from the supergroup chat", Kind.PAUSE),
        (403, "Forbidden: bot is not a member of the channel chat", Kind.PAUSE),
        (403, "Forbidden: the group chat was deleted", Kind.PAUSE),
        (403, "Forbidden: bot can't initiate conversation with a user", Kind.PAUSE),
        (403, "Forbidden: bots can't send messages to bots", Kind.PAUSE),
        (403, "Forbidden: USER_IS_BOT", Kind.PAUSE),
        (403, "Forbidden: a reason that nobody has seen yet", Kind.OUTAGE),
        (404, "Not Found", Kind.OUTAGE),
        (500, "Internal Server Error: restart", Kind.OUTAGE),
        (502, "Bad Gateway", Kind.OUTAGE),
        (401, "Unauthorized", Kind.BAD_TOKEN),
        (409, "Conflict: terminated by other getUpdates request", Kind.CONFLICT),
    ],
)
def test_a_refusal_is_sorted_by_what_to_do(status, description, kind):
    assert refusal(status, description).kind == kind


@pytest.mark.parametrize(
    ("words", "parameters", "seconds"),
    [(": retry after 5", {"retry_after": 7}, 7), (": retry after 5", {}, 5), ("", {}, 30)],
)
def test_a_flood_wait_has_its_length(words, parameters, seconds):
    failure = refusal(429, f"Too Many Requests{words}", **parameters)
    assert (failure.kind, failure.retry_after) == (Kind.WAIT, seconds)


def test_an_upgraded_group_gives_its_new_id():
    failure = refusal(400, "Bad Request: group chat was upgraded", migrate_to_chat_id=-100955)
    assert (failure.kind, failure.moved_to) == (Kind.MOVED, "-100955")


@pytest.mark.parametrize(
    ("status", "body", "kind", "message_id"),
    [
        (200, '{"ok": true, "result": {"message_id": 9}}', Kind.DONE, 9),
        (200, "<h1>Sign in to this network</h1>", Kind.OUTAGE, None),
        (502, f"No route to /bot{TOKEN}/", Kind.OUTAGE, None),
    ],
)
def test_an_answer_that_aiogram_cannot_read(status, body, kind, message_id):
    failure = failure_of(status, body)
    assert (failure.kind, failure.message_id) == (kind, message_id)
    assert TOKEN not in failure.detail


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (TimeoutError(), Kind.OUTAGE),
        (OSError(f"can't connect to /bot{TOKEN}/"), Kind.OUTAGE),
        (UnicodeEncodeError("utf-8", "\ud83d", 0, 1, "surrogates not allowed"), Kind.REFUSED),
    ],
)
def test_an_error_before_any_answer(error, kind):
    failure = classify(error)
    assert (failure.kind, TOKEN in failure.detail) == (kind, False)
