"""The secrets in a project's private settings files, and the ways by which they could get out."""

import json
import os

import pytest
from scripted import analysis, change, conclusion, text_of

from debugloop.agent.evaluation.conditions import Conditions
from debugloop.agent.host.masking import MASK
from debugloop.agent.host.secrets import stored
from debugloop.agent.host.secrets.known import project_masker
from debugloop.agent.host.settings import Settings
from debugloop.agent.loop.starting import new_session
from debugloop.agent.session.markdown import markdown_report
from debugloop.agent.session.store import SessionFolder
from debugloop.agent.session.view import SessionView
from debugloop.app.dashboard.pages import session_page
from debugloop.graphs import api
from debugloop.graphs.sessions import create_session, read_session

FILES = {
    "a.json": '{"db": [{"user": "bob", "Password": "@"}]}',
    "appsettings.Local.json": '{ // note\n"Strings": {"Main": "Server=db;Pwd=@;Port=1",}, /* "x" */ }',
    "broken.json": '{"smtp": {"pass": "@"',
    "pairs.json": '[{"name": "DB_PASSWORD", "value": "@"}]',
    "config/deep/er/local.yml": "db:\n  user: bob\n  password: @  # note\n",
    "anchors.yaml": "x: &one '@'\nvault: !custom 1\n---\nmail: {apiKey: *one}\n",
    "block.yaml": "api_keys:\n  - >-\n    @\n",
    "compose.yml": "environment:\n  - DB_PASSWORD=@\n",
    "default.yml": "password: ${DB_PASSWORD:-@}\n",
    "template.yml": "host: <%= x ? 1 : 2 %>\n\tpassword: @\n",
    ".streamlit/local.toml": "[mail.smtp]\npassword = '''@''' # note\n",
    "url.toml": 'db = { url = "postgres://bob:@' + '\\u0040db/shop" }\n',
    "local.ini": "; note\n[db]\npassword = @ ; note\npassword = again\n",
    "my.cnf": '[client]\npassword="@"\n',
    "app.properties": "spring.datasource.password:@\n",
    "settings.json.local": '{"auth_token": "@"}',
    "shop/local_settings.py": "raise SystemExit\nDATABASES = {'default': {'PASSWORD': '@'}}\n",
    "instance/config.py": "class Config:\n    SECRET_KEY: str = os.environ.get('KEY', '@')\n",
    "item.py": "DATABASES['default']['PASSWORD'] = b'@'\n",
    "call.py": "db = connect(user='bob', passwd='@')\n",
    "new.py": "type Key = str\nSECRET_KEY: Key = '@'\n",
    "old.py": "print 'x'\nPASSWORD = '@'\n",
    "config.local.js": "module.exports = { dbPassword: '@' };\n",
    ".npmrc": "//registry.example/:_authToken=@\n",
}
SAVED = [
    lambda text: text.encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.encode("utf-16"),
]


def learnt(repo, *values, **settings):
    mask = project_masker(repo.path, Settings(**settings)).mask
    return [value for value in values if mask(f"got '{value}'") == f"got '{MASK}'"]


@pytest.mark.parametrize("saved", SAVED, ids=["plain", "windows", "utf-16"])
def test_every_kind_of_ignored_settings_file_is_read(project, saved):
    repo = project({".gitignore": "/*\n"})
    secrets = {name: f"tr0ub-{number}-dor" for number, name in enumerate(FILES)}
    repo.write({name: saved(text.replace("@", secrets[name])) for name, text in FILES.items()})
    assert learnt(repo, *secrets.values()) == list(secrets.values())


def test_names_paths_and_examples_are_not_learnt(project):
    plain = {
        "user": "shop_admin",
        "host": "db1.internal.example",
        "sort_key": "created_at",
        "token": "identifier",
        "password_file": "/run/db",
        "private_key": "certs/site.pem",
        "api_key": "SHOP_API_KEY",
        "secret": "${SHOP_SECRET}",
        "password": "changeme",
        "forgot_password": "Forgot your password?",
    }
    repo = project({".gitignore": "secrets.json\nlocal.py\n"})
    repo.write({"secrets.json": json.dumps(plain | {"stripe": "Zq8vLm3Xw9Rt2Kp7"})})
    repo.write({"local.py": "PASSWORD = os.environ['database']\nSECRET = os.getenv('shop_key2')\n"})
    assert learnt(repo, *plain.values(), "database", "shop_key2", "Zq8vLm3Xw9Rt2Kp7") == ["Zq8vLm3Xw9Rt2Kp7"]


