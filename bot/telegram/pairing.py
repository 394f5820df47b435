"""The first owner's link, drawn so that a phone can take it from the screen."""

import io
from typing import TextIO

import segno


def print_link(link: str, stream: TextIO) -> None:
    lines = ["Open this link in Telegram and press Start. It makes one person the owner:", link]
    if stream.isatty():
        picture = io.StringIO()
        segno.make(link, error="l").terminal(out=picture, compact=True, border=2)
        # White on black whatever the theme, since not every camera reads an inverted code.
        lines += [f"\x1b[97;40m{row}\x1b[0m" for row in picture.getvalue().splitlines()]
    try:
        print("\n".join(lines), file=stream, flush=True)
    except UnicodeEncodeError:
        print("\n".join(lines[:2]), file=stream, flush=True)
