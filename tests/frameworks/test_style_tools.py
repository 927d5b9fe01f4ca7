"""Which formatters and linters a project has set up, and which steps of a command can fix their faults."""

import json
import os

import pytest

from debugloop.agent.frameworks.linters.diagnostics import of_any
from debugloop.agent.frameworks.linters.fixes import fixable_checks
from debugloop.agent.frameworks.linters.setups import Setups
from debugloop.agent.host.settings import Settings

PRE_COMMIT = """
    exclude: ^docs/
    repos:
      - repo: https://example.invalid/black
        hooks:
          - {id: black, args: [-l, "100"], exclude: ^old/}
      - repo: https://example.invalid/ruff
        hooks:
          - {id: ruff, args: [--fix, --output-format, github, --select, F], files: ^src/}
      - repo: local
        hooks:
          - {id: types, entry: uv run mypy --strict, language: system}
          - {id: slow, entry: flake8, stages: [manual]}
    """


def package(**fields):
    return {"package.json": json.dumps(fields)}


def found(made, path, **settings):
    """Each tool, with the folder that it starts in and the project's options."""
    setups = Setups(made, Settings(**settings))
    return [
        " ".join(
            [f"{os.path.relpath(each.folder, made.root)}:".removeprefix(".:") + each.tool.name, *each.options]
        )
        for kind in ("format", "lint")
        for each in setups.of(path, kind)
    ]


@pytest.mark.parametrize(
    ("files", "path", "expected"),
    [
        ({"pyproject.toml": "[project]\nname = 'a'", "setup.cfg": "[metadata]"}, "a.py", []),
        ({"pyproject.toml": "[tool.ruff.lint]"}, "a.py", ["ruff format", "ruff check"]),
        ({"pyproject.toml": "[tool.ruff]"}, "a.txt", []),
        ({"pyproject.toml": "[tool.ruff]"}, "vendor/a.py", []),
        (
            {"pyproject.toml": "[tool.ruff]\n[tool.black]\n[tool.isort]"},
            "a.py",
            ["isort", "black", "ruff check"],
        ),
        (
            {"pyproject.toml": "[tool.ruff]\n[tool.black]", "Makefile": "f:\n\t@ruff format ."},
            "a.py",
            ["black", "ruff format", "ruff check"],
        ),
        ({"setup.cfg": "[flake8]\n[mypy]\n[isort]"}, "a.py", ["isort", "flake8", "mypy"]),
        (
            {"tox.ini": "[testenv]\ndeps =\n  black\n  flake8 >= 6\ncommands = pip install mypy isort"},
            "a.py",
            [],
        ),
        ({"tox.ini": "[testenv]\ncommands = black --check -S -l 79 {posargs}"}, "a.py", ["black -S -l 79"]),
        (
            {".github/workflows/ci.yml": "steps:\n  - run: python -m flake8 --max-line-length 99 --count ."},
            "a.py",
            ["flake8 --max-line-length=99"],
        ),
        (
            {".pre-commit-config.yaml": PRE_COMMIT},
            "src/a.py",
            ["black -l 100", "ruff check --select=F", "mypy --strict"],
        ),
        ({".pre-commit-config.yaml": PRE_COMMIT}, "old/a.py", ["mypy --strict"]),
        ({".pre-commit-config.yaml": PRE_COMMIT, "mypy.ini": "[mypy]"}, "docs/a.py", []),
        (
            {"pyproject.toml": "[tool.black]\nextend-exclude = '''\n/(\n old # legacy\n)/\n'''"},
            "old/a.py",
            [],
        ),
        (
            {".flake8": "[flake8]\nexclude = build,\n  old", "mypy.ini": "[mypy]\nexclude = ^src/old/"},
            "src/old/a.py",
            [],
        ),
        (package(devDependencies={"prettier": "3"}, eslintConfig={}), "a.ts", ["prettier", "eslint"]),
        (package(scripts={"f": "prettier --no-semi --check ."}), "a.css", ["prettier --no-semi"]),
        (
            {"web/biome.json": "{}", "web/src/a.js": ""},
            "web/src/a.js",
            ["web:biome format", "web:biome check"],
        ),
        ({"web/biome.json": "{}"}, "api/a.js", []),
        ({"web/.prettierrc": "{}", ".prettierignore": "web/old"}, "web/old/a.js", []),
        ({"mypy.ini": "[mypy]\nfiles = src, b.py", "src/b.py": ""}, "tests/a.py", []),
        ({"mypy.ini": "[mypy]\nfiles = src, b.py", "src/b.py": ""}, "src/a.py", ["mypy"]),
        (
            {"Makefile": "l:\n\tflake8 src\n\tblack src $(MORE)\n\tisort .", "src/b.py": ""},
            "a.py",
            ["isort", "black"],
        ),
        ({"go.mod": "module a", "Makefile": "f:\n\tgofmt -s -l ."}, "a/a.go", ["gofmt -s", "go vet"]),
        ({"Cargo.toml": "", "a/Cargo.toml": ""}, "a/src/lib.rs", ["a:rustfmt"]),
        (
            {
                "pyproject.toml": b"\xff[",
                "setup.cfg": "=",
                ".pre-commit-config.yaml": "{[",
                "package.json": "[]",
            },
            "a.py",
            [],
        ),
        (
            {".pre-commit-config.yaml": "repos: [1, {hooks: [{id: black, exclude: '('}, 2]}]"},
            "a.py",
            ["black"],
        ),
        (
            {"pyproject.toml": b"\xef\xbb\xbf[tool.black]\r\n", ".flake8": b"# caf\xe9\r\n[flake8]\r\n"},
            "a.py",
            ["black", "flake8"],
        ),
    ],
)
def test_what_is_set_up(workspace, files, path, expected):
    assert found(workspace(files), path) == expected


