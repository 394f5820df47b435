"""The checks of `doctor` that concern this machine."""

import errno
import importlib.metadata
import os
import socket
import time
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection, make_url

from bot.cli.setup.findings import Finding, StoreFacts
from bot.discovery import ask_webhook, running_bot_health
from bot.settings import (
    FOLDER_FILE,
    Settings,
    SettingsError,
    load_settings,
    unused_token_note,
    user_file,
)
from calldebug._commands.hooks.install import outdated_installs
from calldebug._commands.target import CommandError, Target
from calldebug._masking.masker import Masker
from calldebug._sending.own_bot import OWN_BOT, own_bots
from calldebug._sending.transport import Transport
from handlers.chat.wording import ago, wrong_tokens_text
from store.chats import destinations, members, states
from store.db import state
from store.db.database import Database
from store.db.errors import NoDatabase, StoreUnavailable
from store.read.reader import Reader

_AGENT_SDKS = {
    "openai", "openai-agents", "anthropic", "claude-agent-sdk", "google-genai", "litellm",
    "langchain-core", "pydantic-ai-slim", "smolagents", "strands-agents", "llama-index-core",
}  # fmt: skip


async def all_findings() -> AsyncIterator[Finding]:
    try:
        settings = load_settings()
    except SettingsError as error:
        yield _from_error("settings", error)
        return
    masker = Masker(settings.secrets)
    async for finding in _findings(settings):
        yield replace(finding, text=masker.mask_text(finding.text))


async def _findings(settings: Settings) -> AsyncIterator[Finding]:
    yield _settings(settings)
    if note := unused_token_note():
        yield replace(_from_error("settings", SettingsError(note)), is_warning=True)
    if sdks := _AGENT_SDKS & {
        one.name.lower() for one in importlib.metadata.distributions() if one.name
    }:
        text = f"the bot shares its Python environment with {', '.join(sorted(sdks))}"
        hint = (
            "install the bot separately, with pipx or `uv tool`. Its packages `bot` and `handlers` "
            "may clash with your agent's"
        )
        yield Finding("installation", text, hint, is_warning=True)
    health = running_bot_health(settings)
    yield _free_port(settings) if health is None else _running_bot(settings, health)
    yield _client_check(settings, is_running=health is not None)
    for path, command in outdated_installs():
        text = f"those in {path} are from an older calldebug, and miss some failures"
        hint = f"run `{command}` again, with the flags that you gave it"
        yield Finding("hooks", text, hint, is_warning=True)
    facts = StoreFacts()
    try:
        place = _writable_place(settings.database_url)
        # Read only, as an older bot may be running on it.
        with (
            suppress(NoDatabase),
            closing(Database.open(settings.database_url, read_only=True)) as database,
        ):
            facts = await database.read(_store_facts, settings)
    except (StoreUnavailable, OSError) as error:
        hint = "check CALL_DATABASE_URL, and that its server runs or its folder can be written to"
        yield Finding("database", str(error), hint)
    else:
        yield Finding("database", place)
        for trouble in facts.troubles:
            text = f"{ago(trouble.at, time.time())}: {trouble.text}"
            yield Finding("database", text, "see the bot's log, and docs/reference/storage.md")
        if facts.wrong_tokens:
            text = wrong_tokens_text(*facts.wrong_tokens, time.time())
            hint = "give the agent the bot's CALL_WEBHOOK_TOKEN: it then sends what it has spooled"
            yield Finding("agents", text, hint, is_warning=True)
        yield _events(facts)
    if settings.telegram_token is None:
        text = "none is set, so messages appear in the terminal"
        yield Finding("token", text, "run `calldebug-bot init`")
        return
    from bot.cli.setup.telegram_checks import telegram_findings

    is_running = health is not None or facts.has_leader
    async for finding in telegram_findings(settings, settings.telegram_token, facts, is_running):
        yield finding


def _settings(settings: Settings) -> Finding:
    from bot.rendering import build_renderer
    from handlers.webhook.metrics import Metrics

    try:
        settings.require_safe_webhook()
        build_renderer(settings, Metrics())  # which loads CALL_FORMATTERS
    except SettingsError as error:
        return _from_error("settings", error)
    files = [str(file) for file in (FOLDER_FILE, user_file()) if file.is_file()]
    return Finding("settings", f"all are valid, in {' and '.join(files) or 'the environment'}")


