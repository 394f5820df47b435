import gc
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

# Set before any SDK is imported, and inherited by every process that a test starts.
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    FASTMCP_CHECK_FOR_UPDATES="off",
)

# For what outlives a test: a shared fixture's bot, or a sender's thread that is still spooling.
_STATE = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ.update(XDG_STATE_HOME=_STATE.name, XDG_CONFIG_HOME=_STATE.name)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def isolated_settings(monkeypatch, tmp_path):
    """No test sees the developer's own token, chats, .env, database, running bot or spool."""
    for name in list(os.environ):
        if name.startswith(("CALL_", "TELEGRAM_")) or name == "ALLOWED_USERS":
            monkeypatch.delenv(name)
    for kind in ("data", "config", "state"):
        monkeypatch.setenv(f"XDG_{kind.upper()}_HOME", str(tmp_path / kind))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):  # where `doctor` looks for hooks
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.chdir(tmp_path)


def pytest_collection_finish():
    """The SDKs' classes live to the end, and each full collection would walk them all."""
    gc.freeze()
