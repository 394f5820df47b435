"""How many ordinary source files masking alters, and how many planted secrets it catches.

The files are those of the standard library, the installed packages and Node's own packages. The
quarter that is counted, chosen by a file name's CRC, had the least part in tuning. A file counts
as altered even if what was masked is a sample secret in its docs or tests.
"""

import random
import shutil
import string
import sysconfig
import zlib
from collections.abc import Iterator
from pathlib import Path

import aiohttp

from benchmarks.figure import Figure
from calldebug._masking.masker import Masker

_MOST_FILES = 3000
_LARGEST_FILE = 200_000
_SECRETS_PER_SHAPE = 200
_ALPHABETS = (
    string.ascii_letters + string.digits,
    string.ascii_lowercase + string.digits,
    string.ascii_letters + string.digits + "-_",
    "0123456789abcdef",
)
# § stands for a random secret of 12 to 48 characters.
_SHAPES = {
    "reprs": (
        "Client(api_key='§', timeout=30)",
        "Request(api_key=b'§')",
        "{'password': '§', 'port': 5432}",
        "{b'x-api-key': b'§'}",
        "Settings(token=SecretStr('§'))",
        "Namespace(verbose=True, auth_token='§')",
        "OrderedDict([('client_secret', '§')])",
        "[{'name': 'API_KEY', 'value': '§'}]",
        "Credentials(user=me, password=§)",
        'Config { api_key: Some("§") }',
        "{ apiKey: '§', retries: 2 }",
        "{User:me Password:§}",
    ),
    "logs": (
        "level=info access_token=§ status=200",
        "GET /v1/items?api_key=§&page=2 401",
        "could not connect to postgres://app:§@db/x",
        "+ export DEPLOY_KEY=§",
        "Command '['deploy', '--token', '§']' returned non-zero exit status 1",
        "running deploy --password § --verbose",
        "refreshed token: § for user 7",
        "Server=db;User Id=sa;Password=§;",
        '  File "app.py", line 3\n    SIGNING_KEY = "§"',
        "database:\n  password: §\n",
        "401 for key fw_§",
        "Incorrect API key provided: §",
    ),
    "headers": (
        "> Authorization: Bearer §",
        "X-Api-Key: §\r\nHost: api",
        "Cookie: theme=dark; sid=§",
        "send: b'GET / HTTP/1.1\\r\\nAuthorization: §\\r\\n\\r\\n'",
        "Headers({'authorization': '§'})",
        "Headers([('accept', '*/*'), ('authorization', '§')])",
        "[(b'x-api-key', b'§')]",
        "<CIMultiDict('Accept': '*/*', 'X-Auth-Token': '§')>",
        'http.Header{"X-Api-Key":[]string{"§"}}',
        "map[Accept:[*/*] X-Api-Key:[§]]",
        "{'set-cookie': ['sid=§; Path=/']}",
        "rawHeaders: [ 'Host', 'api', 'X-Api-Key', '§' ]",
    ),
}


def figures() -> Iterator[Figure]:
    masker = Masker()
    python = [Path(sysconfig.get_path("stdlib")), Path(aiohttp.__file__).parents[1]]
    yield _altered(masker, "Python", _sample(python, (".py",)))
    if npm := shutil.which("npm"):
        packages = Path(npm).resolve().parents[2]
        if files := _sample([packages], (".js", ".mjs", ".ts")):
            yield _altered(masker, "JavaScript and TypeScript", files)
    for kind, shapes in _SHAPES.items():
        yield _caught(masker, kind, shapes)


def _sample(roots: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    files = sorted(
        file
        for root in roots
        for file in root.rglob("*")
        if file.suffix in suffixes
        and zlib.crc32(file.name.encode()) % 4 == 3
        and "site-packages" not in file.relative_to(root).parts
        and file.is_file()
        and 0 < file.stat().st_size < _LARGEST_FILE
    )
    return random.Random(0).sample(files, min(len(files), _MOST_FILES))


def _altered(masker: Masker, language: str, files: list[Path]) -> Figure:
    altered = sum(masker.mask(file.read_text("utf-8", "replace"))[1] > 0 for file in files)
    share = altered / len(files)
    measured = f"{share:.2%} ({altered} of {len(files):,})"
    return Figure(f"{language} files that masking alters", measured, "≤ 1%", share <= 0.01)


def _caught(masker: Masker, kind: str, shapes: tuple[str, ...]) -> Figure:
    chance = random.Random(0)
    caught = 0
    for shape in shapes * _SECRETS_PER_SHAPE:
        secret = "".join(chance.choices(chance.choice(_ALPHABETS), k=chance.randint(12, 48)))
        masked = masker.mask(shape.replace("§", secret))[0]
        caught += secret[:8] not in masked and secret[-8:] not in masked
    total = len(shapes) * _SECRETS_PER_SHAPE
    return Figure(f"Planted secrets masked in {kind}", f"{caught / total:.1%} of {total:,}")
