"""Ask whether a bot is listening where the settings say."""

import httpx

from bot.settings import Settings


def ask_webhook(settings: Settings, path: str) -> httpx.Response | None:
    token = settings.webhook_token
    headers = {"Authorization": f"Bearer {token}"} if token and path != "/healthz" else {}
    try:
        # A proxy from the environment can't reach this machine's loopback.
        return httpx.get(settings.local_url + path, headers=headers, timeout=5, trust_env=False)
    except httpx.HTTPError:
        return None


def running_bot_health(settings: Settings) -> bool | None:
    """Whether a running calldebug-bot can store events; None if none answers."""
    response = ask_webhook(settings, "/healthz")
    try:
        is_ours = response is not None and response.json()["service"] == "calldebug"
    except (ValueError, KeyError, TypeError):
        return None
    return response.is_success if response is not None and is_ours else None
