import json
import logging

import pytest

from bot.logs import configure_logs
from bot.settings import Settings

log = logging.getLogger("bot.sample")


@pytest.fixture(autouse=True)
def restored_logging():
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    yield
    root.handlers = handlers
    root.setLevel(level)
    logging.captureWarnings(False)
    for package in ("bot", "handlers", "store", "formatters", "calldebug"):
        logging.getLogger(package).setLevel(logging.NOTSET)


def configure(quiet=False, **values):
    logging.getLogger().handlers.clear()  # pytest's can't report half a surrogate pair
    configure_logs(Settings(**values), lambda text: text.replace("hunter2", "***"), quiet=quiet)


def log_a_failure():
    try:
        raise OSError("GET /bothunter2/getMe")
    except OSError:
        log.exception("день %s", "hunter2\n\x1b[2J\x9b\u202e\ud83d")


def test_a_record_and_its_traceback_are_one_masked_printable_line(capsys):
    configure()
    log_a_failure()
    out, err = capsys.readouterr()
    assert out == ""
    assert err[:-1].isprintable()
    assert r"ERROR bot.sample день ***\n\x1b[2J" in err
    assert "OSError: GET /bot***/getMe" in err
    assert "hunter2" not in err


def test_json_logs_load_and_are_masked_too(capsys):
    configure(CALL_LOG_FORMAT="json")
    log_a_failure()
    line = capsys.readouterr().err
    assert line[:-1].isprintable()
    assert json.loads(line)["message"] == "день ***\n\x1b[2J\x9b\u202e\ud83d"
    assert json.loads(line)["traceback"].endswith("/bot***/getMe")


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({}, ["info", "warning"]),
        ({"quiet": True}, ["warning"]),
        ({"CALL_DEBUG": "1"}, ["debug", "info", "warning"]),
    ],
)
def test_our_level_follows_the_settings_and_libraries_only_warn(capsys, options, shown):
    configure()
    configure(**options)
    log.debug("debug")
    log.info("info")
    logging.getLogger("aiogram.event").info("noise")
    logging.getLogger("aiogram.event").warning("warning")
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == shown
