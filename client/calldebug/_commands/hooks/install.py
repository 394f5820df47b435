"""`calldebug install` and `uninstall`: our hooks in a coding agent's settings."""

import copy
import hashlib
import os
import re
import shlex
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calldebug._commands.hooks.memory import state_folder
from calldebug._commands.hooks.settings_file import SettingsFile
from calldebug._commands.target import DEFAULT_URL, CommandError, Target, printable
from calldebug._sending.transport import Connection, UnreachableError

_TIMEOUT_SECONDS = 3  # the hook gives up sooner by itself; the agents' default is 10 minutes
_SHARED_EVENTS = (
    "UserPromptSubmit", "PreToolUse", "PostToolUse", "SubagentStart", "SubagentStop", "Stop",
    "Interrupt",
)  # fmt: skip


@dataclass(frozen=True)
class _Tool:
    folder: str
    folder_variable: str
    project_file: str
    user_file: str
    events: tuple[str, ...]
    last_step: str


_TOOLS = {
    "claude-code": _Tool(
        ".claude",
        "CLAUDE_CONFIG_DIR",
        # The personal file: the command's path is of no use on a teammate's machine.
        "settings.local.json",
        "settings.json",
        # Not PermissionRequest, where a failing hook has been known to deny the tool.
        (*_SHARED_EVENTS, "PostToolUseFailure", "StopFailure", "Notification"),
        "Start a new Claude Code session to use the hooks.",
    ),
    "codex": _Tool(
        ".codex",
        "CODEX_HOME",
        "hooks.json",
        "hooks.json",
        (*_SHARED_EVENTS, "PermissionRequest"),
        "Codex runs new or changed hooks only once you trust them: open /hooks there.",
    ),
}


def install(tool: str, target: Target, *, for_user: bool) -> None:
    file = SettingsFile(_settings_path(tool, for_user))
    token_path = _token_path(file.path)
    command = _command(tool, target, token_path)
    handler = {"type": "command", "command": command, "timeout": _TIMEOUT_SECONDS}
    settings = _with_hooks(file, tool, dict.fromkeys(_TOOLS[tool].events, handler))
    if target.token:
        _save_token(token_path, target.token)
    if _apply(file, settings):
        _say(f"Wrote the hooks to {file.path}. {_TOOLS[tool].last_step}")
    else:
        _say(f"The hooks are already in {file.path}.")
    if target.token:
        _say(f"The token is in {token_path}, which only you can read.")
    else:
        token_path.unlink(missing_ok=True)
    _say(_probe(tool, target))


def uninstall(tool: str, *, for_user: bool) -> None:
    file = SettingsFile(_settings_path(tool, for_user))
    if _apply(file, _with_hooks(file, tool, {})):
        _say(f"Took the hooks out of {file.path}.")
    else:
        other = "without" if for_user else "with"
        _say(f"There are no calldebug hooks in {file.path}. Were they installed {other} --user?")
    _token_path(file.path).unlink(missing_ok=True)


def _say(text: str) -> None:
    print(printable(text))


def _apply(file: SettingsFile, settings: dict[str, Any]) -> bool:
    if settings == file.settings:
        return False
    file.save(settings)
    print(file.diff(settings))
    return True


def _settings_path(tool: str, for_user: bool) -> Path:
    known = _TOOLS[tool]
    if not for_user:
        return Path.cwd() / known.folder / known.project_file
    folder = os.environ.get(known.folder_variable) or Path.home() / known.folder
    return Path(folder).absolute() / known.user_file


def _token_path(settings_path: Path) -> Path:
    return state_folder() / "tokens" / hashlib.sha256(os.fsencode(settings_path)).hexdigest()[:16]


def _save_token(path: Path, token: str) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(token, encoding="ascii")
    except OSError as error:
        raise CommandError(f"can't write the token to {path}: {error.strerror}") from error


def _command(tool: str, target: Target, token_path: Path) -> str:
    script = Path(sys.argv[0]).absolute()
    # With -P, a json.py in the agent's folder is not imported in place of the real one.
    module = [Path(sys.executable).as_posix(), "-P", "-m", "calldebug"]
    words = [script.as_posix()] if script.stem == "calldebug" and script.is_file() else module
    words += ["hook", tool]
    if target.url != DEFAULT_URL:
        words += ["--url", target.url]
    if target.project:
        words += ["--project", target.project]
    if target.token:
        words += ["--token-file", token_path.as_posix()]
    return shlex.join(words)


def _with_hooks(file: SettingsFile, tool: str, wanted: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The file's settings, with exactly these handlers of ours, and all else as it was."""
    settings = copy.deepcopy(file.settings)
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict):
        raise file.refusal('"hooks" is not an object')
    for event in wanted:
        if not isinstance(hooks.setdefault(event, []), list):
            raise file.refusal(f'"hooks.{event}" is not a list')
    emptied = False
    for event, groups in list(hooks.items()):
        if isinstance(groups, list):
            hooks[event] = _with_handler(groups, tool, wanted.get(event))
            if groups and not hooks[event]:
                del hooks[event]
                emptied = True
    if hooks:
        settings["hooks"] = hooks
    elif emptied:
        del settings["hooks"]
    return settings


def _with_handler(groups: list[Any], tool: str, wanted: dict[str, Any] | None) -> list[Any]:
    """One event's groups. A handler of ours is updated where it stands, under its matcher."""
    kept = []
    for group in groups:
        handlers = group.get("hooks") if isinstance(group, dict) else None
        if not isinstance(handlers, list) or not handlers:
            kept.append(group)
            continue
        remaining = []
        for handler in handlers:
            if not _is_ours(handler, tool):
                remaining.append(handler)
            elif wanted is not None:
                remaining.append(handler | {"command": wanted["command"]})
                wanted = None
        if remaining:
            kept.append(group | {"hooks": remaining})
    return kept if wanted is None else [*kept, {"hooks": [wanted]}]


def _is_ours(handler: object, tool: str) -> bool:
    """Whether the command is `calldebug hook TOOL` alone, wherever it was installed from."""
    command = handler.get("command") if isinstance(handler, dict) else None
    if not isinstance(command, str):
        return False
    try:
        words = shlex.split(command)
    except ValueError:
        return False
    if "hook" not in words[1:]:
        return False
    program, arguments = words[: words.index("hook", 1)], words[words.index("hook", 1) + 1 :]
    as_script = len(program) == 1 and re.search(r"(^|/)calldebug(\.exe)?$", program[0])
    as_module = program[1:] in (["-P", "-m", "calldebug"], ["-m", "calldebug"])
    only_flags = len(arguments) % 2 == 1 and all(flag[:2] == "--" for flag in arguments[1::2])
    return bool(as_script or as_module) and arguments[:1] == [tool] and only_flags


def _probe(tool: str, target: Target) -> str:
    """An empty payload makes no event, and unlike /healthz it tries the token."""
    try:
        with closing(Connection(target.route(f"/v1/hooks/{tool}"), target.token or "")) as bot:
            status = bot.post(b"{}").status
    except UnreachableError:
        return f"No bot answers at {target.url}: start `calldebug-bot serve`, or pass --url."
    if status == 204:
        return f"The bot answers at {target.url}."
    if status == 401:
        return f"The bot at {target.url} wants its token: install again with the right --token."
    return f"{target.url} answered {status}, which a working bot wouldn't: check --url."
