"""The renderer, with the user's own formatters from CALL_FORMATTERS."""

import importlib.util
import logging
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path

from bot.settings import Settings, SettingsError
from formatters.telegram.renderer import Renderer
from handlers.webhook.metrics import Metrics

log = logging.getLogger(__name__)

_MODULE = "calldebug_formatters"


def build_renderer(settings: Settings, metrics: Metrics) -> Renderer:
    def on_fallback(reason: str) -> None:
        metrics.fallbacks.inc()
        log.warning("formatting: %s", reason)

    renderer = Renderer(settings.input_cap, settings.output_cap, on_fallback)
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
