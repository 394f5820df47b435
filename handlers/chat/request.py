"""What the function behind a command or a button takes and returns."""

import enum
from collections.abc import Callable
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
    """A request is served in a thread. One that changes something holds the write lock."""

    reader: Reader  # limited to what this chat may see
    access: Access
    now: float
    renderer: Renderer
    bot_username: str
    buttons: frozenset[str] = frozenset()  # the data of every button under the pressed message

    @property
    def connection(self) -> Connection:
        return self.reader.connection

    @property
    def member_reader(self) -> Reader:
        """A Reader of what the asking member may see, which can be more than this chat gets."""
        return self.reader.with_scope(self.access.require_member().scope)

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


class Work(enum.Enum):
    CHANGE = enum.auto()
    QUICK = enum.auto()
    SLOW = enum.auto()  # its time grows with a payload, a run or the store


@dataclass(frozen=True)
class Job:
    """A command or a press, ready to run once its sender's access is checked."""

    work: Work
    serve: Callable[[Request], Answer]
    reads_events: bool = True


def say(html: str) -> Answer:
    return Answer([Outgoing(html)])
