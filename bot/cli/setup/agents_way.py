"""`doctor`'s check that an agent started from this shell would get through, by the same code."""

from bot.cli.setup.findings import Finding
from bot.settings import Settings
from calldebug._commands.target import CommandError, Target
from calldebug._sending.own_bot import OWN_BOT, own_bots
from calldebug._sending.transport import Transport


def agents_way(settings: Settings, *, is_running: bool) -> Finding:
    try:
        target = Target()
    except CommandError as error:
        return Finding("agents", str(error), "correct CALL_URL or CALL_WEBHOOK_TOKEN")
    way = "CALL_DEBUG=1" if target.address == OWN_BOT else "CALL_URL"
    cure = f"give them CALL_URL={settings.local_url} and the bot's CALL_WEBHOOK_TOKEN"
    if target.address == OWN_BOT:
        untrusted: list[str] = []
        is_found = next(own_bots(untrusted.append), None) is not None
        if untrusted and not is_found:
            problem, _, cure = untrusted[0].rpartition(". ")
            return Finding("agents", problem, cure)
        if not is_running and not is_found:
            return Finding("agents", f"{way} will reach the bot once `calldebug-bot serve` runs")
        if target.url != settings.local_url:
            where = f"another bot, at {target.url}" if is_found else f"{target.url}, not to the bot"
            return Finding("agents", f"{way} leads to {where}", cure)
    else:
        cure = f"unset CALL_URL, or {cure}"
    # An empty batch stores nothing, and unlike /healthz it tries the token.
    reply = Transport(target.url, target.token).post(target.path("/v1/events"), b"[]", timeout=5)
    if not (status := reply.status):
        text = f"{way} leads to {target.url}, which is away ({reply.error})"
        return Finding("agents", text, reply.hint)
    if status != 202:
        return Finding(
            "agents", f"{way} leads to {target.url}, which refuses them ({status})", cure
        )
    return Finding("agents", f"{way} reaches the bot at {target.url}")
