import json
from pathlib import Path

import pytest

from tests.release.databases import FILES, restore
from tests.support.postgres import postgres_database


@pytest.fixture
def files():
    """The folder of the release under test. A test module overrides it for a later one."""
    return FILES


@pytest.fixture(params=["sqlite", "postgresql"])
def old(request, files):
    """The facts that the recording script noted, and the URL of a copy of its database."""
    facts = json.loads((files / "facts.json").read_text())[request.param]
    if request.param == "sqlite":
        yield facts | {"url": restore(f"sqlite:///{Path('old.db').absolute()}", files)}
        return
    with postgres_database() as url:
        yield facts | {"url": restore(url, files)}
