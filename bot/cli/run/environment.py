"""The environment variables that make a Python or Node program record its model requests."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

import calldebug

_RECORDING = Path(calldebug.__file__).resolve().with_name("_recording")
NODE_RECORDER = _RECORDING / "recorder.cjs"


def current_release() -> str:
    """CALL_RELEASE if it is set, or else the git commit of the working folder, if there is one."""
    if "CALL_RELEASE" in os.environ:
        return os.environ["CALL_RELEASE"].strip()
    command = ["git", "rev-parse", "--short=8", "--verify", "HEAD"]
    try:
        return (
            subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=2).decode().strip()
        )
    except (OSError, subprocess.SubprocessError):
        return ""


def recording_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Each keeps what the user has set."""
    startup = _RECORDING / "startup"
    # Not --import: an older Node refuses it, and it changes how Node loads the program.
    preload = f"--require {json.dumps(str(startup / 'preload.cjs'), ensure_ascii=False)}"
    python_path = filter(None, [str(startup), environment.get("PYTHONPATH")])
    return {
        "PYTHONPATH": os.pathsep.join(python_path),
        "NODE_OPTIONS": f"{environment.get('NODE_OPTIONS', '')} {preload}".strip(),
        "CALL_ALLOW_STOP": environment.get("CALL_ALLOW_STOP") or "1",
    }
