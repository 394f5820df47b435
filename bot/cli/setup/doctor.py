"""`calldebug-bot doctor`: why nothing arrives, and what to do about it."""

import typer


def doctor_command() -> None:
    """Check the settings, Telegram, the port and the database. It posts nothing."""
    import asyncio

    from bot.cli.setup.checks import all_findings
    from formatters.text import visible_line

    async def report() -> int:
        failures = 0
        async for finding in all_findings():
            mark, colour = ("FAIL", "red") if finding.cure else ("ok  ", "green")
            if finding.is_warning:
                mark, colour = "warn", "yellow"
            failures += mark == "FAIL"
            text = f"{finding.subject}: {visible_line(finding.text, 500)}"
            typer.echo(f"{typer.style(mark, fg=colour)} {text}")
            if finding.cure:
                typer.echo(f"     Cure: {visible_line(finding.cure, 500)}")
        return failures

    if asyncio.run(report()):
        raise typer.Exit(1)
