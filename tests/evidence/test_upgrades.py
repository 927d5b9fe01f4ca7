"""An upgrade is evidence. Every package here is made by the test."""

import json
import venv

import pytest
from evidence_scenes import scene_of
from projects import PLAIN_PYTHON
from scripted import text_of

from debugloop.agent.evidence.bumps import bumps_in
from debugloop.agent.evidence.codebase import Codebase
from debugloop.agent.evidence.locate import locate
from debugloop.agent.evidence.upgrades import related_upgrades
from debugloop.agent.frameworks.manifests import versions_in

TOML_LOCK = '[[package]]\nname = "Tiny_Lib"\nversion = "2.0"\n\n[package.extras]\nname = "other"\n'
NPM = {"node_modules/a/node_modules/@s/lib": {"version": "2.0"}, "": {"version": "9"}}


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        (
            "requirements/ci.txt",
            "-r a.txt\nTiny.Lib[x]==2.0 ; os_name=='nt' \\\n  --hash=1",
            {"tiny-lib": "2.0"},
        ),
        (
            "constraints.txt",
            "a >= 1, <2 # why\nb\nc @ https://me:pw@h/c@v2",
            {"a": ">=1,<2", "b": "*", "c": "v2"},
        ),
        ("pyproject.toml", "[project]\nversion='1'\ndependencies=['a (>=2)']", {"a": ">=2"}),
        ("pyproject.toml", "[tool.poetry.group.x.dependencies]\na={version='^2'}", {"a": "^2"}),
        ("pyproject.toml", "[project\ndependencies=['a==2']", {}),
        ("setup.py", "setup(version='1', install_requires=['a>=2'])", {"a": ">=2"}),
        *((name, TOML_LOCK, {"tiny-lib": "2.0"}) for name in ("uv.lock", "poetry.lock", "pdm.lock")),
        ("Pipfile.lock", '{"_meta": {"a": "b"}, "default": {"a": {"version": "==2"}}}', {"a": "2"}),
        ("package.json", '{"version": "1", "devDependencies": {"@s/lib": "^2"}}', {"@s/lib": "^2"}),
        ("package.json", "[1]", {}),
        ("package-lock.json", json.dumps({"packages": NPM}), {"@s/lib": "2.0"}),
        ("package-lock.json", '{"dependencies": {"a": {"version": "2"}}}', {"a": "2"}),
        ("yarn.lock", '"@s/lib@^2", "@s/lib@~2":\n  version "2.0"\n', {"@s/lib": "2.0"}),
        ("yarn.lock", '__metadata:\n  version: 8\n\n"a@npm:^2":\n  version: 2.0\n', {"a": "2.0"}),
        ("pnpm-lock.yaml", "packages:\n  '@s/lib@2.0(b@1)':\n  /a/3.0_b@1:\n", {"@s/lib": "2.0", "a": "3.0"}),
        ("go.mod", "go 1.21\nrequire (\n\tx.io/a/v2 v2.0.1 // indirect\n)\n", {"x.io/a": "v2.0.1"}),
        ("go.mod", "replace x.io/a => x.io/b v1.2.0\nrequire x.io/a v1.0.0\n", {"x.io/a": "v1.2.0"}),
        ("Cargo.toml", "[dependencies]\nb={package='a',version='2'}\nc={path='c'}", {"a": "2"}),
        ("Cargo.lock", TOML_LOCK, {"Tiny_Lib": "2.0"}),
    ],
)
def test_versions_are_read_however_the_file_is_saved(file, text, expected):
    for data in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")):
        assert versions_in(file, data) == {name: {version} for name, version in expected.items()}


