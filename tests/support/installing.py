"""Environments with the newest release of some packages, and nothing of ours.

They are kept outside the checkout for the day, so that workers and later runs share them.
"""

import fcntl
import hashlib
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import date
from pathlib import Path


@contextmanager
def _folder(name):
    """Gives the folder, and whether it is still to be filled."""
    key = hashlib.sha256(f"{sys.version} {name}".encode()).hexdigest()[:12]
    folder = Path(tempfile.gettempdir(), f"calldebug-packages-{date.today()}", key)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder, not (folder / "done").exists()
        (folder / "done").touch()


def python_packages(names):
    """Returns the environment's Python."""
    with _folder(f"pip {names}") as (folder, is_new):
        python = folder / "bin/python"
        if is_new:
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            install = ["pip", "--python", python, "install", "--quiet"]
            subprocess.run([sys.executable, "-m", *install, *names.split()], check=True)
    return python


def node_packages(names):
    """Returns the folder that holds node_modules."""
    with _folder(f"npm latest {names}") as (folder, is_new):
        if is_new:
            install = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", folder]
            # With no tag, npm would take the newest that names this version of Node.
            subprocess.run([*install, *(f"{name}@latest" for name in names.split())], check=True)
    return folder
