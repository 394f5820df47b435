import json
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from calldebug._cli import main
from calldebug._commands.hooks.install import _for_windows, _is_ours, outdated_installs
from calldebug._sending import own_bot
from tests.support.recorder import Recorder

CLAUDE = Path(".claude/settings.local.json")
THEIRS = {
    "env": {"NAME": "день", "API_KEY": "canary"},
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "echo calldebug hook claude-code"}]}],
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "http", "url": "x"}]}],
        "SessionStart": [{"hooks": [{"command": "calldebug hook claude-code && say 'hi"}]}],
    },
    "model": "m",
}


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "my home"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "my home"


@pytest.fixture
def bot():
    with Recorder() as recorder:
        yield recorder


def install(bot, *flags, tool="claude-code"):
    return main(["install", tool, "--url", bot.url, *flags])


def write(content):
    CLAUDE.parent.mkdir()
    CLAUDE.write_bytes(content)


def commands(path=CLAUDE, event="PostToolUse"):
    groups = json.loads(path.read_bytes())["hooks"][event]
    return [handler["command"] for group in groups for handler in group["hooks"]]


@pytest.mark.parametrize(
    ("tool", "flags", "path"),
    [
        ("claude-code", [], CLAUDE),
        ("claude-code", ["--user"], "../my home/.claude/settings.json"),
        ("codex", [], ".codex/hooks.json"),
        ("codex", ["--user"], "../my home/.codex/hooks.json"),
    ],
)
def test_hooks_go_into_the_tools_own_file_and_come_out_again(bot, tool, flags, path, capsys):
    assert install(bot, *flags, tool=tool) == 0
    [command] = commands(Path(path))
    assert Path(shlex.split(command)[0]).is_absolute()
    assert f'+            "command": "{command}"' in capsys.readouterr().out
    assert main(["uninstall", tool, *flags]) == 0
    assert not Path(path).exists()


def test_the_written_command_works_in_an_empty_environment_and_holds_no_token(bot, capsys):
    bot.token = "s3cret"
    Path("json.py").write_text("raise SystemExit(2)")
    install(bot, "--token", "s3cret", "--project", "it's $mine")
    [command] = commands()
    subprocess.run(command, shell=True, env={}, input=b'{"a": 1}', check=True)

    assert json.loads(bot.requests[-1].body)["a"] == 1
    assert bot.requests[-1].path.endswith("?project=it%27s+%24mine")
    assert bot.requests[-1].headers["authorization"] == "Bearer s3cret"
    assert "s3cret" not in CLAUDE.read_text() + capsys.readouterr().out
    token_file = Path(shlex.split(command)[-1])
    assert token_file.stat().st_mode & 0o077 == 0
    assert not token_file.is_relative_to(Path.cwd())
    main(["uninstall", "claude-code"])
    assert not token_file.exists()


def test_a_password_in_the_address_is_not_written(bot):
    assert main(["install", "codex", "--url", bot.url.replace("//", "//me:pw@")]) == 1
    assert list(Path().iterdir()) == []


def test_claude_code_gets_no_hook_that_could_deny_a_tool(bot):
    install(bot)
    assert "PermissionRequest" not in json.loads(CLAUDE.read_text())["hooks"]


@pytest.mark.parametrize(
    ("indent", "newline", "encoding"),
    [(2, "\n", "utf-8"), (4, "\r\n", "utf-8-sig"), ("\t", "\r\n", "utf-16")],
)
def test_uninstall_gives_back_the_same_bytes(bot, indent, newline, encoding, capsys):
    text = json.dumps(THEIRS, indent=indent, ensure_ascii=False) + "\n"
    write(original := text.replace("\n", newline).encode(encoding))
    CLAUDE.chmod(0o600)
    install(bot)
    installed = json.loads(CLAUDE.read_bytes())
    assert installed["env"] == THEIRS["env"]
    assert installed["hooks"]["Stop"][:-1] == THEIRS["hooks"]["Stop"]
    assert "canary" not in capsys.readouterr().out
    main(["uninstall", "claude-code"])
    assert CLAUDE.read_bytes() == original
    assert CLAUDE.stat().st_mode & 0o777 == 0o600


def test_installing_twice_changes_nothing(bot, capsys):
    install(bot)
    first = CLAUDE.read_bytes()
    install(bot)
    assert CLAUDE.read_bytes() == first
    assert "already" in capsys.readouterr().out


def test_installing_from_elsewhere_replaces_the_command_and_keeps_its_matcher(bot, monkeypatch):
    install(bot, "--project", "old")
    settings = json.loads(CLAUDE.read_text())
    settings["hooks"]["PostToolUse"][0]["matcher"] = "Bash"
    CLAUDE.write_text(json.dumps(settings))
    script = Path("calldebug").absolute()
    script.touch()
    monkeypatch.setattr(sys, "argv", ["calldebug"])
    install(bot)
    assert commands() == [f"{script} hook claude-code --url {bot.url}"]
    assert json.loads(CLAUDE.read_text())["hooks"]["PostToolUse"][0]["matcher"] == "Bash"


def test_a_linked_file_stays_a_link(bot, tmp_path):
    (tmp_path / "dotfile").write_text("")
    CLAUDE.parent.mkdir()
    CLAUDE.symlink_to(tmp_path / "dotfile")
    install(bot)
    assert CLAUDE.is_symlink()
    assert commands(tmp_path / "dotfile")


