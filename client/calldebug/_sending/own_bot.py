"""Find the bot that this user is running on this machine.

Each bot keeps a file with its address and token, and holds a lock on it. An unlocked file was
left by a dead bot, whose port may be anyone's by now. Of those running, the first by name is used.
"""

import re
from collections.abc import Callable, Iterator

from calldebug._sending.private_files import names_in, open_private, try_lock

DEFAULT_URL = "http://127.0.0.1:8787"
OWN_BOT = "(own bot)"  # stands for an address where none was given
FOLDER = "bots"
CONTENT = rb"(http://(?:127(?:\.\d{1,3}){3}|\[::1\]|localhost):\d{1,5})\n([!-~]*)\n"
_LARGEST_FILE = 16 * 1024


def own_bots(warn: Callable[[str], object] | None = None) -> Iterator[tuple[str, str]]:
    """The URL and the token of each, which may be empty. `warn` is called for untrusted files."""
    for name in names_in(FOLDER):
        try:
            with open_private(FOLDER, name) as file:
                found = re.fullmatch(CONTENT, file.read(_LARGEST_FILE))
                is_alive = found and not try_lock(file, shared=True)
        except FileNotFoundError:
            continue
        except OSError as error:
            if warn is not None:
                warn(f"ignored {error.filename or name}, as {error.strerror}. Restart the bot")
            continue
        if found and is_alive:
            yield found[1].decode(), found[2].decode()


def project_key(token: str) -> str:
    """The part that the tokens of one project share, which is no secret. Empty for other tokens."""
    found = token.startswith("cdp_") and re.fullmatch("cdp_([0-9a-f]{8})_[0-9a-f]{48}", token)
    return found[1] if found else ""


def locate(address: str, token: str) -> tuple[str, str]:
    """Where to post, and the token for there."""
    url, theirs = next(own_bots(), (DEFAULT_URL, token)) if address == OWN_BOT else (address, token)
    return url, token if project_key(token) else theirs
