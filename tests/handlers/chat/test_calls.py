import base64
import io
import json
import time

import yaml
from PIL import Image

from store.write.retention import Retention, prune
from tests.support.chatting import OWNER, call, chatting, labels

ROWS = [{"id": number, "name": f"row {number}"} for number in range(500)]


def picture(width, height):
    file = io.BytesIO()
    Image.new("RGB", (width, height)).save(file, "PNG")
    return file.getvalue()


def with_image(data):
    block = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(data).decode()}
    return call(output={"content": [block]})


async def test_get_shows_both_halves_of_a_call_with_caller_duration_and_error(chat):
    both = {"kind": "mcp_call", "call_id": "c"}
    await chat.store(
        both | {"server": "fs", "name": "read", "agent": "Triage", "input": {"p": "день"}},
        both | {"error": "no <such> file", "duration_ms": 1200},
    )
    for text in ("/get 1", "/get #1", "/get /1", "1", "/1"):
        reply = await chat.ask(text)
        for part in ("fs:read", "from Triage", "1.2s", "p: день", "no <such> file"):
            assert part in reply.text
    assert labels(reply) == []
    assert "Give the number" in (await chat.ask("/get it")).text


async def test_the_full_button_sends_the_exact_value_after_a_restart(telegram):
    async with chatting(telegram, TELEGRAM_DEBUG_CHAT_ID=OWNER) as chat:
        block = await chat.delivered(OWNER, call(output=ROWS))
    async with chatting(telegram, TELEGRAM_DEBUG_CHAT_ID=OWNER) as chat:
        file = await chat.open(block, "Full")
        assert "Full" in labels(await chat.ask("/get 1"))
        await chat.bot.database.write(prune, Retention(days=1), time.time() + 2 * 86400)
        assert "has expired" in await chat.toast(block, "Full")
    assert file.file_name == "call-1.yaml.txt"
    assert yaml.safe_load(file.file)["output"] == ROWS


async def test_an_image_is_a_photo_unless_telegram_would_refuse_it(chat):
    images = [picture(40, 30), picture(2100, 10), b"not a picture"]
    await chat.store(*map(with_image, images))
    sent = [await chat.open(await chat.ask(f"/get {number}"), "Image") for number in (1, 2, 3)]
    assert [message.file for message in sent] == images
    assert [message.is_photo for message in sent] == [True, False, False]


async def test_good_links_are_buttons_and_a_bad_one_is_dropped(chat):
    links = [{"label": "Trace", "url": "https://example.com/1"}, {"url": "javascript:alert(1)"}]
    await chat.store(call(links=links))
    assert (await chat.ask("/get 1")).buttons == [{"text": "Trace", "url": "https://example.com/1"}]


async def test_a_path_picks_a_part_and_a_wrong_one_names_the_keys(chat):
    await chat.store(call(output={"items": ROWS, "odd key": json.dumps({"a": "@all /stop"})}))
    assert (await chat.ask("/get 1 .output.items[3].name")).text.endswith("\nrow 3")
    assert "<pre>@all /stop</pre>" in (await chat.ask("/get 1 .output.“odd key”.a")).html
    assert 'Keys there: items, "odd key"' in (await chat.ask("/get 1 .output.itmes")).text
    regex = "/get 1 $.output.items[?match(@.name, 'row.*')]"
    assert "command line" in (await chat.ask(regex)).text


async def test_a_part_that_is_cut_is_followed_by_its_whole(chat):
    await chat.store(call(output=ROWS))
    block, file = await chat.ask("/get 1 .output", replies=2)
    assert "cut to fit" in block.text
    assert yaml.safe_load(file.file) == ROWS


async def test_a_named_format_is_a_block_if_it_fits_and_else_a_file(chat):
    await chat.store(call(output={"items": ROWS, "next": None}))
    small = await chat.ask("/get 1 .output.items[0] as JSON")
    assert "language-json" in small.html
    assert json.loads(small.text.partition("\n")[2]) == ROWS[0]
    large = await chat.ask("/get 1 as json")
    assert (large.file_name, json.loads(large.file)["output"]["items"]) == ("call-1.json", ROWS)
    assert (await chat.ask("/get 1 as yaml")).file_name == "call-1.yaml"
    assert "can't hold null" in (await chat.ask("/get 1 .output as toml")).text
    assert "no format" in (await chat.ask("/get 1 as xml")).text


async def test_a_table_stays_a_monospace_block_by_giving_up_rows(chat):
    await chat.store(call(output=[row | {"note": "x" * 90} for row in ROWS]))
    table = await chat.ask("/get 1 .output as table")
    assert "<pre>| id" in table.html
    assert "The first 25 of 500 rows." in table.text


async def test_an_alert_can_be_opened_by_its_number(chat, telegram):
    await chat.ask("/subscribe")
    await chat.ask("/level errors")
    await chat.delivered(OWNER, *[call(run_id="r", input=5)] * 10)
    assert "10 times in a row" in (await chat.ask("/get 12")).text


async def test_a_call_whose_start_was_pruned_says_so(chat):
    await chat.store({"kind": "tool_call", "call_id": "c", "input": "x" * 2_000_000})
    await chat.store(call(call_id="c"))
    assert "expired" not in (await chat.ask("/get 1")).text
    await chat.bot.database.write(prune, Retention(megabytes=1), time.time())
    assert "The start of this call has expired" in (await chat.ask("/get 1")).text
