import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calldebug._masking.masker import Masker
from calldebug._masking.search import CHUNK, OVERLAP

# Joined here, so that no scanner takes this file for a leak.
BODY = "Zq7Lm2Xv9Rt4Bn6Kp1Wd8Hs3Jf5Gc0YaEeUu"
BOT_TOKEN = "123456789:AA" + BODY[:33]
JWT = "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0." + BODY
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----"
PREFIXES = "sk- sk-proj- sk-ant-api03- sk_live_ ghp_ github_pat_ glpat- xoxb- AIza hf_ gsk_ npm_"
KEYS = [prefix + BODY for prefix in PREFIXES.split()] + ["AKIA" + BODY[:16].upper(), JWT]

KEYS += [prefix + BODY[:24] for prefix in ("fw_", "fpk_")]
KEYS += [prefix + "a1b2" * 12 for prefix in ("csk-", "csk_", "sk_", "jina_", "pcsk_", "tgp_v1_")]
SHAPES = [
    "Request(api_key=b'@')",
    "{b'x-api-key': b'@'}",
    "Headers([('accept', '*/*'), ('authorization', '@')])",
    "[(b'authorization', b'Bearer @'), (b'host', b'a')]",
    'request.setHeader("X-Api-Key", "@")',
    "Command '['cli', '--token', '@']' failed",
    "[{'name': 'API_KEY', 'value': '@'}]",
    "Settings(token=SecretStr('@'))",
    'Config { token: Some("@") }',
    'http.Header{"X-Api-Key":[]string{"@"}}',
    "{'Authorization': ['@']}",
    "map[Accept:[*/*] X-Api-Key:[@]]",
    'const apiKey: string = "@";',
    'password = "@"',
    'STATE_KEY = "@"',
    "DB_PASSWORD=@",
    'token = "@"  # or "{user}"',
    "Login(user=me, password=@)",
    "Login(token=@, user=me)",
    "    self.token = @",
    "  api_key: @,",
    "Incorrect API key provided: @. You can find yours in the settings.",
    "Invalid API Key: '@'",
    'The secret key is \\"@\\"',
    "401: access key @ has expired",
    "token=Token @",
]

