"""Ask whether a bot is listening where the settings say."""

from bot.settings import Settings
from calldebug._sending.transport import HttpResult, Transport


def ask_webhook(settings: Settings, path: str) -> HttpResult:
    # /healthz needs no token, and whatever answers there may not be our bot.
    token = "" if path == "/healthz" else settings.webhook_token or ""
    return Transport(settings.local_url, token, use_proxy=False).get(path, timeout=5)


def running_bot_health(settings: Settings) -> bool | None:
    """Whether a running calldebug-bot can store events; None if none answers."""
    reply = ask_webhook(settings, "/healthz")
    return reply.status == 200 if reply.json().get("service") == "calldebug" else None
