"""What the function behind a command or a button is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import Connection

from formatters.telegram.renderer import Renderer
from handlers.chat.access import Access, Refused, includes
from handlers.views.outgoing import Outgoing
from store.read import runs
from store.rows import Call, Run


@dataclass(frozen=True)
class Request:
    """It is served in a thread. One that changes something holds the store's write lock."""

    connection: Connection
    access: Access
    now: float
    renderer: Renderer
    bot_username: str
    buttons: frozenset[str] = frozenset()  # the data of every button under the pressed message

    def find_call(self, number: int) -> Call | None:
        call = runs.find_call(self.connection, number)
        return call if call and includes(self.access.scope, call.project) else None

    def find_run(self, number: int) -> Run | None:
        run = runs.find_run(self.connection, number)
        return run if run and includes(self.access.scope, run.project) else None

    def call(self, number: int) -> Call:
        if (call := self.find_call(number)) is None:
            raise self.missing(number)
        return call

    def run(self, number: int) -> Run:
        if (run := self.find_run(number)) is None:
            raise self.missing(number)
        return run

    def missing(self, number: int) -> Refused:
        """A chat that sees only some projects must learn nothing of the others' numbers."""
        if number < 0:
            return Refused("Those calls have expired, or are not this chat's.")
        if self.access.scope is not None:
            return Refused(f"#{number} has expired, or is not one of this chat's numbers.")
        if 0 < number <= runs.last_number(self.connection):
            return Refused(f"#{number} has expired: old events are deleted to make room.")
        return Refused(f"There is no #{number}.")


@dataclass(frozen=True)
class Answer:
    messages: list[Outgoing] = field(default_factory=list)
    toast: str = ""  # shown to whoever pressed the button
    in_place: bool = False  # the first message may replace the one whose button was pressed
    search: tuple[str, str] | None = None  # the key and text of a search that can be continued
    sequel: "Callable[[Request], Answer] | None" = (
        None  # slow work that the messages needn't wait for
    )


def say(html: str) -> Answer:
    return Answer([Outgoing(html)])
