import json
from pathlib import Path

import pytest

from tests.release.databases import FILES, restore
from tests.support.postgres import postgres_database


@pytest.fixture(params=["sqlite", "postgresql"])
def old(request):
    """The facts that `record.py` noted, and the URL of a copy of its database."""
    facts = json.loads((FILES / "facts.json").read_text())[request.param]
    if request.param == "sqlite":
        yield facts | {"url": restore(f"sqlite:///{Path('old.db').absolute()}")}
        return
    with postgres_database() as url:
        yield facts | {"url": restore(url)}