def test_what_counts_as_recent(project, copy_of):
    made = project({"requirements.txt": "a==1\nb==1\nc==1\n"})
    made.write({"requirements.txt": "a==2\nb==1\nc==1\n"})
    for _ in range(20):
        made.commit()
    made.write({"requirements.txt": "a==2\nb==2\nc==1\n"})
    made.commit()
    made.write({"requirements.txt": "a==2\nb==3\nc==1\nd==1\n"})
    copy = copy_of(made.path)

    def changes(since):
        return {
            each.name: (each.old, each.new) for each in bumps_in(Codebase(copy), ["requirements.txt"], since)
        }

    assert changes("") == {"b": (["1", "2"], ["3"])}
    assert changes("HEAD~21") == {"a": (["1"], ["2"]), "b": (["1"], ["3"])}
    assert "requirements" not in copy.previous_change()


def distribution(name, module, code, *requires):
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    return {
        f"{module}/__init__.py": code,
        f"{name}-2.0.dist-info/METADATA": f"Name: {name}\nVersion: 2.0\n{needs}",
        f"{name}-2.0.dist-info/RECORD": f"{module}/__init__.py,,\n",
    }


SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
PACKAGES = {
    **distribution(
        "TinyText",
        "txt",
        f'def read_all(text, strict):\n    """Like {SECRET}."""\n\n\ndef split_lines(): ...\n',
    ),
    **distribution(
        "outer", "outer", "import inner\n\ndef check(n):\n    return inner.check(n)\n", "inner>=1"
    ),
    **distribution(
        "inner", "inner", "def check(n):\n    if n < 0:\n        raise ValueError(n)\n    return 0\n"
    ),
}
CALLS = {
    "signature": "txt.read_all('a')",
    "gone": "txt.splitlines('a')",
    "raises": "outer.check(-1)",
    "value": "outer.check(1)",
    "own": "1 + 1",
}


def lock(version):
    names = ["tinytext", "inner", *(f"other{number}" for number in range(300))]
    return "".join(f'[[package]]\nname = "{name}"\nversion = "{version}"\n\n' for name in names)


@pytest.fixture
def upgraded(project):
    """A project in a subfolder, whose lock file above it was changed two commits ago."""
    made = project(
        {
            ".gitignore": ".venv\n",
            "uv.lock": lock("1.4"),
            "api/pyproject.toml": "[project]\ndependencies = ['tinytext', 'outer']\n",
            "api/app.py": "import outer\nimport txt\n"
            + "".join(f"\n\ndef {name}():\n    return {call}\n" for name, call in CALLS.items()),
            "api/report.py": "from txt import read_all as read\n\n\ndef report():\n    return read('b')\n",
            "api/test_app.py": "import app\n"
            + "".join(f"\n\ndef test_{name}():\n    assert app.{name}() == 1\n" for name in CALLS),
        }
    )
    made.write({"uv.lock": lock("2.0")})
    made.commit()
    made.commit()
    venv.create(made.path / ".venv", symlinks=True)
    [site] = made.path.glob(".venv/lib/*/site-packages")
    [plain] = PLAIN_PYTHON.parents[1].glob("lib/*/site-packages")
    type(made)(site).write(PACKAGES | {"pytest.pth": str(plain)})
    return type(made)(made.path / "api")


def test_only_what_a_failure_is_tied_to_is_named(upgraded):
    with scene_of(upgraded, trace_seconds=0) as scene:

        def found(name):
            targets = [f"test_app.py::test_{name}"]
            evidence = locate(scene.runner, scene.run, targets)
            return related_upgrades(scene.runner, scene.run, targets, evidence)

        [signature], [gone], [raises], [value] = map(found, ("signature", "gone", "raises", "value"))
        assert found("own") == []
        scene.evidence.upgrades = [signature]
        brief, text = scene.text("compact", tokens=300), scene.text()
        assert len(scene.text(tokens=400)) <= 1600
    assert str(signature) == "TinyText went from 1.4 to 2.0 in ../uv.lock"
    assert "report.py:5:    return read('b')" in text and "Going back is no fix" in text
    for each in (brief, text):
        assert "from 1.4 to 2.0" in each and "def read_all(text, strict)" in each and SECRET not in each
    assert gone.gone == {"splitlines": ["split_lines"]}
    assert (raises.package, raises.through) == ("inner", "outer") and "raise ValueError(n)" in raises.api[0]
    assert (value.package, value.through) == ("inner", "outer")