@pytest.mark.parametrize(
    "content",
    [b'{"a": 1,}', b"// mine\n{}", b"[]", b'{"hooks": []}', b'{"a": 1, "a": 2}', b"\xff{}"],
)
def test_a_file_that_cannot_be_parsed_is_left_alone(bot, content, capsys):
    write(content)
    assert install(bot) == 1
    assert main(["uninstall", "claude-code"]) == 1
    assert CLAUDE.read_bytes() == content
    assert f"left {CLAUDE.absolute()} alone" in capsys.readouterr().err


def test_uninstall_with_nothing_installed_writes_nothing(capsys):
    assert main(["uninstall", "codex"]) == 0
    assert list(Path().iterdir()) == []
    assert "no calldebug hooks" in capsys.readouterr().out


def test_install_says_whether_the_bot_answers(bot, capsys):
    def last_line():
        assert install(bot) == 0
        return capsys.readouterr().out.splitlines()[-1]

    assert last_line() == f"The bot answers at {bot.url}."
    bot.token = "t0ken"
    assert "needs a token" in last_line()
    bot.set_mode("down")
    assert last_line().startswith("No bot answers")


def test_with_no_address_the_hook_is_left_to_find_the_bot_each_time(bot, monkeypatch):
    monkeypatch.setattr(own_bot, "own_bots", lambda: iter([(bot.url, "found")]))
    main(["install", "claude-code"])
    assert commands()[0].endswith(" hook claude-code")
    assert bot.requests[-1].headers["authorization"] == "Bearer found"


@pytest.mark.parametrize(
    ("flags", "folder"), [([], ".opencode"), (["--user"], "../my home/.config/opencode")]
)
def test_the_opencode_plugin_is_one_file_that_comes_out_again(bot, flags, folder, capsys):
    plugin = Path(folder, "plugins", "calldebug.js")
    for _ in range(2):
        assert install(bot, *flags, "--project", 'a "b" \\1', tool="opencode") == 0
    assert "already" in capsys.readouterr().out
    assert json.dumps(["--project", 'a "b" \\1'])[1:] in plugin.read_text()
    assert main(["uninstall", "opencode", *flags]) == 0
    assert not plugin.exists()


def test_a_plugin_of_the_same_name_that_is_not_ours_is_left_alone(bot):
    plugin = Path(".opencode/plugins/calldebug.js")
    plugin.parent.mkdir(parents=True)
    plugin.write_text("// mine")
    assert (install(bot, tool="opencode"), main(["uninstall", "opencode"])) == (1, 1)
    assert (plugin.read_text(), list(outdated_installs())) == ("// mine", [])


def test_an_install_is_outdated_only_if_another_would_add_something(bot):
    write(json.dumps(THEIRS).encode())
    assert list(outdated_installs()) == []
    install(bot)
    install(bot, "--user", tool="opencode")
    assert list(outdated_installs()) == []

    settings = json.loads(CLAUDE.read_text())
    del settings["hooks"]["SessionEnd"]
    CLAUDE.write_text(json.dumps(settings))
    plugin = Path.home() / ".config/opencode/plugins/calldebug.js"
    plugin.write_text(plugin.read_text().replace("dispose", "older"))
    assert list(outdated_installs()) == [
        (CLAUDE.absolute(), "calldebug install claude-code"),
        (plugin, "calldebug install opencode --user"),
    ]


@pytest.mark.parametrize(
    ("program", "project", "expected"),
    [
        (
            "C:/Users/Zoë~1/calldebug.exe",
            "a",
            "C:/Users/Zoë~1/calldebug.exe hook codex --project a",
        ),
        ("C:/on path/calldebug.exe", "a b", 'calldebug.exe hook codex --project "a b"'),
        (
            "C:/O'Neil Ó/calldebug.exe",
            "a",
            "& 'C:/O''Neil Ó/calldebug.exe' 'hook' 'codex' '--project' 'a'",
        ),
        ("C:/calldebug.exe", "$a", "& 'C:/calldebug.exe' 'hook' 'codex' '--project' '$a'"),
    ],
)
def test_codex_on_windows_gets_a_command_that_its_shell_can_start(
    program, project, expected, monkeypatch, capsys
):
    monkeypatch.setattr("shutil.which", lambda _: "C:/on path/calldebug.exe")
    command = _for_windows([program, "hook", "codex", "--project", project])
    assert command == expected
    assert _is_ours({"command": command}, "codex")
    assert ("PowerShell" in capsys.readouterr().out) == command.startswith("&")


def test_the_version_is_that_of_the_distribution(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"calldebug {version('calldebug-bot')}\n"


@pytest.mark.parametrize(("stated", "is_refused"), [("2.1.100", True), ("2.1.101", False)])
def test_a_claude_code_that_would_ignore_the_file_is_refused(
    bot, monkeypatch, capsys, stated, is_refused
):
    Path("claude").write_text(f"#!/bin/sh\necho '{stated} (Claude Code)'")
    Path("claude").chmod(0o700)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert (bool(install(bot)), CLAUDE.exists()) == (is_refused, not is_refused)
    assert ("2.1.100 would ignore" in capsys.readouterr().err) == is_refused
