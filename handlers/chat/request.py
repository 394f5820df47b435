"""What the function behind a command or a button is given, and what it gives back."""

from dataclasses import dataclass, field

from sqlalchemy import Connection

from domain.calls import Call
from domain.runs import Run
from formatters.telegram.renderer import Renderer
from handlers.chat.access import Access, Refused
from handlers.views.messages import Outgoing
from store.read.reader import Reader


@dataclass(frozen=True)
class Request:
    """It is served in a thread. One that changes something holds the store's write lock."""

    connection: Connection
    access: Access
    now: float
    renderer: Renderer
    bot_username: str
    buttons: frozenset[str] = frozenset()  # the data of every button under the pressed message

    @property
    def reader(self) -> Reader:
        return Reader(self.connection, self.access.scope)

    @property
    def own_reader(self) -> Reader:
        """What the member who asks may see, which can be more than this chat gets."""
        return Reader(self.connection, self.access.require_member().scope)

    def call(self, number: int) -> Call:
        if (call := self.reader.calls.find(number)) is None:
            raise self.missing(number)
        return call

    def run(self, number: int) -> Run:
        if (run := self.reader.runs.find(number)) is None:
            raise self.missing(number)
        return run

    def missing(self, number: int) -> Refused:
        return Refused(self.reader.why_missing(number))


@dataclass(frozen=True)
class Answer:
    messages: list[Outgoing] = field(default_factory=list)
    toast: str = ""  # shown to whoever pressed the button
    in_place: bool = False  # the first message may replace the one whose button was pressed
    search: tuple[str, str] | None = None  # the key and text of a list that can be continued


def say(html: str) -> Answer:
    return Answer([Outgoing(html)])
