"""The `calldebug` command."""

import sys


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    # A hook runs twice for every tool call, so it loads nothing that it can do without. It also
    # keeps away from argparse, whose exit code 2 tells a coding agent to block the tool.
    if arguments[:1] == ["hook"] and arguments[1:] not in (["-h"], ["--help"]):
        import signal

        # Claude Code terminates the hook that tells why it exits. The hook has its own deadline.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

        from calldebug._commands.hooks.hook import forward_and_exit

        forward_and_exit(arguments[1:])

    from calldebug._commands.arguments import run_command

    return run_command(arguments)
