"""`calldebug install` and `uninstall`: edit our hooks in a coding agent's settings."""

import codecs
import copy
import difflib
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calldebug._commands.target import CommandError, Target, printable
from calldebug._sending.own_bot import OWN_BOT
from calldebug._sending.private_files import state_path
from calldebug._sending.transport import Transport

_TIMEOUT_SECONDS = 3  # the hook gives up sooner by itself; the agents' default is 10 minutes
_SHARED_EVENTS = (
    "UserPromptSubmit", "PreToolUse", "PostToolUse", "SubagentStart", "SubagentStop", "Stop",
    "Interrupt", "SessionEnd",
)  # fmt: skip
# Before this version, one unknown hook made it ignore the whole file, with its permission rules.
_OLDEST_CLAUDE_CODE = (2, 1, 101)
_PLUGIN = Path(__file__).with_name("opencode.js")
_PLUGIN_COMMAND = re.compile(r"(?m)^const COMMAND = .*;$")
_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_INDENT = re.compile(r"^[ \t]+(?=\S)", re.MULTILINE)


@dataclass(frozen=True)
class _CodingAgent:
    folder: str
    folder_variable: str
    user_folder: str  # under the home folder, unless the variable names it
    project_file: str
    user_file: str
    events: tuple[str, ...]  # none for a tool that takes a plugin
    hint_after_install: str


_CODING_AGENTS = {
    "claude-code": _CodingAgent(
        ".claude",
        "CLAUDE_CONFIG_DIR",
        ".claude",
        # The personal file: the command's path is of no use on a teammate's machine.
        "settings.local.json",
        "settings.json",
        # Not PermissionRequest, where a failing hook has been known to deny the tool.
        (*_SHARED_EVENTS, "PostToolUseFailure", "PostToolBatch", "StopFailure", "Notification"),
        "Start a new Claude Code session to use the hooks.",
    ),
    "codex": _CodingAgent(
        ".codex",
        "CODEX_HOME",
        ".codex",
        "hooks.json",
        "hooks.json",
        (*_SHARED_EVENTS, "PermissionRequest"),
        "Codex runs new or changed hooks only once you trust them: open /hooks there.",
    ),
    "opencode": _CodingAgent(
        ".opencode",
        "XDG_CONFIG_HOME",
        ".config",
        "plugins/calldebug.js",
        "opencode/plugins/calldebug.js",
        (),
        "Start OpenCode again to use it.",
    ),
}


