"""`python -m tests.agents.record [NAME...]` records the scenarios anew, for the quick tests.

A recording is JSON Lines: what the model counted, then each hook and each record of a transcript,
in the order in which they came. The programs' own prose, and what nothing reads, are left out.
"""

import json
import re
import shlex
import sys
import tempfile
from pathlib import Path

from tests.agents.model import ScriptedModel
from tests.agents.scenarios import SCENARIOS, play

RECORDINGS = Path(__file__).parents[1] / "samples" / "coding-agents"
ROOT = "/recorded"
_SPY = """
import glob, json, os, sys
home = os.environ["HOME"]
files = glob.glob(home + "/.claude/projects/**/*.json*", recursive=True)
files += glob.glob(home + "/.codex/sessions/**/*.jsonl", recursive=True)
line = {"hook": json.load(sys.stdin), "sizes": {file: os.path.getsize(file) for file in files}}
open(home + "/spied", "a").write(json.dumps(line) + "\\n")
"""
_SPY_PLUGIN = """
import { appendFileSync } from "node:fs";
const names = ["config", "chat.message", "chat.params", "experimental.chat.system.transform", "event", "dispose"];
const spy = (hook) => async (...given) =>
  appendFileSync(process.env.HOME + "/spied", JSON.stringify({ hook, given }) + "\\n");
export const Spy = async () => Object.fromEntries(names.map((name) => [name, spy(name)]));
"""  # noqa: E501
_KEPT = re.compile(
    "user|assistant|cost-state|queue-operation|api-request-shape|session_meta|response_item"
    "|token_usage_record|task_.*|turn_aborted|item_completed"
    r"|message\.(part\.)?updated|session\.(idle|error)|permission\..*"
)
_NEVER_READ = re.compile(
    "(parentU|u)uid|isSidechain|userType|entrypoint|cwd|sessionId|version|gitBranch|permission_?[mM]ode"
    "|server_tool_use|service_tier|cache_creation|inference_geo|iterations|speed|fallback_credit"
    "|stop_details|request(Ref|edModel)|promptCacheRequested|perTurnEffort|madeBy|apiBlockIndex"
    "|sourceTool.*|permissionDecision|toolUseResult|modelUsage|context_window|input_schema"
    "|(turn|thread)_token_usage|internal_chat.*|(root_turn|thread)_id|parsed_cmd|.*_at_ms|ordinal"
    "|outputFile|snapshot|path|filediff|provider|capabilities|options|limit|response(Headers|Body)"
)


def record(scenario):
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(scenario.scripts) as model:
        program = scenario.program(folder, model)
        _install_spy(program)
        play(scenario, program)
        lines = [{"usages": model.usages}, *_in_order(program.home / "spied")]
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    for actual, shown in ((folder, ROOT), (re.sub(r"\W|_", "-", folder), "-recorded")):
        text = text.replace(actual, shown).replace(actual.lstrip("/"), shown.lstrip("/"))
    (RECORDINGS / f"{scenario}.jsonl").write_text(_with_short_ids(text))


def _with_short_ids(text):
    ids = {}
    long_id = r"[0-9a-f]{8}-[0-9a-f-]{27}|(?<=[a-z]{3}_)[0-9a-f]{12}\w{14}"
    return re.sub(long_id, lambda found: ids.setdefault(found[0], f"id{len(ids)}"), text)


def _install_spy(program):
    program.calldebug("install", program.tool, "--url", program.model.url)
    [file] = (file for file in program.project.glob(".[co]*/**/*") if file.is_file())
    if program.tool == "opencode":
        file.write_text(_SPY_PLUGIN)
        return
    settings = json.loads(file.read_text())
    for [group] in settings["hooks"].values():
        group["hooks"][0]["command"] = "trap '' TERM; " + shlex.join([sys.executable, "-c", _SPY])
    file.write_text(json.dumps(settings))


def _in_order(spied):
    read = {}
    for line in map(json.loads, spied.read_text().splitlines()):
        for file, size in line.pop("sizes", {}).items():
            content, start = Path(file).read_bytes(), read.get(file, 0)
            if file.endswith(".meta.json"):
                size = len(content) if size else 0  # it is rewritten, and not added to
            read[file] = max(start, size)
            records = [json.loads(text) for text in content[start:size].splitlines()]
            if kept := [_slim(record) for record in records if _is_kept(record)]:
                yield {"file": file, "records": kept}
        if line["hook"] == "config":
            line["given"] = [{"mcp": dict.fromkeys(line["given"][0].get("mcp", {}))}]
        if line["hook"] != "event" or _is_kept(line["given"][0]["event"]):
            yield _slim(line)


def _is_kept(record):
    kind = record["payload"]["type"] if record.get("type") == "event_msg" else record.get("type")
    return kind is None or _KEPT.fullmatch(kind)


def _slim(value, name=""):
    if isinstance(value, dict):
        is_kept = lambda key: not _NEVER_READ.fullmatch(key) or name == "metadata"  # noqa: E731
        return {key: _slim(part, key) for key, part in value.items() if is_kept(key)}
    if isinstance(value, list):
        return [_slim(part, name) for part in (value[:2] if name == "tools" else value)]
    if not isinstance(value, str):
        return value
    if name in ("system", "tools") or (name == "description" and len(value) > 40):
        return "[trimmed]"
    value = re.sub(
        r"(?s)<(note|usage|output-file)>.*?</\1>|(?<=cut off).*|(?<=revoked.)\n\n.*", "", value
    )
    return "[trimmed]" if len(value) > 420 or value.startswith(("You are", "<env")) else value


if __name__ == "__main__":
    RECORDINGS.mkdir(exist_ok=True)
    for wanted in SCENARIOS:
        if str(wanted) in sys.argv[1:] or not sys.argv[1:]:
            record(wanted)
