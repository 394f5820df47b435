"""The real coding agents, each in a project and a home of its own, with only a scripted model.

with ScriptedModel({"Fix it.": [Reply("Done.")]}) as model:
    ClaudeCode(tmp_path, model).run("Fix it.")
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.support.bot_process import wait_for

FOLDER_VARIABLE = "CODING_AGENTS"  # names the folder that `tests/agents/install` has filled
FILES = {
    "cart.py": 'LOGIN = ("shop", "made-up-password")\n'
    + "".join(f"LIMIT_{number} = {number}\n" for number in range(8))
    + "\n\ndef total(prices):\n    return sum(prices) + 1\n",
    "test_cart.py": 'from cart import total\n\nassert total([2, 3]) == 5, "total is off"\n',
}


class Program:
    tool = ""  # as `calldebug install` names it

    def __init__(self, folder, model):
        self.model = model
        self.project, self.home = Path(folder, "project"), Path(folder, "home")
        for made in (self.project, self.home, Path(folder, "tmp")):
            made.mkdir(parents=True)
        self.env = {
            "PATH": os.environ["PATH"],
            "SHELL": "/bin/bash",
            "HOME": str(self.home),
            "TMPDIR": str(Path(folder, "tmp")),
            # The model refuses, and counts, whatever is meant for another host.
            "HTTP_PROXY": model.url,
            "HTTPS_PROXY": model.url,
            "NO_PROXY": "127.0.0.1",
        }
        for name, text in FILES.items():
            (self.project / name).write_text(text)
        subprocess.run(["git", "init", "-q"], cwd=self.project, env=self.env, check=True)
        self.configure()

    def calldebug(self, *arguments):
        command = [sys.executable, "-m", "calldebug", *arguments]
        options = {"cwd": self.project, "env": self.env, "capture_output": True, "text": True}
        return subprocess.run(command, check=True, **options).stdout

    def start(self, prompt, *flags):
        program, *arguments = self.command(flags)
        assert FOLDER_VARIABLE in os.environ, "run these tests with `make test-agents`"
        program = Path(os.environ[FOLDER_VARIABLE], "node_modules", ".bin", program)
        return subprocess.Popen(
            [program, *arguments, "--", prompt],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, prompt, *flags, until=None):
        """The exit code, and all that it printed. Once the file `until` exists, it gets SIGTERM."""
        with self.start(prompt, *flags) as process:
            try:
                if until:
                    wait_for(until.exists, seconds=120)
                    time.sleep(0.5)  # for the transcript, which lags
                    process.terminate()
                printed = process.communicate(timeout=240)[0]
            finally:
                process.kill()
        assert self.model.strays == []
        return process.returncode, printed


class ClaudeCode(Program):
    tool = "claude-code"
    allowed_tools = "Bash,Read,Edit,Agent"  # a call of any other that needs permission is denied

    def configure(self):
        switches = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY")
        self.env |= dict.fromkeys(
            (*switches, "DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER"), "1"
        )
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def command(self, flags):
        options = ["--model", "claude-sonnet-4-5", "--permission-mode", "default"]
        return ["claude", "-p", *options, "--allowedTools", self.allowed_tools, *flags]

    def add_mcp_server(self, name, command, env=None):
        """Returns the flags for `run`. The model calls its tools as `mcp__NAME__TOOL`."""
        self.allowed_tools += f",mcp__{name}"
        server = {"command": command[0], "args": command[1:], "env": env or {}}
        return ["--mcp-config", json.dumps({"mcpServers": {name: server}})]


class Codex(Program):
    tool = "codex"
    sandbox = "danger-full-access"

    def configure(self):
        self.env["SCRIPTED_KEY"] = "made-up"
        (self.home / ".codex").mkdir()
        (self.home / ".codex" / "config.toml").write_text(f"""
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false, daemon_auto_start = false, daemon_updates = false }}
projects."{self.project}".trust_level = "trusted"
[model_providers.scripted]
name = "scripted"
base_url = "{self.model.url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
""")

    def command(self, flags):
        # The second flag stands in for trusting, in `/hooks`, the hooks that the test installed.
        options = ["--sandbox", self.sandbox, "--dangerously-bypass-hook-trust"]
        return ["codex", "exec", *options, *flags]

    def add_mcp_server(self, name, command):
        server = f"mcp_servers.{name}"
        return [
            *("-c", f"{server}.command={json.dumps(command[0])}"),
            *("-c", f"{server}.args={json.dumps(command[1:])}"),
            *("-c", f'{server}.default_tools_approval_mode="approve"'),
        ]


class OpenCode(Program):
    tool = "opencode"

    def configure(self):
        features = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
        self.env |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in features}
        self.env["npm_config_offline"] = "true"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "made-up"},
            "models": {"coder": {"cost": {"input": 3, "output": 15}}},
        }
        self.config = {
            "model": "scripted/coder",
            "enabled_providers": ["scripted"],
            "share": "disabled",
            "provider": {"scripted": provider},
            "permission": {"bash": {"*": "allow", "rm *": "deny", "mv *": "ask"}},
        }

    def command(self, flags):
        self.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(self.config)
        return ["opencode", "run", "--title", "run", *flags]  # a title spares a model request

    def add_mcp_server(self, name, command):
        self.config.setdefault("mcp", {})[name] = {"type": "local", "command": command}
        return []
