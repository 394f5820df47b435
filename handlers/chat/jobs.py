"""What a command or a press asks for, and how aiogram's router is told to pick it."""

import enum
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from aiogram import Router
from aiogram.filters import Command, CommandObject
from aiogram.filters.callback_data import CallbackData
from aiogram.types import CallbackQuery, Message
from pydantic import Field, create_model

from handlers.chat.request import Answer, Request

# Anyone can make a button's data up, and both databases must take it.
Number = Annotated[int, Field(gt=-(10**15), lt=10**15)]


class Work(enum.Enum):
    CHANGE = enum.auto()
    QUICK = enum.auto()
    SLOW = enum.auto()  # it grows with a payload, a run or the store


@dataclass(frozen=True)
class Job:
    work: Work
    serve: Callable[[Request], Answer]
    reads_events: bool = True


class Routes(Router):
    """Its handlers only return a `Job`, which is carried out once its asker has been checked.

    `work` may be a function of the argument, or of the button's numbers.
    """

    def command(
        self,
        name: str | re.Pattern[str],
        work: Work | Callable[[str], Work],
        serve: Callable[[Request, str], Answer],
        *,
        reads_events: bool = True,
    ) -> None:
        """With a pattern for a name, what it matched is the start of the argument."""

        async def job(_message: Message, command: CommandObject) -> Job:
            matched = command.command if command.regexp_match else ""
            argument = f"{matched} {command.args or ''}".strip()
            chosen = work if isinstance(work, Work) else work(argument)
            reads = reads_events and chosen is not Work.CHANGE
            return Job(chosen, lambda request: serve(request, argument), reads)

        self.message.register(job, Command(name, ignore_case=True, ignore_mention=True))

    def press(
        self, letters: str, work: Work | Callable[..., Work], serve: Callable[..., Answer]
    ) -> None:
        """A button's data is one of the letters, then a number for each parameter of `serve`."""

        async def job(_query: CallbackQuery, callback_data: CallbackData) -> Job:
            numbers = callback_data.model_dump().values()
            chosen = work if isinstance(work, Work) else work(*numbers)
            return Job(chosen, lambda request: serve(request, *numbers), chosen is not Work.CHANGE)

        _, *parameters = inspect.signature(serve).parameters.values()
        fields: dict[str, Any] = {
            one.name: Number for one in parameters if one.default is one.empty
        }
        for letter in letters:
            data = create_model(
                letter, __base__=CallbackData, __cls_kwargs__={"prefix": letter}, **fields
            )
            self.callback_query.register(job, data.filter())
