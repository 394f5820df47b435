"""The `calldebug-bot` command. Each subcommand imports what it needs only when it runs."""

from typing import Annotated

import typer

from bot.cli.inspect.output import format_command
from bot.cli.inspect.queries import (
    copy_command,
    diff_command,
    errors_command,
    export_command,
    find_command,
    issues_command,
    mcp_command,
    runs_command,
    show_command,
    summary_command,
)
from bot.cli.serve import recorder_command, run_command, serve_command
from bot.cli.setup.commands import doctor_command, init_command
from bot.cli.tokens import token_app

app = typer.Typer(
    help="See your AI agent's runs, calls and failures in Telegram.",
    no_args_is_help=True,
    add_completion=False,
    # A rich traceback would print the token among the locals.
    pretty_exceptions_enable=False,
)
app.command("serve")(serve_command)
app.command("run", context_settings={"allow_interspersed_args": False})(run_command)
app.command("init")(init_command)
app.command("doctor")(doctor_command)
app.command("runs")(runs_command)
app.command("errors")(errors_command)
app.command("issues")(issues_command)
app.command("summary")(summary_command)
app.command("find")(find_command)
app.command("show")(show_command)
app.command("diff")(diff_command)
app.command("export")(export_command)
app.command("copy")(copy_command)
app.command("mcp")(mcp_command)
app.command("format")(format_command)
app.command("recorder")(recorder_command)
app.add_typer(token_app, name="token")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"calldebug-bot {version('calldebug-bot')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    app(prog_name="calldebug-bot")
