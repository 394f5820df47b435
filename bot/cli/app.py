"""The `calldebug-bot` command. Each subcommand imports what it needs only when it runs."""

import typer

from bot.cli.desk.format import format_command
from bot.cli.desk.stored import export_command, show_command
from bot.cli.run.command import run_command
from bot.cli.serve import serve_command
from bot.cli.setup.doctor import doctor_command
from bot.cli.setup.init import init_command

app = typer.Typer(
    help="Your AI agent's calls, as YAML in Telegram.",
    no_args_is_help=True,
    add_completion=False,
    # A rich traceback would print the token among the locals.
    pretty_exceptions_enable=False,
)
app.command("serve")(serve_command)
app.command("run", context_settings={"allow_interspersed_args": False})(run_command)
app.command("init")(init_command)
app.command("doctor")(doctor_command)
app.command("export")(export_command)
app.command("show")(show_command)
app.command("format")(format_command)


def main() -> None:
    app(prog_name="calldebug-bot")
