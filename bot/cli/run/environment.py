"""The environment variables that make a Python or Node program record its model requests."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import calldebug

_RECORDING = Path(calldebug.__file__).resolve().with_name("_recording")
NODE_RECORDER = _RECORDING / "recorder.cjs"


def recording_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Each keeps what the user has set."""
    startup = _RECORDING / "startup"
    # Not --import: an older Node refuses it, and it changes how Node loads the program.
    preload = f"--require {json.dumps(str(startup / 'preload.cjs'), ensure_ascii=False)}"
    python_path = filter(None, [str(startup), environment.get("PYTHONPATH")])
    return {
        "PYTHONPATH": os.pathsep.join(python_path),
        "NODE_OPTIONS": f"{environment.get('NODE_OPTIONS', '')} {preload}".strip(),
    }
