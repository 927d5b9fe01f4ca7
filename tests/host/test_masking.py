import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import analysis, change, conclusion, text_of

from debugloop.agent.host.masking import MASK, Masker
from debugloop.agent.host.secrets.known import project_masker
from debugloop.agent.host.settings import Settings

# Built from parts, so that no scanner takes this file for a leak.
NOISE = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
SECRETS = [
    ("key {} was refused", "sk-proj-" + NOISE),
    ("{}", "ghp_" + NOISE),
    ("id={}", "AKIA" + NOISE[:16].upper()),
    ("jwt {}", f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}"),
    ("postgresql://app:{}@db.example/shop", "s3cr@t"),
    ("redis://:{}@cache", "hunter2"),
    ("GET /v1/items?page=2&api_key={}&x=1", NOISE),
    ("{{'Authorization': 'Bearer {}'}}", NOISE),
    ('DB_PASSWORD = "{}"', "hunter2!"),
    ("password: str = '{}'", "correct horse"),
    ("connect(user='app', password='{}')", "hunter2"),
    ('{{"clientSecret": "{}"}}', "opensesame"),
    ('{{\\"api_key\\": \\"{}\\"}}', "opensesame"),
    ("config['SECRET_KEY'] = b'{}'", "x9!kq-22"),
    ('token = "{}"', NOISE),
    ("STRIPE_SECRET={}\nNEXT=1", "abc123def456"),
]
ORDINARY = [
    'token = "NAME"',
    'token = "left_parenthesis_or_bracket"',
    'if token == "<<=" or next_token == "identifier":',
    'sorted(rows, key=lambda row: row["name"])',
    'cache_key = "user:1234:profile"',
    'key="a1b2c3d4e5f6a7b8c9d0"',
    'password = os.environ["DB_PASSWORD"]',
    'password = getpass("Password: ")',
    'password = input("Enter password: ") or "none"',
    'PASSWORD = "password"',
    'api_key = "OPENAI_API_KEY"',
    'password_field = "passcode"',
    'private_key = "/etc/ssl/site.pem"',
    'url = f"postgresql://{user}:{password}@{host}/db"',
    "http://user:pass@example.com:8080/a@b",
    "http://localhost:8080/users/@me",
    "app.config.update(SECRET_KEY=load_key_v2(path))",
    "import sk_learn; task-runner-for-the-year-2024-and-later",
    'headers = {"Authorization": "Bearer " + token}',
    'errors = {"password": "This field is required."}',
    'if line == "-----BEGIN PRIVATE KEY-----":\n    return parse_private_key_block(lines)',
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_secrets_are_masked_and_nothing_else(template, secret):
    masked = Masker().mask(template.format(secret))
    assert masked == template.format(MASK)
    assert Masker().mask(masked) == masked


@pytest.mark.parametrize("code", ORDINARY)
def test_ordinary_code_is_left_alone(code):
    assert Masker().mask(code) == code


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", '\\n"\n    "', "\nE   "])
@pytest.mark.parametrize("end", ["-----END RSA PRIVATE KEY-----", ""])
def test_a_private_key_goes_but_its_lines_stay(newline, end):
    def block(line):
        return newline.join(["-----BEGIN RSA " + "PRIVATE KEY-----", line, line, end])

    assert Masker().mask(block(NOISE + "+/" + NOISE)) == block(MASK)


def test_values_from_the_environment_and_dotenv_files(project, monkeypatch):
    repo = project(
        {
            ".env": 'export MAIL_PASSWORD="pä ss\\\\w0rd" # note\nnot a line\nSITE=shop.example\n',
            "service/.env.local": b"\xef\xbb\xbfDATABASE_URL=mysql://app:tr0ub%40dor@db/shop\r\n",
            "service/.env.example": "API_KEY=placeholder1\n",
            "service/api/prod.env": "SIGNING_SALT=9f8e7d6c5b\n",
        }
    )
    monkeypatch.setenv("DEPLOY_TOKEN", "0123456789abcdefghijklmnopqrstuvwxyz")
    monkeypatch.setenv("GATEWAY", "gateway-4711")
    monkeypatch.setenv("MAX_TOKENS", "100000")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "sometimes")
    mask = project_masker(repo.path / "service", Settings(api_key_env="GATEWAY")).mask

    for secret in ["pä ss\\w0rd", "pä ss\\\\w0rd", "tr0ub@dor", "tr0ub%40dor", "9f8e7d6c5b", "gateway-4711"]:
        assert mask(f"got {secret}.") == f"got {MASK}."
    assert mask("assert '0123456789ab...nopqrstuvwxyz' == 'x'") == f"assert '{MASK}' == 'x'"
    assert mask("'db:0123456...stuvwxyz@shop'") == f"'db:{MASK}...{MASK}@shop'"
    assert mask(plain := "shop.example sometimes placeholder1 100000") == plain