DIRTY = [
    *((shape.replace("@", "a1B2" * 6), shape.replace("@", "[masked]")) for shape in SHAPES),
    ("[('authorization', 'hunter')]", "[('authorization', '[masked]')]"),
    ("Login(user=me, password=hunter)", "Login(user=me, password=[masked])"),
    ("Login(password=SuperSecret)", "Login(password=[masked])"),
    ("host=db password=my_secret port=1", "host=db password=[masked] port=1"),
    ("db:\n  password: my_secret\n", "db:\n  password: [masked]\n"),
    ("DB_PASSWORD=my.secret_word", "DB_PASSWORD=[masked]"),
    ('password: "${PW:-hunter}"', 'password: "[masked]"'),
    (f'token = "{{user}}:{BODY}"', 'token = "[masked]"'),
    ('auth = "admin:hunter"', 'auth = "[masked]"'),
    ("a://user:hunter@db", "a://user:[masked]@db"),
    *((f"using {key}.", "using [masked].") for key in KEYS),
    (f"a\\n{KEYS[0]}", "a\\n[masked]"),
    (f"\x1b[31m{KEYS[0]}\x1b[0m", "\x1b[31m[masked]\x1b[0m"),
    (f"İİ ключ {KEYS[0]} İ TOKEN=abc", "İİ ключ [masked] İ TOKEN=[masked]"),
    (f"https://t.example/file/bot{BOT_TOKEN}/a", "https://t.example/file/bot123456789:[masked]/a"),
    (BOT_TOKEN.replace(":", "%3A"), "123456789%3A[masked]"),
    ("psql postgres://app:canary9@db/x", "psql postgres://app:[masked]@db/x"),
    ("redis://:p@ss@db:6379", "redis://:[masked]@db:6379"),
    ("curl -H 'Authorization: Bearer abc' x", "curl -H 'Authorization: Bearer [masked]' x"),
    ("sent Bearer abcd1234efgh.", "sent Bearer [masked]."),
    ("sent Basic dXNlcjpwYXNz", "sent Basic [masked]"),
    ("curl -u me:hunter x", "curl -u me:[masked] x"),
    ("podman login -p x", "podman login -p [masked]"),
    ("docker login -u me -p hunter r.example", "docker login -u me -p [masked] r.example"),
    ("docker login r.example \\\n  -p 'a b'", "docker login r.example \\\n  -p '[masked]'"),
    ("Cookie: a=1; b=2\nHost: x", "Cookie: [masked]\nHost: x"),
    ("API_KEY=canary make", "API_KEY=[masked] make"),
    ("export STRIPE_KEY='a b' && go", "export STRIPE_KEY='[masked]' && go"),
    ('password=")a"', 'password="[masked]"'),
    ("PGPASSWORD=x psql", "PGPASSWORD=[masked] psql"),
    ("login --password hunter --verbose", "login --password [masked] --verbose"),
    ("/x?access_token=abc&page=2", "/x?access_token=[masked]&page=2"),
    (f"/x?key={BODY}&page=2", "/x?key=[masked]&page=2"),
    ("db:\n  password: hunter\n  port: 1", "db:\n  password: [masked]\n  port: 1"),
    ('password = "a\\"b" # x', 'password = "[masked]" # x'),
    ("{'apiKey': 'abc', 'n': 1}", "{'apiKey': '[masked]', 'n': 1}"),
    ('{"password":123456,"n":1}', '{"password":"[masked]","n":1}'),
    ("<password>abc</password>", "<password>[masked]</password>"),
    (f"{PEM}\n{BODY}\n{BODY}\n-----END", f"{PEM}[masked]-----END"),
    (f'"{PEM}" +\n"{BODY}" +\n"-----END', f'"{PEM}[masked]-----END'),
    ("[db]\npassword = hunter\n", "[db]\npassword = [masked]\n"),
    (f"{PEM}\\n{BODY}", f"{PEM}[masked]"),
]
CLEAN = [
    "fw_version fw_configurationparameters csk-tools",
    "self.token = token",
    "Error(token=token if is_token else None)",
    'def f(token: "Token | None" = None):',
    '__all__ = ["Ed448PrivateKey", "MLKEM768X25519PrivateKey", "MLKEM768X25519PublicKey"]',
    'token = r"[-!0-9a-zA-Z]+"',
    "API key authentication needs the API key OPENAI_API_KEY. API key: your-api-key-here",
    "Incorrect API key provided: sk-proj-********abcd",
    "cache key 9fceb02d0ae598e9 and primary key: 123e4567-e89b-12d3",
    "Chunk(token=item.token, at=0)",
    "connect(user=user, password=pw)",
    "Client(\n    api_key=resolved_api_key,\n)",
    "auth: sigv4.Signer,",
    '("authorization", "x-amz-content-sha256"), ["token", "translatebreakstocrlf"]',
    "if check(access_token=request.owner_key):",
    "sk-ecdsa-sha2-nistp256@openssh.com",
    'auth: "UserAuth | None" = None',
    'Server("shop", auth=verifier)',
    '"Basic <username>:<password>" a://me:API_PASSWORD@host /a?sig=REDACTED',
    "rows.filter_by(access_token=token_string).first()",
    "BearerToken = BearerTokenGenerator",
    'headers = {"Authorization": f"key={self.apikey}"}',
    "The --password option shows token='[REDACTED]'",
    "class A:\n    client_secret: ClientSecret\n    token: OAuth2Token | None = None",
    'STATE_KEY = "state"',
    "SERVER_AUTH = '1.3.6'",
    "module.exports.getAuth = getAuth",
    '("password", "username"), ("X-API-Key", "X-Tenant-Id"), ["--token", "--verbose"]',
    "Pass it as `auth=`, or as `Provider(api_key=...)`",
    'Authorization: "Bearer ${env.AUTH_TOKEN}"',
    "API_KEY=%API_KEY%",
    "redis://<name>:<password>@cache/0 redis://user:password@cache/0",
    'api_key="your-api-key", auth=f"{user}:{password}", token="Bearer {}"',
    "max_tokens=64 input_tokens: 123456 next_page_token=abc123",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 id 123e4567-e89b-12d3-a456-426614174000",
    "call_Zq7Lm2Xv9Rt4Bn6Kp1Wd8Hs3 toolu_01Zq7Lm2Xv9Rt4Bn6Kp1Wd8H",
    "task-0123456789abcdef0123456789 sk-learn-is-a-library-for-python",
    "def login(password: str, token=None):\n    token = get_token()\n    f(token=token)",
    'input("Password: ")\nprint("token=" + name)\n    self.token = letter\n',
    '[{"prompt":"Password:"},{"a":"token=","b":1}]',
    "if token == other: api_key = os.environ['API_KEY']",
    "Unexpected token: foo in line 3. Invalid password: try again",
    "API_KEY=$API_KEY TOKEN=${TOKEN} PWD=/home/me PRIMARY_KEY=id",
    "Authorization: Bearer $TOKEN",
    "docker login r.example && docker run -p 80:80 x; mkdir -p a",
    "docker login\nmkdir -p a; after docker login run it with -p 8080",
    'docker login -p $PASSWORD; docker login -p "$PASSWORD"; docker login -p "$(cat key)"',
    "Basic authentication and Bearer credentials",
    "https://example.com:8080/a@b git@example.com:a/b docker run -u 1000:1000",
    '{"key": "name", "author": "me", "token": null, "pass": "yes"}',
]


