"""What a chat gets: /subscribe, /unsubscribe, /level, /mute, /expect, /summary and /status."""

import re

from domain.alerting.silence import due_after
from domain.alerting.sounds import Sounds
from domain.summary import DEFAULT_PERIOD
from domain.text import read_period, storable
from formatters.html import code
from formatters.telegram.bot_messages import expectation_facts, period_text, quiet_lines
from formatters.telegram.period_summary import summary_html
from formatters.telegram.summaries import INDENT, moment
from formatters.text import plural
from handlers.chat.access import Refused, includes
from handlers.chat.commands.browsing import refresh_button, snapshot
from handlers.chat.request import Answer, Request, say
from handlers.chat.wording import LEVELS, ago, projects_text, typed_project, wrong_tokens_text
from handlers.views.messages import Outgoing, ReplyButton, button
from store.chats import destinations, expectations, notices, outbox, states
from store.chats.destinations import ALL_PROJECTS, Destination
from store.db import state
from store.rows import Level

SCHEDULES = {"daily": 86400, "weekly": 7 * 86400, "off": 0}
_DEFAULT_MUTE_SECONDS = 3600
_LONGEST_DAYS = 365
_MOST_PATTERNS = 10
_RUN_MUTED = (
    "Run muted: only its result will arrive, silently. To undo this, press More under the run."
)
_MOST_EXPECTED = 25  # their list must fit one message
_RUNS_SEARCHED = 500
_EXPECT_USAGE = "<code>/expect NAME every 1d</code>, or <code>/expect NAME off</code>"
_EXPECT_ARGUMENT = re.compile(r"(?P<name>.*\S)\s+(?:off|every\s+(?P<every>\S.*))", re.IGNORECASE)


def subscribe(request: Request, argument: str) -> Answer:
    access, connection = request.access, request.connection
    member, address = access.require_member(), access.origin.address
    project = storable(typed_project(argument))
    if project and not includes(member.scope, project):
        raise Refused(f"You were invited to {projects_text(member.scope)} only.")
    before = destinations.find(connection, address)
    if before and before.is_configured:
        return say(f"This {access.place} is in the bot's settings, so it gets all projects.")
    for one in [project] if project or member.scope is None else member.scope:
        # Taking over another's subscription would end it when this member is revoked.
        if member.is_owner or before is None or one not in before.projects:
            destinations.subscribe(connection, address, one, member.user)
    after = destinations.find(connection, address) or Destination(address)
    lines = [f"✅ This {access.place} gets {projects_text(after.scope)}, at level {after.level}."]
    if project and after.scope is None:
        lines.append("For this project alone, send /unsubscribe and then subscribe again.")
    elif project and not request.member_reader.within(project).lists.projects(1):
        lines.append(f"No event has come for {code(project)} yet.")
        if project in LEVELS:
            lines.append(f"If you meant the level, send <code>/level {project}</code>.")
        # A group may not learn the names of projects that it doesn't get.
        if access.origin.is_private and (known := request.member_reader.lists.projects(10)):
            lines.append(f"Projects so far: {projects_text(frozenset(known))}.")
    if after.muted_until > request.now:
        lines.append(f"It is muted until {moment(after.muted_until)}: /unmute ends that.")
    return say("\n".join(lines))


def unsubscribe(request: Request, argument: str) -> Answer:
    access, connection = request.access, request.connection
    member, project = access.require_member(), storable(typed_project(argument))
    ended = 0
    for destination in access.require_here():
        for one in destination.projects:
            if project in (ALL_PROJECTS, one) and includes(member.scope, one):
                ended += destinations.unsubscribe(connection, destination.address, one)
    left = [found for one in access.here if (found := destinations.find(connection, one.address))]
    if not left:
        return say(f"Unsubscribed. Nothing more will be sent to this {access.place}.")
    if any(one.is_configured for one in left):
        return say(
            f"This {access.place} is in <code>TELEGRAM_DEBUG_CHAT_ID</code>, so it gets all "
            "projects. Take it out there, or use /mute or /level."
        )
    outcome = "Unsubscribed." if ended else "You have no such subscription to end here."
    return say(f"{outcome} This {access.place} still gets {projects_text(left[0].scope)}.")


