"""Report a coding agent that is killed during a run, as no hook does."""

# A hook starts for every tool call, and pathlib is slow to import.
# ruff: noqa: PTH112, PTH123
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress

from calldebug._commands.hooks.session import SessionFiles

_POLL_SECONDS = 1
_MOST_WRAPPERS = 4


def agent_process(parent: int, tool: str) -> int | None:
    """The hook's nearest ancestor that is not a shell or a launcher of the hook."""
    with suppress(OSError, ValueError, IndexError):
        for _ in range(_MOST_WRAPPERS):
            above, command = _parent_and_command(parent)
            if f" hook {tool}" not in command:
                return parent
            parent = above
    return None


def _parent_and_command(process: int) -> tuple[int, str]:
    if not os.path.isdir("/proc/self"):
        with os.popen(f"ps -ww -o ppid= -o args= -p {process}") as listing:
            parent, command = listing.read().split(maxsplit=1)
        return int(parent), command
    with (
        open(f"/proc/{process}/stat", "rb") as stat,
        open(f"/proc/{process}/cmdline", "rb") as words,
    ):
        above = int(stat.read().rpartition(b")")[2].split()[1])
        return above, os.fsdecode(words.read()).replace("\0", " ")


def watch(process: int, session: str, turn: str, post_heartbeat: Callable[[bytes], object]) -> None:
    """Fork a process that tells the bot if the coding agent dies before its run ends.

    It then sends one heartbeat. No other follows, so the bot reports lost contact. Regular
    heartbeats would also report a laptop that only sleeps.
    """
    if os.fork():
        return
    try:
        os.setsid()  # the agent may be killed with its whole process group
        os.chdir("/")
        for descriptor in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        while SessionFiles(session).open_turn() == turn:
            os.kill(process, 0)
            time.sleep(_POLL_SECONDS)
    except ProcessLookupError:
        post_heartbeat(json.dumps({"runs": [{"run_id": f"{session}:{turn}"}]}).encode())
    finally:
        os._exit(0)
