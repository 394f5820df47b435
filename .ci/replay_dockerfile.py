"""Run the Dockerfile's own instructions without a Docker engine, then use what they built.

The image's folders are moved under a new folder, given as the argument, and the system's Python
stands in for the base image. Layers, the base image and .dockerignore are not tested.
"""

import json
import os
import re
import shlex
import shutil
import string
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
SYSTEM_PATH = "/usr/bin:/bin"
TOKEN = "replay-token"


@dataclass
class Image:
    folder: Path
    environment: dict[str, str] = field(default_factory=lambda: {"PATH": SYSTEM_PATH})
    user: int = 0
    command: list[str] = field(default_factory=list)
    health_check: list[str] = field(default_factory=list)

    def start(self, command: list[str], **settings: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment | settings,
            user=self.user,
            group=self.user,
            extra_groups=[],
            stdin=subprocess.DEVNULL,
        )


def build(scratch: Path) -> Image:
    root = scratch / "root"
    text = (CHECKOUT / "Dockerfile").read_text().replace("\\\n", " ")
    image = Image(root)
    for instruction, rest in re.findall(r"(?m)^([A-Z]+) (.*)", text):
        moved = re.sub(r"(?<![\w/])/(app|data)\b", rf"{root}/\1", rest)
        if instruction == "FROM":
            if root.exists():
                root.rename(scratch / "build")
            root.mkdir(parents=True)
            image = Image(root)
        elif instruction == "WORKDIR":
            image.folder = Path(moved)
            image.folder.mkdir(parents=True, exist_ok=True)
        elif instruction == "COPY":
            *sources, target = shlex.split(moved)
            if sources[0] == "--from=build":
                sources = [str(scratch / "build" / Path(sources[1]).relative_to(root))]
            for source in sources:
                copy = shutil.copytree if (CHECKOUT / source).is_dir() else shutil.copy
                copy(CHECKOUT / source, image.folder / target)
        elif instruction == "RUN":
            # The machine's own variables tell pip how to reach its index.
            environment = os.environ | image.environment
            subprocess.run(moved, shell=True, cwd=image.folder, env=environment, check=True)
        elif instruction == "ENV":
            pairs = shlex.split(string.Template(moved).substitute(image.environment))
            image.environment.update(pair.split("=", 1) for pair in pairs)
        elif instruction == "USER":
            image.user = int(rest.partition(":")[0])
        elif instruction == "HEALTHCHECK":
            image.health_check = json.loads(rest.partition(" CMD ")[2])
        elif instruction in ("ENTRYPOINT", "CMD"):
            image.command += json.loads(rest)
        elif instruction not in ("VOLUME", "EXPOSE"):
            sys.exit(f"The replay does not know the instruction {instruction}")
    return image


def use(image: Image) -> None:
    assert image.user != 0, "the image runs as root"
    port = subprocess.check_output(CHECKOUT / ".ci/free-port", text=True).strip()
    bot = image.start(
        image.command, CALL_HOST="127.0.0.1", CALL_PORT=port, CALL_WEBHOOK_TOKEN=TOKEN
    )
    try:
        quiet_check = ["sh", "-c", '"$@" 2>/dev/null', "sh", *image.health_check]
        deadline = time.monotonic() + 60
        while image.start(quiet_check, CALL_PORT=port).wait() != 0:
            assert bot.poll() is None, "the bot stopped"
            assert time.monotonic() < deadline, "the health check never passed"
            time.sleep(0.5)
        send = ["sh", "-c", """echo '{"kind": "note", "name": "replay"}' | calldebug send"""]
        url = f"http://127.0.0.1:{port}"
        assert image.start(send, CALL_URL=url, CALL_WEBHOOK_TOKEN=TOKEN).wait() == 0
        assert list(image.folder.rglob("calldebug.db")), "the database is not on the volume"
        bot.terminate()
        assert bot.wait(30) == 0, "the bot did not stop cleanly"
    finally:
        bot.kill()


if __name__ == "__main__":
    use(build(Path(sys.argv[1]).resolve()))
    print("The Dockerfile's steps give a bot that is healthy, takes an event and stops")
