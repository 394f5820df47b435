"""The command line of `calldebug`."""

import argparse
import io
import sys

from calldebug._commands.target import CommandError, Target, printable

_CODING_AGENTS = ("claude-code", "codex", "opencode")


def run_command(argv: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    if options.command == "mcp":
        server = options.server[1:] if options.server[:1] == ["--"] else options.server
        if not server:
            parser.error("name the server's command: calldebug mcp -- SERVER [ARGUMENT ...]")
        return _proxy(server, options)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(options)
    except CommandError as error:
        print(f"calldebug: {printable(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _run(options: argparse.Namespace) -> int:
    if options.command == "send":
        from calldebug._commands.send import send

        return send(options.file, _target(options), store_only=options.store_only)

    from calldebug._commands.hooks.install import install, uninstall

    if options.command == "install":
        install(options.tool, _target(options), for_user=options.user)
    else:
        uninstall(options.tool, for_user=options.user)
    return 0


def _proxy(server: list[str], options: argparse.Namespace) -> int:
    from calldebug._commands.mcp_proxy import proxy_and_exit

    try:
        target = _target(options)
    except CommandError as error:
        # A bad setting of ours must not cost the agent its server.
        print(f"calldebug: calls are not reported, as {printable(error)}", file=sys.stderr)
        target = None
    proxy_and_exit(server, target, options.name)


def _target(options: argparse.Namespace) -> Target:
    return Target(options.url, options.token, options.project, options.token_file)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import distributions  # slow to import

        # The bot's distribution holds this package too.
        found = [*distributions(name="calldebug"), *distributions(name="calldebug-bot")]
        print(f"calldebug {found[0].version if found else '(not installed)'}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    bot = argparse.ArgumentParser(add_help=False)
    bot.add_argument("--url", help="the bot's address (default: CALL_URL, or your running bot)")
    bot.add_argument("--token", help="the webhook's token (default: CALL_WEBHOOK_TOKEN)")
    bot.add_argument("--token-file", metavar="PATH", help="a file that holds the token")
    bot.add_argument("--project", help="the project's name (default: CALL_PROJECT)")
    tool = argparse.ArgumentParser(add_help=False)
    tool.add_argument("tool", choices=_CODING_AGENTS)
    scope = argparse.ArgumentParser(add_help=False, parents=[tool])
    scope.add_argument("--user", action="store_true", help="for every project, not just this one")

    parser = argparse.ArgumentParser(
        prog="calldebug", description="Report what an agent does to a calldebug bot."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, purpose: str, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, parents=parents)

    send = add("send", "post events from a file or stdin", bot)
    send.add_argument("file", nargs="?", default="-", metavar="FILE", help="JSON or JSON Lines")
    send.add_argument(
        "--store-only", action="store_true", help="store the events without sending messages"
    )
    mcp = add("mcp", "run a stdio MCP server and report its tool calls", bot)
    mcp.usage = "calldebug mcp [OPTION ...] -- SERVER [ARGUMENT ...]"
    mcp.add_argument("--name", help="what messages call the server (default: its own name)")
    mcp.add_argument("server", nargs=argparse.REMAINDER, help="the server's command")
    add("hook", "forward a coding agent's hook from stdin; always exits 0", tool, bot)
    add("install", "add the hooks to a coding agent's settings", scope, bot)
    add("uninstall", "remove the hooks from a coding agent's settings", scope)
    return parser
