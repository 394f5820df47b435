"""Write each log record to stderr as one masked line."""

import json
import logging
import re
import sys
from collections.abc import Callable
from datetime import UTC, datetime

from bot.settings import Settings

_OUR_PACKAGES = ("bot", "handlers", "store", "formatters", "domain", "calldebug")
# Controls, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class _LineFormatter(logging.Formatter):
    def __init__(self, mask_text: Callable[[str], str], *, as_json: bool) -> None:
        super().__init__()
        self._mask_text = mask_text
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        try:
            message = record.getMessage()
        except Exception:  # logging's own report of this would print the arguments unmasked
            message = f"{record.msg} (its arguments could not be formatted)"
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": self._mask_text(message),
        }
        if record.exc_info and record.exc_info[0] is not None:
            fields["traceback"] = self._mask_text(self.formatException(record.exc_info))
        if self._as_json:
            line = json.dumps(fields, ensure_ascii=False)
            return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)
        return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], " ".join(fields.values()))


class _StderrHandler(logging.Handler):
    """Looks stderr up for each record, as a live display or a test may have replaced it."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
            sys.stderr.flush()
        except (OSError, ValueError):
            return  # stderr is closed, so there is nowhere to say so


def configure_logs(
    settings: Settings, mask_text: Callable[[str], str], *, quiet: bool = False
) -> None:
    """Send logs to stderr. Libraries log only warnings, and with `quiet` so does the bot."""
    handler = _StderrHandler()
    handler.setFormatter(_LineFormatter(mask_text, as_json=settings.log_format == "json"))
    root = logging.getLogger()
    root.handlers = [kept for kept in root.handlers if not isinstance(kept, _StderrHandler)]
    root.addHandler(handler)
    root.setLevel(logging.WARNING)
    logging.captureWarnings(True)
    level = logging.WARNING if quiet else logging.DEBUG if settings.debug else logging.INFO
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(level)
