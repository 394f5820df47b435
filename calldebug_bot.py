"""The entry point of `calldebug-bot`. It has a name that no user's module is likely to have."""

import os
import sys


def main() -> None:
    # A user's own `bot.py` or `handlers/` must not be imported in place of ours. PYTHONPATH itself
    # stays as it is, for the command that `run` starts.
    listed = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    users = {os.path.realpath(folder) for folder in ["", *listed]}
    users.discard(os.path.dirname(os.path.realpath(__file__)))  # noqa: PTH120
    sys.path.sort(key=lambda folder: os.path.realpath(folder) in users)

    from bot.cli.app import main

    main()