@pytest.mark.parametrize(("text", "masked"), DIRTY)
def test_a_secret_in_text_is_masked_once(text, masked):
    masker = Masker()
    assert masker.mask(text)[0] == masker.mask_text(text) == masked
    assert masker.mask(masked) == (masked, 0)
    assert masker.may_hold_secret(json.dumps(text))


@pytest.mark.parametrize("text", CLEAN)
def test_ordinary_text_stays_as_it_is(text):
    assert Masker().mask(text) == (text, 0)


@pytest.mark.parametrize(
    ("value", "masked"),
    [
        ({"env": [{"API_KEY": "canary8"}]}, {"env": [{"API_KEY": "[masked]"}]}),
        ({"Authorization": "Bearer x"}, {"Authorization": "Bearer [masked]"}),
        ({"dbPassword": 123456}, {"dbPassword": "[masked]"}),
        ({"secrets": {"db": ["x"]}}, {"secrets": {"db": ["[masked]"]}}),
        ({"name": "GH_TOKEN", "value": "x"}, {"name": "GH_TOKEN", "value": "[masked]"}),
        (["login", "--token", "x", "y"], ["login", "--token", "[masked]", "y"]),
        ([["x-api-key", "x"]], [["x-api-key", "[masked]"]]),
        ('{"api_keys": ["x"]}', '{"api_keys": ["[masked]"]}'),
    ],
)
def test_a_value_under_a_secret_name_is_masked_in_a_copy(value, masked):
    original = copy.deepcopy(value)
    assert Masker().mask(value) == (masked, 1)
    assert value == original


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 64, "token": 50256, "progressToken": "a1", "key": "a", "secret": True},
        {"properties": {"password": {"type": "string", "description": "Yours"}}},
        {"token": "Hello", "logprob": -0.1},
        {"password": "", "columns": ["password", "email"], "type": ["a"]},
        ["--no-auth", "--verbose"],
    ],
)
def test_counts_schemas_and_cursors_stay_readable(value):
    assert Masker().mask(value) == (value, 0)


@pytest.mark.parametrize("levels", [1, 2, 3])
def test_json_in_a_string_is_masked_and_stays_json(levels):
    value, masked = {"password": 'a"b\\', "n": 1}, {"password": "[masked]", "n": 1}
    for _ in range(levels):
        value, masked = json.dumps([value]), json.dumps([masked])
    assert Masker().mask_text(value) == masked


def test_keys_are_masked_and_no_value_is_lost():
    masked, count = Masker().mask({KEYS[0]: 1, KEYS[1]: 2})
    assert (masked, count) == ({"[masked]": 1, "[masked] (2)": 2}, 2)


def test_with_masking_off_only_our_own_secrets_are_masked():
    masker = Masker(["our:own/word", ""], patterns=["x"], enabled=False)
    value = {"password": "x", "log": "our:own/word our%3Aown%2Fword"}
    assert masker.mask(value) == ({"password": "x", "log": "[masked] [masked]"}, 2)
    assert masker.may_hold_secret(json.dumps(value))
    assert not masker.may_hold_secret('{"token": "x"}')


def test_a_short_secret_of_ours_is_masked_only_as_a_word():
    assert Masker(["test"]).mask_text("test the latest") == "[masked] the latest"


