"""`calldebug-bot token`, and agents that use its tokens, as real processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.bot_process import BotProcess, run_bot_command, wait_for
from tests.support.postgres import postgres_database
from tests.support.running_bot import environment

pytestmark = pytest.mark.slow
MASTER = "the-token-of-the-bot"
NOTE = "import calldebug, os; calldebug.emit('note', name=os.environ['WHO']); calldebug.flush(1)"


def add(project, env):
    [token] = run_bot_command("token", "add", project, env=env).stdout.splitlines()
    return token


def notes(env):
    lines = run_bot_command("export", env=env).stdout.splitlines()
    return [(event["name"], event["project"]) for event in map(json.loads, lines)]


def test_a_token_is_added_and_revoked_on_every_replica_within_five_seconds():
    def statuses():
        headers = {"Authorization": f"Bearer {token}"}
        return {bot.http.post("/v1/events", json=note, headers=headers).status_code for bot in bots}

    note = {"kind": "note"}
    with postgres_database() as url:
        envs = [environment(CALL_DATABASE_URL=url, CALL_WEBHOOK_TOKEN=MASTER) for _ in range(2)]
        with BotProcess(envs[0]) as one, BotProcess(envs[1]) as two:
            bots, token = [one.ready(), two.ready()], add("shop", envs[0])
            wait_for(lambda: statuses() == {202}, seconds=5)
            listed = run_bot_command("token", "list", env=envs[0]).stdout
            assert "shop\t" in listed
            assert run_bot_command("token", "revoke", "shop", env=envs[0]).returncode == 0
            wait_for(lambda: statuses() == {401}, seconds=5)
            assert token not in listed + one.log + two.log
            assert "has no token" in run_bot_command("token", "revoke", "shop", env=envs[0]).stderr


def test_run_keeps_a_project_token_to_its_command_and_serve_refuses_it():
    env = environment()
    token = add("shop", env)
    agent = env | {"CALL_WEBHOOK_TOKEN": token, "WHO": "agent"}
    published = "from calldebug._sending.own_bot import own_bots; print(list(own_bots()))"
    done = run_bot_command("run", "--", sys.executable, "-c", f"{NOTE}; {published}", env=agent)
    assert env["CALL_PORT"] in done.stdout and token not in done.stdout + done.stderr
    with BotProcess(env | {"CALL_WEBHOOK_TOKEN": MASTER}) as bot:
        bot.ready()
        run_bot_command("run", "--", sys.executable, "-c", NOTE, env=agent)
        subprocess.run([sys.executable, "-c", NOTE], env=os.environ | agent | {"CALL_DEBUG": "1"})
    assert notes(env) == [("agent", "shop")] * 3
    assert "is a project's token" in run_bot_command("serve", env=agent).stderr
    assert not [file for file in Path().glob("bot.db*") if token.encode() in file.read_bytes()]


def test_spooled_events_are_sent_only_with_a_token_of_their_project():
    def report(who, token):
        own = {"WHO": who, "CALL_WEBHOOK_TOKEN": token, "CALL_URL": bot.url}
        subprocess.run([sys.executable, "-c", NOTE], env=os.environ | own, check=True)

    env = environment(CALL_WEBHOOK_TOKEN=MASTER)
    bot = BotProcess(env)
    report("spooled", add("shop", env))
    with bot:
        bot.ready()
        report("other", add("bank", env))
        report("own", add("shop", env))
    assert notes(env) == [("other", "bank"), ("spooled", "shop"), ("own", "shop")]
