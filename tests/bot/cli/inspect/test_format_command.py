import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from bot.cli.inspect.output import format_command

app = typer.Typer()
app.command()(format_command)

SOURCES = {
    "json": '{\n"a": {"b": [1, "день"]}\n}\n',
    "yaml": "# note\na:\n  b:\n  - 1\n  - день\n",
    "toml": '# note\n[a]\nb = [1, "день"]\n',
}
PROGRAM = "import typer; from bot.cli.inspect.output import format_command as it; typer.run(it)"


def run(source, *arguments):
    return CliRunner().invoke(app, arguments, input=source)


def value_of(source, *arguments):
    result = run(source, *arguments, "--as", "json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("syntax", SOURCES)
def test_each_syntax_is_read_however_it_was_saved(syntax, encoding):
    data = ("\n" + SOURCES[syntax] + "\n").replace("\n", "\r\n").encode(encoding)
    Path(f"in.{syntax}").write_bytes(data)
    assert value_of(data) == value_of("", f"in.{syntax}") == {"a": {"b": [1, "день"]}}


@pytest.mark.parametrize("source", ['{"a": 1}\n\n{"a": 2}', "a: 1\n---\na: 2\n---\n"])
def test_json_lines_and_yaml_documents_become_a_list(source):
    assert value_of(source) == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize("syntax", SOURCES)
def test_a_fence_around_the_input_is_dropped(syntax):
    assert value_of(f"```{syntax}\n{SOURCES[syntax]}```\n") == {"a": {"b": [1, "день"]}}


def test_json_may_have_comments_and_trailing_commas_which_strings_keep():
    assert value_of('// a "note\n{"a": ["//,]", /* b */],}') == {"a": ["//,]"]}


@pytest.mark.parametrize("source", ['{"a": 1}', '[{"a": 1}]'])
def test_a_json_lines_file_of_one_line_is_still_a_list(source):
    Path("in.jsonl").write_text(source)
    assert value_of("", "in.jsonl") == [{"a": 1}]


def test_yaml_is_read_as_version_1_2_with_merges():
    source = "a: &a {on: no, at: 12:30, zip: 007, n: 1e3}\nb: {<<: *a, n: '1', s: \"\\uD83D\"}"
    first = {"on": "no", "at": "12:30", "zip": "007", "n": 1000}
    assert value_of(source) == {"a": first, "b": first | {"n": "1", "s": "\ud83d"}}


def test_the_output_is_yaml_or_toml_for_toml():
    assert run('{"a": {"b": 1}}').stdout == "a:\n  b: 1\n"
    assert run("[a.b]\nday = 2025-01-02").stdout == "[a.b]\nday = 2025-01-02\n"


def test_a_format_that_we_chose_falls_back_to_json_and_says_so():
    result = run("a = [1]", "--path", ".a")
    assert (result.exit_code, json.loads(result.stdout)) == (0, [1])
    assert result.stderr == "TOML can't hold a bare list, only an object, so this is JSON.\n"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("source", "arguments", "reason"),
    [
        ("a = [1]", ["--path", ".a", "--as", "toml"], "TOML can't hold a bare list"),
        ("a: 1", ["--path", ".b"], "Keys there: a."),
        ("a: 1", ["--as", "xml"], "use one of"),
        ("a: 1", ["--as", "json", "--cap", "200"], "leave out --as"),
        ("", ["missing.json"], "missing.json: No such file"),
        (" \n", [], "it is empty"),
        (b"a: 1\nb: \xe4\xe5", [], "line 2 is not UTF-8"),
        ('{"a": 1}\n{"a": }', [], "not JSON at line 2, column 7"),
        ("a = 1\nb =", [], "as TOML"),
        ("a: 1\n b: 2", [], "as YAML, line 2"),
        ("a:\n\tb: 2", [], "indented with a tab"),
        ("a =\xa01", [], "no-break space"),
        ("some\nprose", [], "plain text"),
        ("a: !!python/name:os.getcwd", [], "has no meaning here"),
        ("&a [*a]", [], "no finished anchor"),
        (BOMB, [], "alias bomb"),
        ("[" * 100_000, [], "nested more than 200"),
        ("[" * 201 + "]" * 201, [], "nested more than 200"),
        ("a: " + "[" * 100_000, [], "nesting depth"),
        ("a: " + "[" * 200 + "]" * 200, [], "nested more than 200"),
        ("a = " + "[" * 100_000, [], "nested more than 200"),
        ("a." * 100_000 + "a = 1", [], "nested more than 200"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_bad_input_is_refused_with_its_cause(source, arguments, reason):
    result = run(source, *arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert reason in result.stderr


@pytest.mark.parametrize("name", ["yaml", "json", "toml", "markdown", "table"])
def test_the_deepest_allowed_value_converts(name):
    result = run('{"a":' * 200 + '"bottom"' + "}" * 200, "--as", name, "--lines", "0")
    assert result.exit_code == 0
    assert name == "table" or "bottom" in result.stdout


@pytest.mark.parametrize("source", ['{"a": 1, "a": 2}', "a: 1\na: 2"])
def test_a_repeated_key_is_not_dropped_in_silence(source):
    assert "repeated key: 'a'" in run(source).stderr


def test_cap_previews_a_chats_block_with_its_notes():
    result = run(json.dumps({"rows": list(range(999)), "token": "canary"}), "--cap", "200")
    assert len(result.stdout.rstrip()) <= 200
    assert "canary" not in result.stdout
    assert "1 masked" in result.stderr


def test_a_pipe_gets_plain_text_and_nothing_heavy_is_imported():
    command = [sys.executable, "-X", "importtime", "-c", PROGRAM]
    result = subprocess.run(command, input=b'{"a": "\\u001b[2J"}', capture_output=True, check=True)
    assert result.stdout == b'a: "\\e[2J"\n'
    imported = {line.split("|")[-1].strip() for line in result.stderr.decode().splitlines()}
    assert not imported & {"aiogram", "sqlalchemy", "jsonpath", "PIL"}


def test_a_terminal_gets_colour():
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    command = [sys.executable, "-c", PROGRAM]
    subprocess.run(command, input=b"name: 1", stdout=theirs, env=environment, check=True)
    shown = os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    assert b"\x1b[" in shown
    assert b"name" in shown