def test_only_private_files_are_read_and_never_those_of_packages(project, tmp_path):
    def holding(*names):
        return {name: json.dumps({"password": f"in {name}"}) for name in names}

    private = ("api/secrets.json", "api/conf/x.json", "web/local.json", "api/linked/db.json")
    others = ("api/node_modules/x/local.json", "api/env/local.json", "api/dist/local.json", "api/open.json")
    repo = project({".gitignore": "local.json\nenv\ndist\nlinked\n", **holding(*private[:2], others[-1])})
    repo.write({"api/env/pyvenv.cfg": "", **holding(private[2], *others[:3])})
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/db.json").write_text(holding(private[3])[private[3]])
    (repo.path / "api/linked").symlink_to(tmp_path / "shared")
    os.mkfifo(tmp_path / "shared/pipe.json")
    repo.path /= "api"
    values = [f"in {name}" for name in (*private, *others)]
    assert learnt(repo, *values, ignore=["conf/*.json"]) == values[: len(private)]


def test_a_file_that_is_far_too_deep_or_large_hides_no_other(project):
    laughs = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
    repo = project({".gitignore": "/*\n"})
    repo.write({f"deep.{kind}": "a = " * (kind != "json") + "[" * 100_000 for kind in ("json", "toml", "py")})
    repo.write({"deep.yml": "[" * 100_000, "laughs.yml": laughs, "big.ini": "x" * 2**21})
    repo.write({"z.ini": "password = tr0ub4dor\n"})
    assert learnt(repo, "tr0ub4dor")


def test_what_is_kept_can_be_read_by_this_user_alone(tmp_path, monkeypatch):
    stored.add(tmp_path, ["tr0ub4dor"]), stored.add(tmp_path, ["größe 12"])
    assert stored.read(tmp_path) == ["größe 12", "tr0ub4dor"]
    assert b"tr0ub4dor" not in (tmp_path / stored.FILE).read_bytes()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another"))
    assert stored.read(tmp_path) == []


def test_a_title_does_not_end_in_half_a_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", secret := "Zq8v" * 40)
    assert "Zq8v" not in new_session(tmp_path, bug=f"It fails with {secret} only").bug_summary.title


def test_an_evaluations_basis_holds_no_pasted_secret():
    basis = Conditions.divided({"bug": "It fails.\npassword: tr0ub4dor", "prompts_hash": "1"}, {}, "1")
    assert basis.chosen == {"bug": f"It fails.\npassword: {MASK}"}


def test_another_agents_session_is_masked_as_it_is_stored(project):
    repo = project({".env": "DB_PASSWORD=tr0ub4dor\n"}).path
    data = {"bugSummary.description": "curl -u bob:hunter22 x", "dashboard.title": "tr0ub4dor hunter22"}
    name = create_session("mine", data, repo=repo)
    assert read_session(name, "dashboard.title", repo=repo) == f"{MASK} {MASK}"
    assert "hunter22" not in (repo / ".debugloop/sessions/mine/session.json").read_text()


def test_a_pasted_secret_stays_masked_after_a_resume_and_in_every_report(project, server):
    pasted, later = "Zq8v_Lm3*Xw9", "Rt2_Kp7*Vb4n"
    source = f"def total(prices):\n    print({pasted!r}, {later!r})\n    return sum(prices[1:])\n"
    test = "from cart import total\n\n\ndef test_total():\n    assert total([1, 2, 4]) == 7\n"
    repo = project({"cart.py": source, "test_cart.py": test, ".gitignore": "local.yml\n"})
    edit = change("cart.py", "    return sum(prices[1:])", "    return sum(prices)")
    server.script(analysis(), edit, conclusion())
    stopped = api.fix(repo.path, description=f"password: {pasted}", settings=api.load_settings(max_calls=1))
    assert stopped.outcome == "budget_exhausted"
    result = api.resume(repo.path, settings=api.load_settings())
    folder = SessionFolder(result.session_file.parent)
    stored = [
        file.read_text(errors="replace") for file in folder.path.rglob("*.*") if file.suffix != ".patch"
    ]
    assert not any("Zq8v" in text for text in [*stored, *map(text_of, server.requests)])
    assert pasted in result.patch_file.read_text()

    repo.write({"local.yml": f"password: {later}\n"})
    shown = markdown_report(SessionView.load(folder)), session_page(folder, live=False)
    for text in (*shown, json.dumps(read_session(repo=repo.path))):
        assert "sum(prices)" in text
        assert "Zq8v" not in text
        assert "Kp7" not in text
