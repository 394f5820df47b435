"""The bot's settings, from the environment and `.env` files. A bad one is explained in one line."""

import io
import ipaddress
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, unquote, urlsplit

import platformdirs
from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import BeforeValidator, Field, ValidationError, field_validator
from pydantic.fields import FieldInfo
from pydantic_settings import (
    BaseSettings,
    DotEnvSettingsSource,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from bot import env_file
from calldebug._sending.own_bot import project_key

FOLDER_FILE = Path(".env")
# Other Telegram bots use TELEGRAM_TOKEN and ALLOWED_USERS too, but none of these.
_MARKS_OUR_FILE = {
    "TELEGRAM_DEBUG_CHAT_ID", "TELEGRAM_DEBUG_THREAD_ID",
    "CALL_HOST", "CALL_PORT", "CALL_DATABASE_URL",
}  # fmt: skip
_CHAT = re.compile(r"(-?[0-9]{1,18}|@[A-Za-z][A-Za-z0-9_]*)(?::([0-9]{1,9}))?")
_NAME = re.compile(r"(?im)^\s*(?:export\s+|set\s+|\$env:)?(\w+)")
_SWITCH = "1 or 0"
_CAP = "a whole number of characters from 200 to 4000"


class SettingsError(Exception):
    """A setting can't be used. The message names it and the fix, but never its value."""


def _setting(name: str, default: Any, hint: str, **limits: Any) -> Any:
    return Field(default, validation_alias=name, description=hint, **limits)


def _items(text: str) -> list[str]:
    """Split a list typed as `1,2`, `1; 2` or `["1", "2"]`."""
    return re.findall(r"""[^\s,;\[\]"']+""", text)


def user_file() -> Path:
    """Return the path of the settings file that applies in every folder."""
    return platformdirs.user_config_path("calldebug", appauthor=False) / "settings.env"


def folder_file_is_ours() -> bool:
    """Whether `.env` sets up this bot. If not, only its CALL_ settings are read."""
    text = env_file.read_text(FOLDER_FILE) if FOLDER_FILE.is_file() else ""
    return not _MARKS_OUR_FILE.isdisjoint(_NAME.findall(text.upper()))


def unused_token_note() -> str | None:
    if "TELEGRAM_TOKEN" not in env_file.read_values(FOLDER_FILE) or folder_file_is_ours():
        return None
    return (
        f"TELEGRAM_TOKEN in {FOLDER_FILE} is not used, as it may be another program's: "
        "if it is this bot's, add the line TELEGRAM_DEBUG_CHAT_ID= to that file"
    )


def _default_database_url() -> str:
    return f"sqlite:///{platformdirs.user_data_path('calldebug', appauthor=False) / 'calldebug.db'}"


def _check_url(url: str, *schemes: str, needs_port: bool = False) -> str:
    parts = urlsplit(url)
    if parts.scheme not in schemes or not parts.hostname or (not parts.port and needs_port):
        raise ValueError
    return url.rstrip("/")


_Lowered = BeforeValidator(str.lower)


class _Environment(EnvSettingsSource):
    def prepare_field_value(
        self, field_name: str, field: FieldInfo, value: Any, value_is_complex: bool
    ) -> str | None:
        text = (value or "").strip()
        # `docker run --env-file` and cmd's `set` leave the quotes in.
        if len(text) > 1 and text[0] + text[-1] in ('""', "''"):
            text = text[1:-1].strip()
        return text or None


class _File(_Environment, DotEnvSettingsSource):
    def _read_env_file(self, file_path: Path) -> Mapping[str, str | None]:
        """Read the file. Pydantic's reader fails on UTF-16, and skips lines that it can't parse."""
        try:
            text = env_file.read_text(file_path)
        except OSError as error:
            problem = f"{file_path} can't be read ({error.strerror}): fix its permissions"
            raise SettingsError(problem) from None
        except ValueError as error:
            raise SettingsError(f"in {file_path}, {error}") from None
        prefix = "CALL_" if file_path == FOLDER_FILE and not folder_file_is_ours() else ""
        parsed = []
        for line in parse_stream(io.StringIO(text)):
            if line.value is None:
                _refuse_if_ours(line.original.string, file_path, prefix)
            else:
                parsed.append(line.original.string)
        values = dotenv_values(stream=io.StringIO("\n".join(parsed)))
        return {
            name.lower(): value for name, value in values.items() if name.upper().startswith(prefix)
        }


def _sources(settings: type[BaseSettings]) -> dict[str, EnvSettingsSource]:
    """Return the sources of settings by name, highest priority first."""
    files = {str(path): _File(settings, path) for path in (FOLDER_FILE, user_file())}
    return {"the environment": _Environment(settings), **files}


class Settings(BaseSettings):
    """The bot's settings. Each field's description is the hint shown for a bad value."""

    model_config = SettingsConfigDict(
        frozen=True,
        dotenv_filtering="only_existing",
        validate_default=False,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    telegram_token: str | None = _setting(
        "TELEGRAM_TOKEN",
        None,
        "the token from @BotFather, which is digits, a colon and letters",
        pattern=r"^[0-9]+:[A-Za-z0-9_-]+$",
        repr=False,
    )
    listed_chats: tuple[tuple[str, int | None], ...] = _setting(
        "TELEGRAM_DEBUG_CHAT_ID", (), "chat ids such as -1001234567890, -1001234567890:7 or @name"
    )
    default_thread: int = _setting(
        "TELEGRAM_DEBUG_THREAD_ID", 0, "a thread's number, or 0 for none", ge=0, lt=2**31
    )
    owners: frozenset[Annotated[int, Field(gt=0)]] = _setting(
        "ALLOWED_USERS", frozenset(), "numeric user ids, not names, such as 1234567,7654321"
    )
    telegram_api_url: str = _setting(
        "TELEGRAM_API_URL",
        "https://api.telegram.org",
        "a base URL such as http://localhost:8081",
        repr=False,
    )
    telegram_proxy: str | None = _setting(
        "TELEGRAM_PROXY", None, "http://host:port or socks5://host:port", repr=False
    )
    telegram_polling: bool | None = _setting("TELEGRAM_POLLING", None, _SWITCH)
    debug: bool = _setting("CALL_DEBUG", False, _SWITCH)
    host: str = _setting("CALL_HOST", "127.0.0.1", "an address such as 127.0.0.1, with no port")
    port: int = _setting("CALL_PORT", 8787, "a port from 1 to 65535", ge=1, le=65535)
    webhook_token: str | None = _setting(
        "CALL_WEBHOOK_TOKEN",
        None,
        "ASCII letters, digits and punctuation with no spaces, because it is sent in a header",
        pattern=r"^[!-~]+$",
        repr=False,
    )
    database_url: str = Field(
        default_factory=_default_database_url,
        validation_alias="CALL_DATABASE_URL",
        description="sqlite:///path/to/file.db or postgresql://user:password@host/database",
        repr=False,
    )
    level: Annotated[Literal["calls", "runs", "errors"], _Lowered] = _setting(
        "CALL_LEVEL", "calls", "calls, runs or errors"
    )
    input_cap: int = _setting("CALL_INPUT_CAP", 1500, _CAP, ge=200, le=4000)
    output_cap: int = _setting("CALL_OUTPUT_CAP", 4000, _CAP, ge=200, le=4000)
    mask: bool = _setting("CALL_MASK", True, _SWITCH)
    mask_patterns: list[str] = _setting(
        "CALL_MASK_PATTERNS",
        [],
        'a JSON list of regular expressions that don\'t match empty text, such as ["acme_[0-9]+"]',
        repr=False,  # a pattern may be the secret itself
    )
    model_content: bool = _setting("CALL_MODEL_CONTENT", True, _SWITCH)
    retention_days: float = _setting("CALL_RETENTION_DAYS", 14.0, "a number of days above 0", gt=0)
    retention_mb: float = _setting("CALL_RETENTION_MB", 1024.0, "a number of MB above 0", gt=0)
    alert_stall_seconds: float = _setting(
        "CALL_ALERT_STALL_SECONDS", 600.0, "a number of seconds, or 0 for no alert", ge=0
    )
    alert_repeats: int = _setting("CALL_ALERT_REPEATS", 10, "a count, or 0 for no alert", ge=0)
    alert_cost_usd: float | None = _setting(
        "CALL_ALERT_COST_USD", None, "a number such as 2.50, or 0 for no alert", ge=0
    )
    alert_tokens: int = _setting("CALL_ALERT_TOKENS", 0, "a count, or 0 for no alert", ge=0)
    alert_progress: bool = _setting("CALL_ALERT_PROGRESS", True, _SWITCH)
    formatters: Path | None = _setting("CALL_FORMATTERS", None, "the path of a Python file")
    log_format: Annotated[Literal["text", "json"], _Lowered] = _setting(
        "CALL_LOG_FORMAT", "text", "text or json"
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings, *_sources(settings_cls).values())

    @field_validator("listed_chats", mode="before")
    @classmethod
    def _parse_chats(cls, text: str) -> list[tuple[str, str | None]]:
        chats = []
        for item in _items(re.sub(r"\s*:\s*", ":", text)):
            if (found := _CHAT.fullmatch(item)) is None:
                raise ValueError
            chats.append((found[1] if item[0] == "@" else str(int(found[1])), found[2]))
        return chats

    @field_validator("owners", mode="before")
    @classmethod
    def _parse_owners(cls, text: str) -> list[str]:
        return _items(text)

    @field_validator("mask_patterns", mode="before")
    @classmethod
    def _parse_patterns(cls, text: str) -> Any:
        # Quotes in .env halve backslashes, and JSON would then read `\b` as a backspace.
        return json.loads(re.sub(r'(\\[\\"/])|\\', lambda found: found[1] or r"\\", text))

    @field_validator("mask_patterns")
    @classmethod
    def _check_patterns(cls, patterns: list[str]) -> list[str]:
        try:
            if any(re.compile(pattern).match("") for pattern in patterns):
                raise ValueError
        except (re.error, OverflowError):
            raise ValueError from None
        return patterns

    @field_validator("telegram_api_url")
    @classmethod
    def _check_api_url(cls, url: str) -> str:
        return _check_url(url, "http", "https")

    @field_validator("telegram_proxy")
    @classmethod
    def _check_proxy(cls, url: str) -> str:
        # curl's socks5h asks the proxy to resolve names, which aiogram always does.
        url = re.sub(r"^socks5h:", "socks5:", url)
        return _check_url(url, "http", "socks4", "socks5", needs_port=True)

    @field_validator("host")
    @classmethod
    def _check_host(cls, host: str) -> str:
        if re.fullmatch(r"[A-Za-z0-9._-]+", host):
            return host
        return str(ipaddress.IPv6Address(host.strip("[]")))

    @field_validator("database_url")
    @classmethod
    def _check_database_url(cls, url: str) -> str:
        if not re.match(r"sqlite(\+\w+)?:///.|postgres(ql)?(\+\w+)?://", url):
            raise ValueError
        return url

    @field_validator("formatters")
    @classmethod
    def _check_formatters(cls, path: Path) -> Path:
        try:
            if path.expanduser().is_file():
                return path.expanduser()
        except (OSError, RuntimeError):
            pass
        raise ValueError

    @property
    def chats(self) -> list[tuple[str, int]]:
        """The configured chats, each once, with its thread or 0."""
        chats = (
            (chat, self.default_thread if thread is None else thread)
            for chat, thread in self.listed_chats
        )
        # A forum's General topic is number 1 in links, but its messages carry no thread.
        return list(dict.fromkeys((chat, 0 if thread == 1 else thread) for chat, thread in chats))

    @property
    def secrets(self) -> list[str]:
        """Our own secrets, which no message, log or stored event may show."""
        secrets = [self.telegram_token, self.webhook_token]
        for url in (self.database_url, self.telegram_proxy or "", self.telegram_api_url):
            # Not urlsplit, which stumbles on the unescaped #, / and [ that passwords often have.
            if found := re.match(r"(?!sqlite)[\w+]+://[^:/]*:(.+)@", url):
                secrets += [found[1], unquote(found[1])]
            secrets += parse_qs(url.partition("?")[2]).get("password", [])
        return list(dict.fromkeys(secret for secret in secrets if secret))

    @property
    def local_url(self) -> str:
        """The webhook's URL for a program on this machine."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def require_safe_webhook(self) -> None:
        """Refuse to let other machines post without a token, or a project's token to open all."""
        if project_key(self.webhook_token or ""):
            raise SettingsError(
                "CALL_WEBHOOK_TOKEN is a project's token, which is for its agents: "
                "give the bot a token of its own"
            )
        if self.webhook_token is None and not _is_loopback(self.host):
            raise SettingsError(
                "CALL_WEBHOOK_TOKEN is required when CALL_HOST is not a loopback address: "
                "set it to a long random text, such as the output of `openssl rand -hex 24`"
            )


_HINTS = {str(spec.validation_alias): spec.description for spec in Settings.model_fields.values()}


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
    # Pydantic's own words may quote the value, and any value may be a misplaced secret.
    raise SettingsError(f"{name} in {place_of(name)} is not valid: use {_HINTS[name]}") from None


def place_of(name: str) -> str | None:
    """Return where a setting gets its value: the environment, or a file."""
    return next((place for place, source in _sources(Settings).items() if name in source()), None)


def _refuse_if_ours(unparsed: str, path: Path, prefix: str) -> None:
    for name in _NAME.findall(unparsed):
        if name.upper() in _HINTS and name.upper().startswith(prefix):
            raise SettingsError(
                f"{name} in {path} can't be read: write it as {name}=value, and close every quote"
            )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
