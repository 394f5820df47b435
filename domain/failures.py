"""Why an event failed: the error's type and its one telling line."""

from dataclasses import dataclass

from calldebug._event import Event
from domain.hints import failure_cause


@dataclass(frozen=True)
class Failure:
    type: str  # such as `KeyError`, or empty
    message: str

    @property
    def headline(self) -> str:
        return ": ".join(filter(None, (self.type, self.message)))


def failure_of(event: Event) -> Failure:
    return Failure("", failure_cause(event))
