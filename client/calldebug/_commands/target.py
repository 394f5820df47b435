"""The bot that a command talks to."""

import os
from urllib.parse import urlencode, urlsplit

from calldebug._input import decode_text
from calldebug._sending.own_bot import DEFAULT_URL as DEFAULT_URL
from calldebug._sending.own_bot import OWN_BOT, locate


class CommandError(Exception):
    """A command can't go on. The text names the cause and what to do."""


class Target:
    """The bot's address, its token and the project: from the flags, else the environment.

    `address` and `given_token` are as stated. `url` and `token` are what to use at this moment,
    which with no address are those of the user's running bot.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        project: str | None = None,
        token_file: str | None = None,
    ) -> None:
        url = _setting(url, "CALL_URL")
        self.address = _base_url(url) if url else OWN_BOT
        self.project = _setting(project, "CALL_PROJECT")
        token = _setting(token or (token_file and _read(token_file)), "CALL_WEBHOOK_TOKEN") or ""
        if not (token.isascii() and token.isprintable()):
            raise CommandError("the token can't go in a header: use printable ASCII only")
        self.given_token = token
        self.url, self.token = locate(self.address, token)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def path(self, path: str, **query: str) -> str:
        if self.project:
            query["project"] = self.project
        if release := _setting(None, "CALL_RELEASE"):
            query["release"] = release
        return path + (f"?{urlencode(query)}" if query else "")


def printable(text: object) -> str:
    """Text from a file or a server, made safe for a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def _setting(flag: str | None, variable: str) -> str | None:
    return (flag or "").strip() or os.environ.get(variable, "").strip() or None


def _read(token_file: str) -> str:
    try:
        with open(token_file, "rb") as file:  # noqa: PTH123  (a slow import)
            return decode_text(file.read())
    except (OSError, ValueError) as error:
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
