import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bot.settings import Settings, SettingsError, load_settings, unused_token_note, user_file

ROOT = Path(__file__).parents[2]
TOKEN = "123456:AAH-sample_token"
CLEAN = f"TELEGRAM_TOKEN={TOKEN}\nTELEGRAM_DEBUG_CHAT_ID=-100123\nCALL_PORT=9000\n"
NAMES = {spec.validation_alias for spec in Settings.model_fields.values()}


def from_file(content):
    Path(".env").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings()


@pytest.fixture
def from_environment(monkeypatch):
    def load(**values):
        for name, value in values.items():
            monkeypatch.setenv(name, value)
        return load_settings()

    return load


def test_nothing_has_to_be_set():
    settings = load_settings()
    assert (settings.telegram_token, settings.telegram_polling, settings.chats) == (None, None, [])
    assert (settings.level, settings.input_cap, settings.output_cap) == ("calls", 1500, 4000)
    assert (settings.mask, settings.debug, settings.secrets) == (True, False, [])
    assert settings.local_url == "http://127.0.0.1:8787"
    assert re.fullmatch(r"sqlite:///.+calldebug.calldebug\.db", settings.database_url)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("=", " = ").replace("\n", "  \n\n  "),
        CLEAN.replace("\n", " # why\n"),
        CLEAN.rstrip(),
        re.sub(r"(?m)^(?=.)", "export ", CLEAN),
        re.sub(r"=(.*)", r'="\1"', CLEAN),
        re.sub(r"=(.*)", r"='\1'", CLEAN),
        re.sub(r"(?m)^\w+", lambda name: name[0].lower(), CLEAN),
        "# настройки\n".encode("cp1251") + CLEAN.encode(),
        "PORT=x\nDEBUG=express:*\nHOST=0.0.0.0\nDATABASE_URL=mysql://\nnot a setting\n" + CLEAN,
        'KEY="-----BEGIN\nCALL_DEBUG=1\n-----END"\n' + CLEAN,
        "CALL_LEVEL=\nCALL_HOST=''\nCALL_WEBHOOK_TOKEN= # none yet\n" + CLEAN,
        "MINE=9000\n" + CLEAN.replace("9000", "${MINE}"),
    ],
)
def test_an_env_file_as_people_save_it_reads_like_a_clean_one(content):
    settings = from_file(content)
    assert (settings.telegram_token, settings.port) == (TOKEN, 9000)
    assert settings == from_file(CLEAN)


@pytest.mark.parametrize("line", ['CALL_LEVEL="runs', "CALL_LEVEL: runs", "set CALL_LEVEL=runs"])
def test_an_unreadable_line_of_ours_is_not_passed_over(line):
    with pytest.raises(SettingsError, match=r"CALL_LEVEL in \.env .* CALL_LEVEL=value"):
        from_file(line)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"OTHER=1\r\n" + CLEAN.encode("utf-16-le"), "UTF-8 and UTF-16 are mixed"),
        ("CALL_WEBHOOK_TOKEN=“abc”", r"CALL_WEBHOOK_TOKEN in \.env is not valid"),
    ],
)
def test_a_file_that_would_need_guessing_is_refused_with_the_cause(content, cause):
    with pytest.raises(SettingsError, match=cause):
        from_file(content)


def test_the_users_file_holds_in_any_folder_and_yields_to_the_folders_own():
    user_file().parent.mkdir(parents=True)
    user_file().write_text(CLEAN)
    assert (load_settings().telegram_token, load_settings().port) == (TOKEN, 9000)
    settings = from_file("CALL_PORT=9001\nTELEGRAM_TOKEN=")
    assert (settings.telegram_token, settings.port) == (TOKEN, 9001)
    user_file().write_text("CALL_LEVEL=loud")
    with pytest.raises(SettingsError, match=r"CALL_LEVEL in /.*settings\.env is not valid"):
        load_settings()


def test_quotes_that_docker_leaves_in_the_environment_are_not_part_of_a_value(from_environment):
    assert from_environment(CALL_WEBHOOK_TOKEN='"abc"').webhook_token == "abc"


@pytest.mark.parametrize(("chats", "thread"), [("-100:1,-100", "0"), ("-100", "1")])
def test_the_general_topic_is_the_chat_itself(from_environment, chats, thread):
    settings = from_environment(TELEGRAM_DEBUG_CHAT_ID=chats, TELEGRAM_DEBUG_THREAD_ID=thread)
    assert settings.chats == [("-100", 0)]


def test_a_folder_named_env_is_not_a_settings_file():
    Path(".env").mkdir()
    assert load_settings().port == 8787


def test_the_environment_wins_over_the_file_unless_it_is_empty(from_environment):
    from_file(CLEAN)
    assert from_environment(CALL_PORT="9001").port == 9001
    assert from_environment(CALL_PORT=" ").port == 9000


def test_the_default_thread_goes_to_chats_that_name_none(from_environment):
    settings = from_environment(
        TELEGRAM_DEBUG_CHAT_ID="-100, -200 : 7,@news_feed; -300:0, -100:5,",
        TELEGRAM_DEBUG_THREAD_ID="5",
    )
    assert settings.chats == [("-100", 5), ("-200", 7), ("@news_feed", 5), ("-300", 0)]


@pytest.mark.parametrize("text", ["1,2", "1, 2,", "[1, 2]", '["1", "2"]'])
def test_owners_are_read_from_any_ordinary_list(from_environment, text):
    assert from_environment(ALLOWED_USERS=text).owners == frozenset({1, 2})


@pytest.mark.parametrize(
    ("text", "meaning"),
    [("0", False), ("False", False), ("no", False), ("OFF", False), ("1", True), ("yes", True)],
)
def test_switches_take_the_usual_words(from_environment, text, meaning):
    settings = from_environment(CALL_DEBUG=text, TELEGRAM_POLLING=text, CALL_MASK=text)
    assert (settings.debug, settings.telegram_polling, settings.mask) == (meaning,) * 3


