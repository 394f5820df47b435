"""What is shown when our own YAML writer fails."""

import json

import yaml

from formatters.text.plain import safe_repr


def fallback_text(value: object) -> tuple[str, str | None]:
    """The value as stock YAML, else as JSON, else as its repr; and which language that is."""
    try:
        return yaml.safe_dump(value, allow_unicode=True, sort_keys=False, width=2**30), "yaml"
    except Exception:
        try:
            return json.dumps(value, indent=2, ensure_ascii=False, default=safe_repr), "json"
        except Exception:
            return safe_repr(value), None