def _from_error(subject: str, error: SettingsError) -> Finding:
    cause, _, hint = str(error).partition(": ")
    return Finding(subject, cause, hint or "correct it")


def _running_bot(settings: Settings, is_healthy: bool) -> Finding:
    running = f"the bot is running at {settings.local_url}"
    if not is_healthy:
        return Finding("port", f"{running}, but can't store events", "see its log for the cause")
    if ask_webhook(settings, "/metrics").status == 401:
        text = f"{running}, but with another CALL_WEBHOOK_TOKEN"
        return Finding("port", text, "restart it, so that it reads these settings")
    return Finding("port", running)


def _free_port(settings: Settings) -> Finding:
    place = f"{settings.host}:{settings.port}"
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return Finding("port", f"another program has {place}", "stop it, or change CALL_PORT")
        text = f"can't listen on {place} ({error.strerror})"
        return Finding("port", text, "change CALL_HOST or CALL_PORT")
    return Finding("port", f"{place} is free, and no bot is running there")


def _writable_place(url: str) -> str:
    if not url.startswith("sqlite"):
        return "PostgreSQL answers"
    file = Path(make_url(url).database or "").expanduser().absolute()
    folder = next(parent for parent in file.parents if parent.exists())
    needed = [folder, file] if file.exists() else [folder]
    if not folder.is_dir() or not all(os.access(path, os.W_OK) for path in needed):
        raise StoreUnavailable(f"{file} can't be written")
    return str(file)


def _events(facts: StoreFacts) -> Finding:
    if facts.last_event_at is not None:
        return Finding("events", f"the last came {ago(facts.last_event_at, time.time())}")
    hint = "start your agent with `calldebug-bot run -- COMMAND`"
    return Finding("events", "none is stored", hint)


def _store_facts(connection: Connection, settings: Settings) -> StoreFacts:
    now = time.time()
    return StoreFacts(
        last_event_at=Reader(connection, None).lists.last_heard(),
        moved={chat: states.current_id(connection, chat) for chat, _ in settings.chats},
        subscribed=[one.address for one in destinations.active(connection) if one.projects],
        troubles=Reader(connection, None).recent_errors(now),
        wrong_tokens=state.wrong_tokens(connection, now),
        has_owner=any(member.is_owner for member in members.everyone(connection)),
        has_leader=state.get(connection, state.LEASE, now) is not None,
        conflict=state.get(connection, state.POLLING_CONFLICT, now),
    )


def _client_check(settings: Settings, *, is_running: bool) -> Finding:
    """Check that an agent started from this shell would reach the bot, with the client's code."""
    try:
        target = Target()
    except CommandError as error:
        return Finding("agents", str(error), "correct CALL_URL or CALL_WEBHOOK_TOKEN")
    setting = "CALL_DEBUG=1" if target.address == OWN_BOT else "CALL_URL"
    hint = f"give them CALL_URL={settings.local_url} and the bot's CALL_WEBHOOK_TOKEN"
    if target.address == OWN_BOT:
        untrusted: list[str] = []
        is_found = next(own_bots(untrusted.append), None) is not None
        if untrusted and not is_found:
            problem, _, hint = untrusted[0].rpartition(". ")
            return Finding("agents", problem, hint)
        if not is_running and not is_found:
            return Finding(
                "agents", f"{setting} will reach the bot once `calldebug-bot serve` runs"
            )
        if target.url != settings.local_url:
            where = f"another bot, at {target.url}" if is_found else f"{target.url}, not to the bot"
            return Finding("agents", f"{setting} leads to {where}", hint)
    else:
        hint = f"unset CALL_URL, or {hint}"
    # An empty batch stores nothing, and unlike /healthz it tries the token.
    reply = Transport(target.url, target.token).post(target.path("/v1/events"), b"[]", timeout=5)
    if not (status := reply.status):
        text = f"{setting} leads to {target.url}, which does not answer ({reply.error})"
        return Finding("agents", text, reply.hint)
    if status != 202:
        return Finding(
            "agents", f"{setting} leads to {target.url}, which refuses events ({status})", hint
        )
    return Finding("agents", f"{setting} reaches the bot at {target.url}")
