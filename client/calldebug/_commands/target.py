"""The bot that a command talks to."""

import os
from pathlib import Path
from urllib.parse import urlencode, urlsplit

DEFAULT_URL = "http://127.0.0.1:8787"


class CommandError(Exception):
    """A command can't go on. The text names the cause and the cure."""


class Target:
    """The bot's address, its token and the project: from the flags, else the environment."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        project: str | None = None,
        token_file: str | None = None,
    ) -> None:
        self.url = _base_url(_setting(url, "CALL_URL") or DEFAULT_URL)
        self.project = _setting(project, "CALL_PROJECT")
        self.token = _setting(token or (token_file and _read(token_file)), "CALL_WEBHOOK_TOKEN")
        if self.token and not (self.token.isascii() and self.token.isprintable()):
            raise CommandError("the token can't go in a header: use printable ASCII only")

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def route(self, path: str, **query: str) -> str:
        if self.project:
            query["project"] = self.project
        return self.url + path + (f"?{urlencode(query)}" if query else "")


def printable(text: object) -> str:
    """Text from a file or a server, made safe for a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def _setting(flag: str | None, variable: str) -> str | None:
    return (flag or "").strip() or os.environ.get(variable, "").strip() or None


def _read(token_file: str) -> str:
    try:
        return Path(token_file).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise CommandError(f"can't read the token file: {error}") from error


def _base_url(text: str) -> str:
    url = text if "://" in text else f"http://{text}"
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The address is not quoted, as it may hold a password.
    if not usable or " " in url or not url.isprintable():
        raise CommandError(f"the bot's address is not a URL: use one such as {DEFAULT_URL}")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise CommandError("the bot's address takes no password or query: use --token, --project")
    return url.rstrip("/").removesuffix("/v1/events")