def test_a_users_pattern_is_masked_and_leaves_marks_alone():
    masker = Masker(patterns=[r"^ACME-\d+", "mask", "z*"])
    assert masker.mask("ACME-12 [masked]") == ("[masked] [masked]", 1)
    assert masker.may_hold_secret('"ACME-12"')


def test_a_broken_pattern_is_named():
    with pytest.raises(ValueError, match=r"'\(' is no regular expression"):
        Masker(patterns=["("])


@pytest.mark.parametrize("edge", [CHUNK, CHUNK + OVERLAP, 2 * CHUNK])
def test_a_secret_across_a_chunks_edge_is_masked(edge):
    masker = Masker(["our-own-word"])
    for secret in (KEYS[0], "a://b:Zq7Lm@c", "API_KEY='Zq7Lm'", "our-own-word"):
        for back in (1, 4, 9):
            before, after = " " * (edge - back), " " * CHUNK
            expected = before + masker.mask_text(secret) + after
            assert masker.mask_text(before + secret + after) == expected


def test_a_secret_longer_than_a_chunk_is_masked_to_its_end():
    assert Masker().mask_text(f"TOKEN={'a' * 3 * CHUNK} b") == "TOKEN=[masked] b"
    assert Masker(patterns=["a+"]).mask_text(f"{'a' * 3 * CHUNK} b") == "[masked] b"


def test_the_deepest_allowed_value_is_masked():
    value = json.loads("[" * 199 + '{"token": "x"}' + "]" * 199)
    assert Masker().mask(value)[1] == 1


def test_the_precheck_passes_an_ordinary_event():
    event = {"call_id": "call_" + BODY, "usage": {"input_tokens": 3}, "input": "день\n"}
    assert not Masker([BOT_TOKEN]).may_hold_secret(json.dumps(event))


def test_the_precheck_sees_through_needless_escapes():
    assert Masker().may_hold_secret('{"\\u0074oken": "x"}')


FRAGMENTS = [text for text, _ in DIRTY] + [*"\"'\\=: \n,{}[]@é\ud83d", "token", "--auth", "x1"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=5).map("".join)
VALUES = st.recursive(
    TEXTS | st.integers(),
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner) | inner.map(json.dumps),
    max_leaves=4,
)


@settings(max_examples=200)
@given(VALUES)
def test_masking_is_idempotent_and_the_precheck_never_misses(value):
    masker = Masker(["our-own-word"])
    masked, count = masker.mask(value)
    assert masker.mask(masked) == (masked, 0)
    assert (count > 0) == (masked != value)
    assert not count or masker.may_hold_secret(json.dumps(value))


@pytest.mark.parametrize("secret", ["ghp_" + "Zx9" * 12, "our-own-webhook-token"])
def test_a_secret_split_by_colour_codes_is_masked_and_other_colours_stay(secret):
    masker = Masker(["our-own-webhook-token"])
    coloured = f"found \x1b[01;31m{secret[:4]}\x1b[m\x1b[K{secret[4:]}"
    for value in (coloured, json.dumps({"stdout": coloured})):
        assert masker.may_hold_secret(json.dumps(value))
        assert secret[4:] not in masker.mask(value)[0]
    assert masker.mask("\x1b[31mred\x1b[m") == ("\x1b[31mred\x1b[m", 0)