class SettingsFile:
    """Another program's JSON file, written back with its own encoding, indent and line ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            raw = path.read_bytes() if path.exists() else b""
            self._bom = next((bom for bom in _BOMS if raw.startswith(bom)), b"")
            self._encoding = _BOMS.get(self._bom, "utf-8")
            self._text = raw.removeprefix(self._bom).decode(self._encoding)
            settings = json.loads(self._text.rstrip() or "{}", object_pairs_hook=_unique)
        except (OSError, ValueError, RecursionError) as error:
            raise self.error(error) from error
        if not isinstance(settings, dict):
            raise self.error("it is not a JSON object")
        self.settings: dict[str, Any] = settings

    def error(self, problem: object) -> CommandError:
        return CommandError(f"left {self.path} alone: {problem}. Correct it and try again")

    def diff(self, settings: dict[str, Any]) -> str:
        # Against the old values laid out afresh, so that only what changes shows, and with no
        # context, as the lines around may hold secrets.
        old = self._dump(self.settings).splitlines() if self.settings else []
        new = self._dump(settings).splitlines() if settings else []
        lines = difflib.unified_diff(old, new, str(self.path), str(self.path), n=0, lineterm="")
        return "\n".join(printable(line.expandtabs(4)) for line in lines)

    def save(self, settings: dict[str, Any]) -> None:
        """Replace the file in one step. One with no settings left is removed."""
        real = self.path.resolve()  # a link into a dotfiles folder stays a link
        draft = real.with_name(f".{real.name}.{os.getpid()}")
        text = self._dump(settings) + ("" if self._text.endswith("}") else "\n")
        if "\r\n" in self._text:
            text = text.replace("\n", "\r\n")
        try:
            if not settings and not self.path.is_symlink():
                real.unlink()
                return
            real.parent.mkdir(parents=True, exist_ok=True)
            draft.touch()
            if real.exists():
                shutil.copymode(real, draft)
            draft.write_bytes(self._bom + text.encode(self._encoding, "backslashreplace"))
            draft.replace(real)
        except OSError as error:
            if draft.exists():
                draft.unlink()
            raise CommandError(f"can't write {self.path}: {error.strerror}") from error

    def _dump(self, settings: dict[str, Any]) -> str:
        indent = _INDENT.search(self._text)
        return json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False)


def install(tool: str, target: Target, *, for_user: bool) -> None:
    if tool == "claude-code":
        _refuse_old_claude_code()
    path = _settings_path(tool, for_user)
    token_path = _token_path(path)
    words = _command(tool, target, token_path)
    if target.given_token:
        _save_token(token_path, target.given_token)
    what = "hooks" if _CODING_AGENTS[tool].events else "plugin"
    if _write(tool, path, words):
        _print(f"Wrote the {what} to {path}. {_CODING_AGENTS[tool].hint_after_install}")
    else:
        _print(f"{path} has the {what} already.")
    if target.given_token:
        _print(f"The token is in {token_path}, which only you can read.")
    else:
        token_path.unlink(missing_ok=True)
    _print(_probe(tool, target))


def _refuse_old_claude_code() -> None:
    with suppress(OSError, subprocess.TimeoutExpired):  # as with only an editor's extension
        command = [shutil.which("claude") or "claude", "--version"]
        said = subprocess.run(command, input=b"", capture_output=True, timeout=10).stdout
        found = re.match(rb"\s*(\d+)\.(\d+)\.(\d+)", said)
        if found and tuple(map(int, found.groups())) < _OLDEST_CLAUDE_CODE:
            raise CommandError(
                f"Claude Code {found[0].decode().strip()} would ignore its settings file: "
                f"upgrade it to {'.'.join(map(str, _OLDEST_CLAUDE_CODE))} or later"
            )


def uninstall(tool: str, *, for_user: bool) -> None:
    path = _settings_path(tool, for_user)
    if _write(tool, path, None):
        _print(f"Removed calldebug from {path}.")
    else:
        other = "without" if for_user else "with"
        _print(f"There are no calldebug hooks in {path}. Were they installed {other} --user?")
    _token_path(path).unlink(missing_ok=True)


def outdated_installs() -> Iterator[tuple[Path, str]]:
    """Yield each settings file that lacks some of our hooks, and the command that adds them."""
    for tool in _CODING_AGENTS:
        for for_user in (False, True):
            with suppress(CommandError, RuntimeError):  # not ours to judge, or there is no home
                if _is_outdated(tool, path := _settings_path(tool, for_user)):
                    yield path, f"calldebug install {tool}" + (" --user" if for_user else "")


def _is_outdated(tool: str, path: Path) -> bool:
    if not _CODING_AGENTS[tool].events:
        found = _plugin_at(path)
        return found is not None and _plugin(found, []) != _plugin(_template(), [])
    file = SettingsFile(path)
    without = _with_hooks(file, tool, {}).get("hooks", {})
    hooks = file.settings.get("hooks", {})
    ours = {event for event in hooks if hooks[event] != without.get(event)}
    return bool(ours) and not ours.issuperset(_CODING_AGENTS[tool].events)


def _write(tool: str, path: Path, words: list[str] | None) -> bool:
    """Make the file run this command, or none of ours. Returns whether it has changed."""
    if not _CODING_AGENTS[tool].events:
        return _write_plugin(path, _plugin(_template(), words) if words else None)
    wanted = {}
    if words:
        # On Windows, Claude Code runs hooks in Git Bash.
        is_posix = tool != "codex" or sys.platform != "win32"
        command = shlex.join(words) if is_posix else _for_windows(words)
        handler = {"type": "command", "command": command, "timeout": _TIMEOUT_SECONDS}
        wanted = dict.fromkeys(_CODING_AGENTS[tool].events, handler)
    file = SettingsFile(path)
    if (settings := _with_hooks(file, tool, wanted)) == file.settings:
        return False
    file.save(settings)
    print(file.diff(settings))
    return True


def _template() -> str:
    return _PLUGIN.read_text(encoding="utf-8")


def _plugin(source: str, words: list[str]) -> str:
    return _PLUGIN_COMMAND.sub(lambda _: f"const COMMAND = {json.dumps(words)};", source)


def _plugin_at(path: Path) -> str | None:
    try:
        found = path.read_text(encoding="utf-8", errors="replace") if path.exists() else None
    except OSError as error:
        raise CommandError(f"can't read {path}: {error.strerror}") from error
    if found is not None and "`calldebug install opencode`" not in found[:200]:
        raise CommandError(f"left {path} alone: calldebug didn't write it. Rename it and try again")
    return found


def _write_plugin(path: Path, source: str | None) -> bool:
    if _plugin_at(path) == source:
        return False
    try:
        if source is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source, encoding="utf-8")
    except OSError as error:
        raise CommandError(f"can't write {path}: {error.strerror}") from error
    return True


def _print(text: str) -> None:
    print(printable(text))


def _settings_path(tool: str, for_user: bool) -> Path:
    known = _CODING_AGENTS[tool]
    if not for_user:
        return Path.cwd() / known.folder / known.project_file
    folder = os.environ.get(known.folder_variable) or Path.home() / known.user_folder
    return Path(folder).absolute() / known.user_file


def _token_path(settings_path: Path) -> Path:
    return Path(state_path("tokens", hashlib.sha256(os.fsencode(settings_path)).hexdigest()[:16]))


def _save_token(path: Path, token: str) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(token, encoding="ascii")
    except OSError as error:
        raise CommandError(f"can't write the token to {path}: {error.strerror}") from error


def _command(tool: str, target: Target, token_path: Path) -> list[str]:
    script = Path(sys.argv[0]).absolute()
    # With -P, a json.py in the agent's folder is not imported in place of the real one.
    module = [Path(sys.executable).as_posix(), "-P", "-m", "calldebug"]
    words = [script.as_posix()] if script.stem == "calldebug" and script.is_file() else module
    words += ["hook", tool]
    if target.address != OWN_BOT:
        words += ["--url", target.address]
    if target.project:
        words += ["--project", target.project]
    if target.given_token:
        words += ["--token-file", token_path.as_posix()]
    return words


def _for_windows(words: list[str]) -> str:
    """Codex uses PowerShell or cmd.exe. Both run an unquoted program with double-quoted words."""
    program, *arguments = words
    is_plain = re.compile(r"[\w:./~-]+").fullmatch
    on_path = shutil.which(name := Path(program).name)
    if not is_plain(program) and on_path and Path(on_path) == Path(program):
        program = name
    if is_plain(program) and not re.search(r'["$`%\\]', "".join(arguments)):
        return " ".join(word if is_plain(word) else f'"{word}"' for word in [program, *arguments])
    _print("This command needs quotes, so it will run only if Codex's shell is PowerShell.")
    return "& " + " ".join("'{}'".format(word.replace("'", "''")) for word in words)


def _with_hooks(file: SettingsFile, tool: str, wanted: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The file's settings, with exactly these handlers of ours, and all else as it was."""
    settings = copy.deepcopy(file.settings)
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict):
        raise file.error('"hooks" is not an object')
    for event in wanted:
        if not isinstance(hooks.setdefault(event, []), list):
            raise file.error(f'"hooks.{event}" is not a list')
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
        words = shlex.split(command.removeprefix("& "))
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
    """Say whether the bot answers. An empty payload makes no event, and tries the token."""
    route = target.path(f"/v1/hooks/{tool}")
    status = Transport(target.url, target.token).post(route, b"{}").status
    if not status:
        return f"No bot answers at {target.url}: start `calldebug-bot serve`, or pass --url."
    if status == 204:
        return f"The bot answers at {target.url}."
    if status == 401:
        return f"The bot at {target.url} needs a token: install again with the right --token."
    return f"{target.url} answered {status}, which a working bot wouldn't: check --url."


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"the key {name!r} appears twice, and one value would be lost")
        fields[name] = value
    return fields