@pytest.mark.matrix
def test_a_triage_session_is_told_and_so_is_the_user(upgraded, server):
    for _ in range(20):
        upgraded.commit()
    server.answer = lambda _: "HANDOVER: no idea."
    upgraded.run("triage", "--fix", "--since", "HEAD~22", "--test-cmd", "python -m pytest -k signature")
    assert "TinyText recently went from 1.4 to 2.0" in text_of(server.requests[0])
    [session] = upgraded.path.glob(".debugloop/sessions/*/session.json")
    events = [each["event"] for each in json.loads(session.read_text())["timeline"]]
    assert "TinyText went from 1.4 to 2.0 in ../uv.lock" in events


NODE = {
    ".gitignore": "node_modules\n",
    "package.json": '{"scripts": {"test": "node --test"}, "dependencies": {"@s/lib": "1.4.0"}}',
    "node_modules/@s/lib/package.json": '{"version": "2.0.0"}',
    "node_modules/@s/lib/index.js": "exports.padText = function (text, width) {};\n",
    "node_modules/@s/lib/CHANGELOG.md": "pad is now padText\n",
    "app.js": "const lib = require('@s/lib');\nexports.show = () => lib.pad('a');\n",
    "app.test.js": "require('node:test')('shows', () => { require('./app').show(); });\n",
}
GO = {
    "go.mod": "module app\n\ngo 1.21\nrequire x.io/go-lib v1.4.0\nreplace x.io/go-lib => ./third_party/a\n",
    "third_party/a/go.mod": "module x.io/go-lib\n",
    "third_party/a/a.go": "package text\n\nfunc PadText(s string, width int) string { return s }\n",
    "app.go": 'package app\n\nimport "x.io/go-lib"\n\nfunc Show() string {\n\treturn text.Pad("a")\n}\n',
    "app_test.go": 'package app\n\nimport "testing"\n\nfunc TestShow(t *testing.T) { Show() }\n',
}
RUST = {
    "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n\n'
    '[dependencies]\nlib-rs = { path = "vendor/a", version = "1.4.0" }\n',
    "vendor/a/Cargo.toml": '[package]\nname = "lib-rs"\nversion = "2.0.0"\n\n[lib]\nname = "text"\n',
    "vendor/a/src/lib.rs": "/// Pads.\npub fn pad_text(text: &str, width: u8) {}\n",
    "src/lib.rs": 'pub fn show() {\n    text::pad("a");\n}\n\n#[test]\nfn shows() {\n    show();\n}\n',
}


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("files", "manifest", "new", "name", "use"),
    [
        pytest.param(NODE, "package.json", "2.0.0", "padText", "app.js:2", marks=pytest.mark.needs("node")),
        pytest.param(GO, "go.mod", "1.5.0", "PadText", "app.go:6", marks=pytest.mark.needs("go")),
        pytest.param(
            RUST, "Cargo.toml", "2.0.0", "pad_text", "src/lib.rs:2", marks=pytest.mark.needs("cargo")
        ),
    ],
)
def test_a_renamed_function_in_other_languages(scene, files, manifest, new, name, use):
    made = scene(files, {manifest: files[manifest].replace("1.4.0", new)})
    [upgrade] = related_upgrades(made.runner, made.run, made.targets, made.evidence)
    assert (upgrade.old.lstrip("v"), upgrade.new.lstrip("v")) == ("1.4.0", new)
    assert [*upgrade.gone.values()] == [[name]] and "width" in "".join(upgrade.api)
    assert upgrade.uses[0].startswith(use)
    assert "width" in made.ask("definition", f"{upgrade.api[-1].partition(':')[0]}::{name}")[0].text