@pytest.mark.parametrize(
    "shape",
    [
        ["Accept", "*/*", "Authorization", "§", "Host", "api"],
        ["mysql", "-u", "root", "-p§", "shop"],
        ["redis-cli", "-h", "db", "-a", "§", "ping"],
        "db:\n  password: |\n    §\n  host: db\n",
        "- token: >-\r\n    §\r\n  host: db",
        "     1→db:\n     2→  password: |\n     3→    §\n     4→  host: db",
        "mysql -p§",
        "mysqldump -h db -u root -p'§' shop > shop.sql",
        "Command '['mysql', '-u', 'root', '-p§']' returned non-zero exit status 1",
        "redis-cli -h db -p 6379 -a § ping",
        "sshpass -p § ssh db",
        "mongosh db -u app -p §",
        'sqlcmd -S db -U sa -P "§"',
        "aws configure set aws_secret_access_key §",
        "aws configure set profile.dev.aws_session_token '§'",
        "npm config set //registry.example.com/:_authToken §",
        "CREATE USER app WITH PASSWORD '§';",
        "Access key ID,Secret access key\r\nid,§\r\n",
        "User name,Password,Access key ID,Secret access key,Link\nann,§,id,§,https://x\nbob,,id,§,x",
        "machine api.example.com login ann password §",
        "machine api.example.com\n\tlogin ann@example.com\n\tpassword\t§\n",
        "default login ann password §",
        "     1\tmachine db\n     2\t  login ann\n     3\t  password §",
        "env:\n  - name: DB_PASSWORD\n    value: §\n  - name: HOST\n    value: db",
        '<add key="DbPassword" value="§" />',
        "DB_PASSWORD_PROD=§",
        {"user": "ann", "pass": "§"},
        "CREATE USER 'app'@'%' IDENTIFIED BY '§';",
        'CREATE USER app SET PASSWORD "§"',
        "CREATE USER app WITH PASSWORD  '§'",
        "CREATE USER app PASSWORD §",
        "alter role app with login password '§'",
        "requirepass §",
        "app:§@tcp(db:3306)/shop",
        ["curl", "-u", "ann:§", "https://api.example.com"],
        ["docker", "login", "-u", "ann", "-p", "§"],
        ["aws", "configure", "set", "aws_secret_access_key", "§"],
        "curl -su ann:§ https://api.example.com",
        "twine upload -u ann -p § dist/*",
        "mysqladmin -u root password §",
        "openssl pkcs12 -export -in a.pem -passout pass:§",
        "keytool -list -keystore a.jks -storepass §",
        "htpasswd -bc users ann §",
        "htpasswd -nb ann §",
        "npm set //registry.example.com/:_authToken §",
        "cqlsh db -u ann -p §",
        "gh secret set DEPLOY --body §",
        "zip -r -P § all.zip data",
        "echo § | docker login -u ann --password-stdin",
        "echo § | sudo -S reboot",
        'password = """§"""',
        "password: | # for now\n  §\n",
    ],
    ids=str,
)
@pytest.mark.parametrize("secret", ["hunter", "wJalrXUtnFEMI/K7MDENG+bPxRfiCY"])
def test_passwords_in_commands_and_credential_files_are_masked_and_nothing_else(shape, secret):
    def filled(text):
        return json.loads(json.dumps(shape, ensure_ascii=False).replace("§", text))

    assert Masker().may_hold_secret(json.dumps(filled(secret)))
    assert Masker().mask(filled(secret))[0] == filled("[masked]")
    assert Masker().mask(filled("[masked]"))[1] == 0


def test_a_yaml_block_is_masked_to_its_end():
    assert Masker().mask_text("secret: |\n  one\n\n  two\nb: 1") == "secret: |\n  [masked]\nb: 1"


@pytest.mark.parametrize(
    "value",
    [
        ["Authorization", "Content-Type", "X-Api-Key", "X-Request-Id"],
        ["mysql", "-p", "shop"],
        ["mkdir", "-p", "mysql"],
        "description: |\n  the password of the user\n",
        "password: |\n  ${{ secrets.PASSWORD }}\n",
        "mysql -u root -p shop",
        "mysql -P3306 -p$PASSWORD; mkdir -p data",
        "docker run --name mysql -p 3306:3306 mysql",
        "docker run --name mysql -p3306:3306 mysql",
        "redis-cli -p 6379 ping && ls -a src",
        "aws configure set region eu-west-1",
        "login with password reset, as the default password expired",
        "def f(\n    user,password,\n    host,port,\n)",
        "find /var/lib/mysql -name '*.ibd' -print0",
        "docker run -u app:staff image",
        "psql --no-password shop",
        "htpasswd -c users ann && ls",
        "openssl rsa -passin env:KEY -in a.pem",
        "permissions:\n  id-token: write\nsecrets: inherit\n",
        {"pass": "first", "fail": "second"},
        "env:\n  - name: HOST\n    value: database",
    ],
    ids=str,
)
def test_what_only_resembles_them_stays(value):
    assert Masker().mask(value) == (value, 0)


def test_types_and_trivial_constants_in_code_stay():
    code = 'def f(private_key: ec.P256PrivateKey, a):\n    share_token: UUID\n    token = "NULL"\n'
    assert Masker().mask_text(code) == code
