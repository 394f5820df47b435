"""The sender's way to its bot, which for the user's own bot may lead elsewhere after a restart."""

import threading
from typing import TYPE_CHECKING, Final

from calldebug._sending import own_bot
from calldebug._warn import warn_once

if TYPE_CHECKING:
    from calldebug._sending.transport import Connection, Reply

# Held while httpx loads. A child forked in mid-import could never import those modules.
loading: Final = threading.RLock()


class Link:
    def __init__(self, address: str, token: str) -> None:
        self._is_own = address == own_bot.OWN_BOT
        self.url = own_bot.DEFAULT_URL if self._is_own else address
        self._token = token
        self._was_found = False
        self._connection: Connection | None = None

    def post(self, route: str, body: bytes, seconds: float) -> "Reply":
        """Raises UnreachableError, which is an OSError."""
        with loading:
            from calldebug._sending.transport import Connection, UnreachableError

            if self._is_own and not self._follow_own_bot():
                raise UnreachableError("it has stopped")
            if self._connection is None:
                self._connection = Connection(self.url, self._token)
        return self._connection.post(body, route, seconds)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _follow_own_bot(self) -> bool:
        """False while a bot that was found is gone: its port, or the default, may be anyone's."""
        found = next(own_bot.own_bots(lambda text: warn_once("own bot", text)), None)
        if found is None:
            return not self._was_found
        if found != (self.url, self._token):
            self.close()
            self.url, self._token = found
        self._was_found = True
        return True
