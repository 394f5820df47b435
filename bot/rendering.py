"""Build the renderer, with the user's own formatters from CALL_FORMATTERS."""

import importlib.util
import logging
import math
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from importlib.machinery import SourceFileLoader
from pathlib import Path

from bot.settings import Settings, SettingsError
from formatters.telegram.renderer import Renderer, ToolFormatter
from handlers.webhook.metrics import Metrics

log = logging.getLogger(__name__)

_MODULE = "calldebug_formatters"


class FormatterRunner:
    """Calls users' formatters one at a time, with a timeout and a limit on their total time."""

    def __init__(self, timeout: float = 2.0, share: float = 0.25) -> None:
        self._timeout = timeout
        self._share = share
        self._lock = threading.Lock()
        self._budget_restored_at = 0.0
        self._times_out_at = math.inf

    def __call__(self, formatter: ToolFormatter, value: object) -> object:
        now = time.monotonic()
        is_spent = self._budget_restored_at > now + self._timeout / self._share
        if is_spent or now > self._times_out_at or not self._lock.acquire(timeout=self._timeout):
            raise TimeoutError("formatters are taking too long")
        result: Future[object] = Future()
        # A daemon, since a formatter that hangs can't be stopped and must not hold up the exit.
        threading.Thread(target=self._run, args=(formatter, value, result), daemon=True).start()
        return result.result(self._timeout)

    def _run(self, formatter: ToolFormatter, value: object, result: Future[object]) -> None:
        started = time.monotonic()
        self._times_out_at = started + self._timeout
        try:
            result.set_result(formatter(value))
        except (Exception, SystemExit) as error:
            result.set_exception(error)
        finally:
            cost = (time.monotonic() - started) / self._share
            self._budget_restored_at = max(self._budget_restored_at, started) + cost
            self._times_out_at = math.inf
            self._lock.release()


def build_renderer(
    settings: Settings, metrics: Metrics, report: Callable[[str], None] = log.warning
) -> Renderer:
    def on_fallback(reason: str) -> None:
        metrics.fallbacks.inc()
        report(f"formatting: {reason}")

    renderer = Renderer(settings.input_cap, settings.output_cap, on_fallback, FormatterRunner())
    if settings.formatters is not None:
        try:
            _load_formatters(settings.formatters, renderer)
        except Exception as error:
            raise SettingsError(
                f"CALL_FORMATTERS can't be used: {type(error).__name__}: {error}"
            ) from None
    return renderer


def _load_formatters(file: Path, renderer: Renderer) -> None:
    loader = SourceFileLoader(_MODULE, str(file))
    spec = importlib.util.spec_from_loader(_MODULE, loader)
    assert spec is not None
    # Dataclasses and pickle look a class's module up by name.
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    if not callable(setup := getattr(module, "setup", None)):
        raise TypeError("the file must define a function setup(renderer)")
    setup(renderer)
