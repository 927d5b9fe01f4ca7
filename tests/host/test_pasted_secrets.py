"""Credentials as people paste them into a report."""

import pytest

from debugloop.agent.host.masking import MASK, Masker
from debugloop.agent.host.secrets.known import project_masker

SECRET = "Zq8vLm3Xw9Rt2Kp7"
PASTED = r"""
password: {}
Password:{}
- **Password:** {}
**Password**: `{}`
user: bob, password: {}, then log in
| password | {} |
PASSWORD={}
export DB_PASS='{}'
db.password = {}
$env:DB_PASSWORD = "{}"
pwd={}
pw: {}
Passwort: {}
My password is {}.
I log in with password "{}" and it fails
the password for the admin user is {}
password (staging): {}
(password: {})
password: “{}”
I logged in as bob / {} and it failed
the account: bob:{}
API key: {}
Our API key is {}, from the dashboard
token: {}
client_secret={}&grant_type=code
{{"user": "bob", "password": "{}"}}
{{password: {}}}
curl -d "{{\"password\": \"{}\"}}" shop.example
curl -d 'user=bob&password={}' shop.example
X-API-Key: {}
> x-auth-token: {}
Ocp-Apim-Subscription-Key: {}
curl -H 'X-Api-Key: {}' shop.example
curl -H "PRIVATE-TOKEN: {}" shop.example
Authorization: {}
authorization: bearer {}
Proxy-Authorization: Basic {}
{{'Authorization': 'Token {}'}}
Cookie: theme=dark; sessionid={}; lang=en
Set-Cookie: sid={}; Path=/cart; HttpOnly
curl -b 'shop_session={}' shop.example
curl --cookie "auth={}" shop.example
cookies={{'session': '{}'}}
curl -u bob:{} https://shop.example/cart
curl -sSu bob:{} https://shop.example/cart
curl -ubob:{} shop.example
curl --user 'bob@shop.example:{}' shop.example
run `curl --user=bob:{}` again
curl https://shop.example -u {}:
http -a bob:{} shop.example
wget --http-password={} shop.example
shop login --password {} --verbose
shop --api-key {}
mysql -u root -p{} shop
docker login -u bob -p {} registry.example
redis-cli -h cache -a {} ping
CREATE USER bob IDENTIFIED BY '{}';
requests.get(url, auth=("bob", "{}"))
postgres://bob:{}@db:5432/shop
https://{}@git.example/shop.git
bob:{}@tcp(db:3306)/shop
Server=db;User Id=sa;Password={};Encrypt=true
host=db password={} dbname=shop
GET /cart?key={}&page=2
<password>{}</password>
machine shop.example login bob password {}
""".strip().splitlines()
HARMLESS = r"""
The password is rejected when it is empty.
Password reset fails for users with no token.
password: must be at least 8 characters
Error: password: required
errors: {"password": "This field is required."}
def login(user: str, password: str) -> bool:
password: Optional[str] = None
password = request.form["password"]
password = self.config.password
login(user=user, password=password)
if password == confirm_password:
password: ****
password: <your password>
DB_PASSWORD=${DB_PASSWORD}
SyntaxError: Unexpected token: identifier
next token: left_paren
cache key: user:1234:profile
KeyError: 'password'
File "shop/auth/password.py", line 12, in check_password
tests/test_auth.py::test_password FAILED
tests/test_auth.py::test_reset_password - AssertionError
FAILED tests/test_auth.py::test_password - test_auth_v2.py
Call check_password with `strict_mode` on
The password `validate_all()` check is slow
private_key: /etc/ssl/site.pem
secret: config/secrets.yml
Cookie: theme=dark; lang=en
docker run -u 1000:1000 -p 8080:80 shop
git push -u origin main:main
http://localhost:8080/users/@me
git@github.example:shop/cart.git
ssh://git@github.example/shop
PWD=/home/bob/shop
All 12 tests pass: 100% done
It should pass 3 arguments
You have to pass `strict=True` for it
The first pass: tokenize the input
The password is 8 characters long
The password is SHA256 hashed
Basic authentication fails with a Bearer token
""".strip().splitlines()


@pytest.mark.parametrize(
    "template", [*PASTED, "Password:\n    {}\n", "curl \\\n  -u bob:{} \\\n  shop.example"]
)
def test_a_pasted_credential_goes_and_stays_masked(template):
    masker = Masker()
    masked = masker.mask_report(template.format(SECRET))
    assert masked == template.format(MASK) == masker.mask_report(masked)
    assert masker.mask(f"refused {SECRET}") == f"refused {MASK}"


@pytest.mark.parametrize(
    "secret", ["swordfish", "hunter2", "p@ss#w0rd!", "Tr0ub4dor&3", "$ecret_Pa55", "1234", "größe"]
)
@pytest.mark.parametrize(
    "template",
    ["password: {}\r\nnext", "curl -u bob:{} x", "PGPASSWORD={} psql", "--password {}", "db://a:{}@b"],
)
def test_a_password_need_not_look_random(template, secret):
    if (template, secret) != ("db://a:{}@b", "1234"):
        assert Masker().mask_report(template.format(secret)) == template.format(MASK)


def test_a_passphrase_goes_whole():
    assert Masker().mask_report("password: correct horse battery\n") == f"password: {MASK}\n"


@pytest.mark.parametrize("text", HARMLESS)
def test_prose_code_and_paths_stay(text):
    assert Masker().mask_report(text) == text


def test_a_name_of_the_project_is_not_learnt(project):
    masker = project_masker(project({"auth.py": "def check(candidate):\n    password = candidate\n"}).path)
    assert masker.mask_report("    password = candidate\n") == "    password = candidate\n"
    assert not masker.reported


@pytest.mark.parametrize(
    "unit", ["password ", "password:", "-u a", "://a:", "mysql ", "cookie: a", "key='", "a."]
)
def test_repetitive_text_does_not_make_it_crawl(unit):
    assert Masker().mask_report(unit * (100_000 // len(unit)))