def level(request: Request, argument: str) -> Answer:
    if not argument:
        return Answer([_level_message(request.access.require_here()[0].level)])
    changeable = request.access.changeable()
    chosen = next((one for one in LEVELS if one == argument.lower()), None)
    if chosen is None:
        raise Refused(f"There is no level {code(argument)}: use calls, runs or errors.")
    for destination in changeable:
        destinations.set_level(request.connection, destination.address, chosen)
    return Answer([_level_message(chosen)], toast=f"Level: {chosen}", in_place=True)


def choose_level(request: Request, place: int) -> Answer:
    return level(request, dict(enumerate(LEVELS)).get(place, "?"))


def _level_message(current: Level) -> Outgoing:
    lines = [f"Level: <b>{current}</b>", *(f"{name} — {what}" for name, what in LEVELS.items())]
    buttons = [
        button(f"✓ {level}" if level == current else level, ReplyButton.LEVEL, place)
        for place, level in enumerate(LEVELS)
    ]
    return Outgoing("\n".join(lines), [buttons])


def mute(request: Request, argument: str) -> Answer:
    changeable = request.access.changeable()
    until = request.now + (
        _typed_seconds(argument, "mute for") if argument else _DEFAULT_MUTE_SECONDS
    )
    for destination in changeable:
        destinations.mute(request.connection, destination.address, until)
    return say(f"🔕 Muted until {moment(until)}. Events are still stored, and /unmute ends it.")


def _typed_seconds(argument: str, purpose: str) -> float:
    seconds = read_period(argument) or 0
    if not 1 <= seconds <= _LONGEST_DAYS * 86400:
        raise Refused(
            f"Can't {purpose} {code(argument)}: give a time such as 30m, 2h or 1d, "
            f"up to {_LONGEST_DAYS}d."
        )
    return seconds


def unmute(request: Request, _argument: str) -> Answer:
    changeable = request.access.changeable()
    missed = sum(destinations.unmute(request.connection, one.address) for one in changeable)
    if missed:
        return say(f"🔔 Unmuted. You missed {plural(missed, 'event')}: see /runs and /errors.")
    if any(one.muted_until > request.now for one in changeable):
        return say("🔔 Unmuted. You missed nothing.")
    return say(f"This {request.access.place} was not muted.")


def mute_run(request: Request, number: int, muted: int) -> Answer:
    access = request.access
    run = request.run(number)
    if not includes(access.require_member().scope, run.project):
        raise Refused("You weren't invited to this run's project.")
    for destination in access.require_here():
        destinations.mute_run(request.connection, destination.address, number, muted=bool(muted))
    toast = _RUN_MUTED if muted else "The run is unmuted."
    # Delivery redraws a live card, but not a snapshot.
    is_snapshot = refresh_button(number).data in request.buttons
    redrawn = [snapshot(request, run, is_muted=bool(muted))] if is_snapshot else []
    return Answer(redrawn, toast, in_place=True)


def summary(request: Request, argument: str) -> Answer:
    if (every := SCHEDULES.get(argument.lower())) is None:
        seconds = _typed_seconds(argument or DEFAULT_PERIOD, "sum up")
        return say(summary_html(request.reader.summary(seconds, request.now)))
    changeable = request.access.changeable()
    for destination in changeable:
        notices.take(request.connection, destination.address, "summary")
    if not every:
        return say("No summary is scheduled here any more.")
    notices.add(request.connection, changeable[0].address, "summary", every, request.now + every)
    first = moment(request.now + every)
    return say(f"📊 A summary will come {argument.lower()}, silently. The first is due {first}.")