@pytest.mark.parametrize("text", [r'["\\bid_\\d+"]', r"""'["\\bid_\\d+"]'""", r'["\bid_\d+"]'])
def test_a_pattern_keeps_its_backslashes_however_it_is_quoted(text):
    assert from_file(f"CALL_MASK_PATTERNS={text}").mask_patterns == [r"\bid_\d+"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TELEGRAM_TOKEN", "hunter2"),
        ("TELEGRAM_DEBUG_CHAT_ID", "123456:hunter2"),
        ("TELEGRAM_DEBUG_THREAD_ID", "-4"),
        ("ALLOWED_USERS", "@hunter2"),
        ("TELEGRAM_API_URL", "hunter2.example"),
        ("TELEGRAM_PROXY", "socks5://me:hunter2@host"),
        ("TELEGRAM_PROXY", "http://me:hunter2@host:port"),
        ("CALL_DEBUG", "hunter2"),
        ("CALL_HOST", "localhost:8000"),
        ("CALL_PORT", "70000"),
        ("CALL_WEBHOOK_TOKEN", "hunter2 и"),
        ("CALL_DATABASE_URL", "mysql://me:hunter2@host/db"),
        ("CALL_LEVEL", "hunter2"),
        ("CALL_INPUT_CAP", "199"),
        ("CALL_OUTPUT_CAP", "4001"),
        ("CALL_MASK_PATTERNS", "hunter2"),
        ("CALL_MASK_PATTERNS", '["(hunter2"]'),
        ("CALL_MASK_PATTERNS", '["x*"]'),
        ("CALL_MASK_PATTERNS", "[7]"),
        ("CALL_RETENTION_DAYS", "-3"),
        ("CALL_ALERT_COST_USD", "nan"),
        ("CALL_FORMATTERS", "missing.py"),
    ],
)
def test_a_bad_value_gets_one_line_with_its_name_and_not_its_text(from_environment, name, value):
    with pytest.raises(SettingsError) as refusal:
        from_environment(**{name: value})
    assert re.fullmatch(f"{name} in the environment is not valid: use .+", str(refusal.value))
    assert value not in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
    assert refusal.value.__suppress_context__


def test_values_at_their_limits_are_taken(from_environment):
    Path("mine.py").touch()
    settings = from_environment(
        CALL_INPUT_CAP="200", CALL_OUTPUT_CAP="4000", CALL_LEVEL="Runs", CALL_FORMATTERS="mine.py"
    )
    assert (settings.input_cap, settings.output_cap, settings.level) == (200, 4000, "runs")
    assert settings.formatters == Path("mine.py")


def test_secrets_are_listed_for_masking_and_kept_out_of_repr(from_environment):
    settings = from_environment(
        TELEGRAM_TOKEN=TOKEN,
        CALL_WEBHOOK_TOKEN="hook-secret",
        CALL_DATABASE_URL="postgres://me:p%40ss#word@db/calls",
        TELEGRAM_PROXY="socks5://me:proxy-secret@host:1080",
    )
    assert settings.secrets == [TOKEN, "hook-secret", "p%40ss#word", "p@ss#word", "proxy-secret"]
    assert not [secret for secret in settings.secrets if secret in f"{settings} {settings!r}"]


@pytest.mark.parametrize(
    ("host", "url"), [("0.0.0.0", "http://127.0.0.1:8787"), ("[::]", "http://[::1]:8787")]
)
def test_a_webhook_off_loopback_needs_a_token(from_environment, host, url):
    with pytest.raises(SettingsError, match="CALL_WEBHOOK_TOKEN is required"):
        from_environment(CALL_HOST=host).require_safe_webhook()
    settings = from_environment(CALL_WEBHOOK_TOKEN="secret")
    settings.require_safe_webhook()
    assert settings.local_url == url


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "::1"])
def test_a_webhook_on_loopback_needs_none(from_environment, host):
    assert from_environment(CALL_HOST=host).require_safe_webhook() is None


def test_the_example_file_shows_every_setting_at_its_default():
    defaults = load_settings()
    example = re.sub(r"(?m)^#(?=[A-Z])", "", (ROOT / ".env.example").read_text())
    assert set(re.findall(r"(?m)^(\w+)=", example)) >= NAMES
    assert from_file(example).model_dump() == defaults.model_dump()


def test_the_manual_lists_every_setting():
    assert (
        set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/settings.md").read_text("utf-8")))
        >= NAMES
    )


def test_reading_settings_does_not_import_aiogram():
    check = "import sys, bot.logs; sys.exit('aiogram' in sys.modules)"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    assert subprocess.run([sys.executable, "-c", check], env=environment).returncode == 0


@pytest.mark.parametrize("more", ["", "ALLOWED_USERS=7\nCALL_DEBUG=1\n", "TELEGRAM_PROXY='\n"])
def test_another_programs_file_supplies_no_token_and_no_owners(more):
    user_file().parent.mkdir(parents=True, exist_ok=True)
    user_file().write_text("TELEGRAM_TOKEN=1:ours\n")
    settings = from_file(f"TELEGRAM_TOKEN=2:theirs\nCALL_LEVEL=runs\n{more}")
    assert (settings.telegram_token, settings.owners, settings.level) == ("1:ours", set(), "runs")
    assert "add the line TELEGRAM_DEBUG_CHAT_ID=" in unused_token_note()
    assert from_file("TELEGRAM_TOKEN=2:x\nTELEGRAM_DEBUG_CHAT_ID=").telegram_token == "2:x"
    assert unused_token_note() is None