def test_the_test_command_counts_as_a_script(workspace):
    assert found(workspace({"a.py": ""}), "a.py", test_cmd="black -S --check . && pytest") == ["black -S"]


def test_the_settings_take_the_place_of_what_is_found(workspace):
    made = workspace({"ruff.toml": ""})
    assert found(made, "a.py", format_cmd=False) == ["ruff check"]
    assert found(made, "a.py", format_cmd="yapf -i", lint_cmd="off") == ["yapf -i"]
    for given, command in [
        ("yapf -i", "yapf -i './-a b.py'"),
        ("tidy {files} --now", "tidy './-a b.py' --now"),
        ("black .", "black ."),
    ]:
        [setup] = Setups(made, Settings(format_cmd=given)).of("-a b.py", "format")
        assert setup.command([made.root / "-a b.py"]) == command


SCRIPTS = package(scripts={"lint": "eslint 'src/**'", "style": "prettier .", "test": "run-s li*"}) | {
    "Makefile": 'SRC = a b\nlint:\n\tblack --check $(SRC)\n\t@test -z "$$(gofmt -l $(shell ls))"'
}


@pytest.mark.parametrize(
    ("command", "fixes"),
    [
        ("pytest && mypy . && flake8 && echo ruff check && pip install black", []),
        (
            "uv run ruff format --check src && ruff check --unsafe-fixes . | tail",
            ["ruff check --fix --no-unsafe-fixes .", "uv run ruff format src"],
        ),
        ("python -m isort -c --diff .", ["python -m isort ."]),
        ("npx prettier@3 -l '**/*.js'", ["npx prettier@3 --write '**/*.js'"]),
        ("cd web && biome ci .", ["biome check --write ."]),
        ("cargo +nightly fmt --all -- --check", ["cargo +nightly fmt --all --"]),
        ("git ls-files | xargs gofmt -l", ["git ls-files | xargs gofmt -w"]),
        ("make lint", ["black a b", "gofmt -w $(ls)"]),
        ("npm run style -- --check", ["prettier --write ."]),
        ("npm test", ["eslint --fix 'src/**'"]),
    ],
)
def test_a_check_becomes_its_fix(workspace, command, fixes):
    assert [each.fix for each in fixable_checks(workspace(SCRIPTS), command, Settings())] == fixes


def test_a_kind_that_is_off_fixes_nothing(workspace):
    [check] = fixable_checks(workspace({"a.py": ""}), "ruff check; black --check .", Settings(lint_cmd="off"))
    assert check.fix == "black ."


@pytest.mark.parametrize(
    ("output", "finding"),
    [
        ("# cart\nvet: ./a.go:3:2: undefined: x", "./a.go:3: undefined: x"),
        ("a.ts(4,1): error TS2304: No x.", "a.ts:4: error TS2304: No x."),
        ("F401 `os` is unused\n --> a.py:1:8\n", "a.py:1: F401 `os` is unused"),
        ("::error title=lint/x,file=a.js,line=2,endLine=2,col=1::Bad.", "a.js:2: lint/x Bad."),
        (
            "\nsrc/a.js\n  2:7  error  'x' is unused  no-unused-vars\n\n",
            "src/a.js:2: no-unused-vars 'x' is unused",
        ),
    ],
)
def test_the_findings_of_any_command(output, finding):
    assert list(map(str, of_any(output))) == [finding]