def status(request: Request, _argument: str) -> Answer:
    access, connection, now = request.access, request.connection, request.now
    lines = [line for one in access.here for line in _destination_lines(request, one)]
    if not lines:
        lines.append(f"This {access.place} is not subscribed: send /subscribe.")
    last = request.reader.lists.last_heard()
    lines.append(f"Last event: {'none yet' if last is None else ago(last, now)}")
    chat = states.load(connection, access.origin.address.chat)
    error = f"{ago(chat.last_error_at, now)}, {code(chat.last_error, 200)}"
    lines.append(f"Last delivery error: {error if chat.last_error else 'none'}")
    if errors := request.reader.recent_errors(now):
        lines.append(f"⚠️ {plural(len(errors), 'problem')} with the database in the last day:")
        lines += [f"{ago(one.at, now)}, {code(one.text, 200)}" for one in errors[:3]]
    # A refused request has no project, so only those who see every project are told.
    if request.reader.scope is None and (refused := state.wrong_tokens(connection, now)):
        lines.append(f"⚠️ {wrong_tokens_text(*refused, now)}")
    # The patterns name the tools of every project.
    tools = request.reader.lists.recent_labels() if request.reader.scope is None else None
    if tools is not None and (patterns := request.renderer.unmatched_patterns(tools)):
        named = ", ".join(code(pattern) for pattern in patterns[:_MOST_PATTERNS])
        rest = len(patterns) - _MOST_PATTERNS
        more = f" and {rest} more" if rest > 0 else ""
        lines.append(f"Formatters that match no recent tool: {named}{more}")
    return say("\n".join(lines))


def _destination_lines(request: Request, destination: Destination) -> list[str]:
    lines = [f"Gets {projects_text(destination.scope)}, at level {destination.level}"]
    if destination.muted_until > request.now:
        lines.append(f"🔕 Muted until {moment(destination.muted_until)}")
    sounds = Sounds.read(destination.sounds)
    lines += quiet_lines(sounds.quiet, sounds.quiet_since)
    waiting, since = outbox.backlog(request.connection, destination.address)
    oldest = "" if since is None else f", the oldest from {ago(since, request.now)}"
    return [*lines, f"Backlog: {plural(waiting, 'event') if waiting else 'none'}{oldest}"]


def expect(request: Request, argument: str) -> Answer:
    if not argument:
        return _list_expected(request)
    address = request.access.changeable()[0].address
    if not (asked := _EXPECT_ARGUMENT.fullmatch(argument)):
        raise Refused(f"Give a run's name and how often it starts: {_EXPECT_USAGE}.")
    name = storable(typed_project(asked["name"]))
    if not name:
        raise Refused(f"Give the name of a run: {_EXPECT_USAGE}.")
    if not asked["every"]:
        if not expectations.stop(request.connection, address, name):
            raise Refused(f"{code(name)} is not expected here: /expect lists what is.")
        return say(f"{code(name)} is not expected any more.")

    every = _typed_seconds(re.sub(r"^(?=[a-zA-Z])", "1", asked["every"]), "expect a run every")
    others = [one for one in expectations.of(request.connection, address) if one.name != name]
    if len(others) >= _MOST_EXPECTED:
        raise Refused(f"{_MOST_EXPECTED} jobs are expected here already: turn one off first.")
    expectations.expect(request.connection, address, name, every, request.now)
    lines = [
        f"⏰ Expecting {code(name)} every {period_text(every)}.",
        f"You get an alert if no run has started by {moment(due_after(request.now, every))}.",
    ]
    names = list(
        dict.fromkeys(run.name for run in request.reader.lists.recent_runs(_RUNS_SEARCHED))
    )
    if name not in names:
        known = ", ".join(code(one, 32) for one in names[:5] if one)
        latest = f" The latest: {known}." if known else ""
        lines.append(f"No recent run has that name.{latest}")
    return say("\n".join(lines))


def _list_expected(request: Request) -> Answer:
    lines = [
        f"{'❌' if one.is_overdue else '⏰'} {code(one.name, 32)}"
        f"{' · overdue' if one.is_overdue else ''}"
        f"\n{INDENT}{expectation_facts(one)}"
        for one in expectations.of(request.connection, request.access.require_here()[0].address)
    ]
    return say("\n".join([*(lines or ["No job is expected here."]), f"Send {_EXPECT_USAGE}."]))
