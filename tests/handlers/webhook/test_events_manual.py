import asyncio
import json
import re
import shutil

import pytest
from jsonschema import Draft202012Validator

from calldebug._event import KINDS, Event
from tests.handlers.webhook.rig import running_webhook
from tests.support.event_schema import FILE, event_schema

PAGE = (FILE.parent / "reference/events.md").read_text("utf-8")
EXAMPLES = re.findall(r"(?s)```sh\n(.*?)\n# ([^\n]*)\n```", PAGE)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
async def test_each_example_prints_what_the_page_says_and_stores_what_the_schema_allows():
    assert len(EXAMPLES) == PAGE.count("```sh")
    async with running_webhook() as webhook:
        for command, printed in EXAMPLES:
            shell = await asyncio.create_subprocess_shell(
                command.replace("localhost:8787", f"127.0.0.1:{webhook.port}").replace(
                    "curl", "curl --silent --noproxy '*'"
                ),
                stdout=asyncio.subprocess.PIPE,
            )
            assert (await shell.communicate())[0].decode() == printed
        schema = Draft202012Validator(json.loads(FILE.read_text()))
        assert [schema.is_valid(event) for event in webhook.stored()] == [True] * 4


def test_the_schema_is_current():
    assert FILE.read_text() == event_schema(), "run python -m tests.support.event_schema"


@pytest.mark.parametrize("event", [{}, {"kind": "call"}, {"kind": "note", "duration_ms": []}])
def test_the_schema_refuses_what_the_webhook_refuses(event):
    assert not Draft202012Validator(json.loads(FILE.read_text())).is_valid(event)


def test_the_page_names_every_kind_and_field():
    assert set(re.findall(r"`(\w+)`", PAGE)) >= {*KINDS, *Event.__dataclass_fields__}