def test_a_secret_that_is_a_plain_word_spares_names():
    masked = Masker(["django", "secret", "abc"]).mask("import django, secret, abc\nlogin('django')")
    assert masked == f"import django, secret, abc\nlogin('{MASK}')"


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "sk-",
        "eyJ",
        "://a:",
        "password='",
        "token:",
        "Bearer ",
        "'a",
        "_KEY=",
        "-----BEGIN PRIVATE KEY-----",
    ],
)
def test_repetitive_text_does_not_make_it_crawl(unit):
    """Quadratic behaviour at this size would not finish."""
    assert Masker(["hunter2"]).mask(unit * (300_000 // len(unit)) + "\n...").count("\n") == 1


@given(
    st.lists(
        st.sampled_from([*(t.format(s) for t, s in SECRETS), *ORDINARY, "hunter22"]) | st.text(max_size=5)
    )
)
def test_line_numbers_survive_and_a_known_value_never_does(parts):
    text = " ".join(parts)
    masked = Masker(["hunter22"]).mask(text)
    assert masked.count("\n") == text.count("\n")
    assert "hunter22" not in masked


@pytest.mark.parametrize(
    ("value", "files", "text"),
    [
        ("village_market", {"village_market/cart.py": ""}, "from village_market.cart import total"),
        ("village_market", {"village_market/cart.py": ""}, "No module named 'village_market'"),
        ("village_market", {"tests/test_village_market.py": ""}, "tests/test_village_market.py::test_a"),
        ("village-market", {"apps/village-market/cart.js": ""}, "at apps/village-market/cart.js:2"),
        ("market2024", {"market2024.py": ""}, 'File "market2024.py", line 2'),
        ("administration", {"administration/cart.py": ""}, "administration/cart.py"),
        ("shop/cart", {"shop/cart.py": ""}, "shop/cart.py"),
        ("order_total", {"cart.py": "def order_total(): ..."}, "return order_total(prices)"),
    ],
)
def test_a_dotenv_value_that_is_a_name_in_the_project_goes_only_as_a_value(project, value, files, text):
    mask = project_masker(project({".env": f"DB_PASSWORD={value}\n", **files}).path, Settings()).mask
    assert mask(text) == text
    for template in ("DB_PASSWORD={}\n", "login('{}')", "mysql://app:{}@db", "password: {}"):
        assert mask(template.format(value)) == template.format(MASK)


@pytest.mark.parametrize("code", ['login("{}")', "# try {}", "url = 'db://a:{}@b'"])
def test_a_secret_written_in_the_code_is_not_a_name(project, code):
    repo = project({".env": "DB_PASSWORD=tr0ub_4dor\n", "cart.py": code.format("tr0ub_4dor")})
    mask = project_masker(repo.path, Settings()).mask
    assert mask("refused tr0ub_4dor for app") == f"refused {MASK} for app"


def test_a_fix_lands_in_a_package_named_like_a_dotenv_value(project, server):
    repo = project(
        {
            ".env": "DB_PASSWORD=village_market\n",
            "village_market/__init__.py": "",
            "village_market/cart.py": "def total(prices):\n    return sum(prices[1:])\n",
            "test_cart.py": "from village_market.cart import total\n\n\n"
            "def test_total():\n    assert total([1, 2, 4]) == 7\n",
        }
    )
    edit = change("village_market/cart.py", "    return sum(prices[1:])", "    return sum(prices)")
    server.script(analysis(), edit, conclusion())
    done = repo.run("fix", "--apply")
    assert done.status == 0, done.text
    assert "sum(prices)" in repo.read("village_market/cart.py")
    assert "village_market/cart.py" in text_of(server.requests[0])
    assert not any(MASK in text_of(request) for request in server.requests)
