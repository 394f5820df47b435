"""Shows a file edit as a diff. Start the bot with CALL_FORMATTERS=examples/diff_formatter.py."""

import difflib

CONTEXT_LINES = 2


def edit_as_diff(arguments):
    """Claude Code's `Edit`, or the MCP filesystem server's `edit_file`. None for anything else."""
    if not isinstance(arguments, dict):
        return None
    if "old_string" in arguments and "new_string" in arguments:
        edits = [(arguments["old_string"], arguments["new_string"])]
        others = arguments.keys() - {"old_string", "new_string", "file_path"}
    elif "edits" in arguments:
        edits = [(edit["oldText"], edit["newText"]) for edit in arguments["edits"]]
        others = arguments.keys() - {"edits", "path"}
    else:
        return None

    # Masking can leave both sides the same, and a file's name alone would hide that.
    if not edits or any(old == new for old, new in edits):
        return None

    lines = [str(arguments.get("file_path") or arguments.get("path") or "(no path)")]
    lines += [f"{name}: {arguments[name]}" for name in sorted(others)]
    for old, new in edits:
        diff = difflib.unified_diff(old.split("\n"), new.split("\n"), n=CONTEXT_LINES, lineterm="")
        # The line numbers count from the edit and not from the file, so they would mislead.
        lines += ["@@" if line.startswith("@@") else line for line in list(diff)[2:]]
    return "\n".join(lines)


def setup(renderer):
    renderer.register("*[Ee]dit*", edit_as_diff, on="input", language="diff")
