"""Draws messages as a phone would, with headless Chromium.

`python -m tests.support.phone docs/phone.png` redraws the README's picture from the demo.
"""

import asyncio
import html
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.chatting import OWNER, chatting
from tests.support.telegram import FakeTelegram

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"
WIDTH = 390
STYLE = """
body { margin: 0; display: flex; align-items: flex-start; font: 16px/21px Roboto, sans-serif }
section { box-sizing: border-box; flex: none; width: 390px; padding: 10px; background: #dbe6d0 }
h1 { margin: 0 0 8px; font-size: 13px; font-weight: 500; color: #47573c; text-align: center }
.message { padding: 7px 10px; border-radius: 14px; background: #fff; white-space: pre-wrap;
  overflow-wrap: anywhere }
code, pre { font: 13px/18px "DejaVu Sans Mono", monospace }
pre { margin: 0; padding: 4px 6px; border-left: 3px solid #3a8ad0; border-radius: 4px;
  background: #eaf2fa; white-space: pre-wrap; display: inline-block; width: 95% }
blockquote { margin: 0; padding-left: 8px; border-left: 3px solid #3a8ad0 }
a { color: #2476c0 }
.buttons { display: flex; gap: 3px; margin: 3px 0 10px }
.buttons span { flex: 1; padding: 8px 0; border-radius: 9px; background: #5d7a4e99; color: #fff;
  font-size: 14px; font-weight: 500; text-align: center }
"""


def draw(screens, file):
    """`screens` maps a caption to its messages."""
    page = "".join(
        f"<section><h1>{caption}</h1>{''.join(map(_bubble, messages))}</section>"
        for caption, messages in screens.items()
    )
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "page.html")
        source.write_text(f"<meta charset=utf-8><style>{STYLE}</style>{page}")
        flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--no-proxy-server"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--force-device-scale-factor=2"]
        flags += [f"--window-size={WIDTH * len(screens)},2000", f"--user-data-dir={folder}"]
        flags += ["--default-background-color=00000000", f"--screenshot={file}"]
        subprocess.run(["chromium", *flags, source.as_uri()], check=True, capture_output=True)
    with Image.open(file) as whole:
        shown = whole.crop(whole.getbbox())
    ground = Image.new("RGBA", shown.size, "#dbe6d0")
    Image.alpha_composite(ground, shown).convert("RGB").quantize(256).save(file, optimize=True)


def _bubble(message):
    tappable = r"(<(code|pre)\b.*?</\2>)|(?<![\w<])(/\w+)"
    text = re.sub(tappable, lambda m: m[1] or f"<a>{m[3]}</a>", message.html, flags=re.DOTALL)
    buttons = "".join(f"<span>{html.escape(one['text'])}</span>" for one in message.buttons)
    return f"<div class=message>{text}</div><div class=buttons>{buttons}</div>"


async def _demo_screens():
    settings = {"ALLOWED_USERS": OWNER, "TELEGRAM_DEBUG_CHAT_ID": OWNER, "CALL_LEVEL": "runs"}
    async with FakeTelegram(flood_limits=False) as telegram, chatting(telegram, **settings) as chat:
        env = os.environ | {"CALL_URL": chat.bot.url}
        await (await asyncio.create_subprocess_exec(sys.executable, DEMO, env=env)).wait()
        await chat.bot.service.drain(10)
        good, failure = (one for one in telegram.messages() if one.text[0] in "📰❌")
        return {
            "It rings": [good, failure],
            "One tap: Compare": [await chat.open(failure, "Compare")],
            "Or Steps": [await chat.open(failure, "Steps")],
        }


if __name__ == "__main__":
    picture = Path(sys.argv[1]).resolve()
    os.chdir(tempfile.mkdtemp())
    draw(asyncio.run(_demo_screens()), picture)
