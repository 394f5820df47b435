import asyncio
import gzip
import io
import json
import threading

import pytest

from calldebug._event import MAX_BODY_BYTES
from calldebug._masking.masker import Masker
from handlers.webhook import bodies, routes
from tests.handlers.webhook.rig import running_webhook

NOTE = b'{"kind":"note"}'


def padded(size):
    return NOTE.rjust(size)


async def status_of(reader):
    return int((await asyncio.wait_for(reader.readline(), 20)).split()[1])


async def first_refusal(rig, body):
    """The server takes a moment to read what another connection has sent."""
    async with asyncio.timeout(20):
        while (answer := await rig.post(body)).status == 202:
            pass
    return answer


@pytest.mark.parametrize(
    "pack", [bytes, lambda body: gzip.compress(body, 1)], ids=["plain", "gzip"]
)
async def test_a_body_may_have_16_mib_and_no_more(pack):
    async with running_webhook() as rig:
        assert (await rig.post(io.BytesIO(pack(padded(MAX_BODY_BYTES))))).status == 202
        over = pack(padded(MAX_BODY_BYTES + 1))
        reader, writer = await rig.begin_post(len(over), over)
        assert await status_of(reader) == 413
        writer.close()
        await writer.wait_closed()
        assert (await rig.post(NOTE)).status == 202


async def test_a_gzip_bomb_is_cut_off():
    bomb = gzip.compress(b" " * 2**20) * 900
    async with running_webhook() as rig:
        assert (await rig.post(bomb, headers={"Content-Encoding": "gzip"})).status == 413
        assert (await rig.post(NOTE)).status == 202


async def test_a_chunked_body_is_held_to_the_same_limit():
    async def chunks(count):
        for _ in range(count):
            yield padded(2**20)

    async with running_webhook() as rig:
        assert (await rig.post(chunks(2))).json["accepted"] == 2
        assert (await rig.post(chunks(17))).status == 413


async def test_a_payload_may_nest_200_deep_and_no_more():
    def nested(core):
        return '{"kind":"note","input":' + '[{"a":' * 100 + core + "}]" * 100 + "}"

    async with running_webhook() as rig:
        assert (await rig.post(nested('"password=hunter2"'))).status == 202
        assert (await rig.post(rig.stored()[0])).status == 202
        assert (await rig.post(nested("[]"))).status == 413
        assert (await rig.post(nested("[]") + nested("1"))).json["accepted"] == 1


async def test_a_client_that_stalls_is_cut_off_and_one_that_pauses_is_not(monkeypatch):
    async with running_webhook() as rig:
        reader, writer = await rig.begin_post(len(NOTE), NOTE[:5])
        await rig.post(NOTE)
        writer.write(NOTE[5:])
        assert await status_of(reader) == 202
        writer.close()
        monkeypatch.setattr(bodies, "TIMEOUT_SECONDS", 0.05)
        reader, writer = await rig.begin_post(len(NOTE), NOTE[:5])
        assert await status_of(reader) == 408
        writer.close()


async def test_a_connection_that_never_finishes_its_head_is_closed(monkeypatch):
    monkeypatch.setattr(routes, "IDLE_SECONDS", 0.05)
    async with running_webhook() as rig:
        reader, writer = await asyncio.open_connection("127.0.0.1", rig.port)
        writer.write(b"POST /v1/events HTTP/1.1\r\nHost: local")
        assert await asyncio.wait_for(reader.read(), 20) == b""
        writer.close()


async def test_too_many_requests_get_503_until_one_hangs_up(monkeypatch, caplog):
    monkeypatch.setattr(bodies, "MAX_REQUESTS", 1)
    async with running_webhook() as rig:
        _, writer = await rig.begin_post(100, b"{")
        answer = await first_refusal(rig, NOTE)
        assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
        writer.close()
        async with asyncio.timeout(20):
            while (await rig.post(NOTE)).status != 202:
                pass
    assert not [record for record in caplog.records if record.exc_info]


async def test_large_bodies_take_turns_and_small_ones_do_not_wait(monkeypatch):
    monkeypatch.setattr(bodies, "MAX_LARGE_BODIES", 1)
    body = padded(bodies.SMALL_BYTES * 3 // 2)
    async with running_webhook() as rig:
        reader, writer = await rig.begin_post(len(body), body[:-1])
        for _ in range(5):  # the server takes a moment to read what the first has sent
            await rig.post(NOTE)
        monkeypatch.setattr(bodies, "TIMEOUT_SECONDS", 0.5)
        assert (await first_refusal(rig, body)).json["error"] == "overloaded"
        assert (await rig.post(NOTE)).status == 202
        monkeypatch.setattr(bodies, "TIMEOUT_SECONDS", 20)
        waiting = asyncio.create_task(rig.post(body))
        writer.write(body[-1:])
        assert (await status_of(reader), (await waiting).status) == (202, 202)
        writer.close()


async def test_other_requests_go_on_while_a_large_body_is_masked():
    begun, may_finish = threading.Event(), threading.Event()

    class SlowMasker(Masker):
        def may_hold_secret(self, json_text):
            if len(json_text) > 1000:
                begun.set()
                may_finish.wait(20)
            return False

    async with running_webhook(masker=SlowMasker()) as rig:
        large = asyncio.create_task(rig.post(json.dumps({"kind": "run", "input": "x" * 500_000})))
        await asyncio.to_thread(begun.wait, 20)
        await rig.post(NOTE)
        may_finish.set()
        await large
        assert [event["kind"] for event in rig.stored()] == ["note", "run"]
