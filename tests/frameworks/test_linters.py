"""mypy, ruff, tsc and ESLint as the command."""

import json
import sys

import pytest
from needs import NODE_MODULES
from scripted import change
from toolchains import fix_with, places

from debugloop.agent.frameworks.verdict import compare

matrix = pytest.mark.matrix
UNUSED = "import os\n\n\ndef total(prices):\n    return sum(prices)\n"
RUFF = {"cart.py": UNUSED, "ruff.toml": 'lint.select = ["F"]'}


def test_a_diagnostic_is_fixed_and_neither_silenced_nor_swapped_for_another(project, server):
    repo = project(RUFF)
    changes = [change("cart.py", "import os", new) for new in ("import os  # noqa", "import re", "")]
    flags = "--test-cmd", "ruff check cart.py", "--lint-cmd", "off", "--apply"
    _, verdicts, requests = fix_with(repo, server, changes, *flags)
    assert verdicts == ["regression", "passed"]
    assert "F401" in requests[0] and "only hides the fault" in requests[1] and "`re` imported" in requests[2]
    assert "import" not in repo.read("cart.py")


def judged(suite, before, path, text):
    suite.workspace.restore()
    suite.edit(path, text)
    return compare(before, suite.run(), before.having("failed"))


@matrix
def test_mypy_counts_equal_diagnostics_wherever_they_move(rig):
    source = 'def a() -> int:\n    return "1"\ndef b() -> int:\n    return "2"\n'
    right = source.replace('"', "")
    suite = rig(
        {"cart.py": source, "Makefile": f"types:\n\t{sys.executable} -m mypy .\n"}, test_cmd="make types"
    )
    before = suite.baseline()
    first, second = before.having("failed")
    assert second == f"{first} #2" and places(before.failure_of(second)) == [("cart.py", 4)]
    moved = judged(suite, before, "cart.py", f"import os\n{source}")
    assert (moved.result, moved.progress) == ("same_error", False)
    half = judged(suite, before, "cart.py", source.replace('"1"', "1"))
    assert (half.result, half.progress, half.failing) == ("new_error", True, [first])
    assert judged(suite, before, "cart.py", right).result == "passed"
    assert judged(suite, before, "cart.py", f"{right}def (").result == "regression"


@matrix
@pytest.mark.parametrize("command", ["ruff check -q && pytest", "pytest && ruff check --output-format full"])
def test_what_a_chain_had_hidden_is_a_target_and_no_regression(rig, command):
    suite = rig(
        RUFF | {"test_a.py": "from cart import total\ndef test_a(): assert total([]) == 1"}, test_cmd=command
    )
    before = suite.baseline()
    tested = UNUSED.replace("sum(prices)", "1")
    half = judged(suite, before, "cart.py", tested if command.startswith("pytest") else UNUSED[10:])
    assert (half.result, half.progress, len(half.failing)) == ("new_error", True, 1)
    assert judged(suite, before, "cart.py", tested[10:]).result == "passed"


@matrix
def test_what_a_syntax_error_had_hidden_is_no_regression(rig):
    suite = rig(RUFF | {"cart.py": f"{UNUSED}def ("}, test_cmd="ruff check")
    verdict = judged(suite, suite.baseline(), "cart.py", UNUSED)
    assert (verdict.result, len(verdict.failing)) == ("new_error", 1)


TSC = {"tsconfig.json": '{"compilerOptions": {"noEmit": true, "types": [], "lib": ["es5"]}}'}
ESLINT = {"eslint.config.js": 'module.exports = [{files: ["cart.js"], rules: {"no-undef": "error"}}];'}


@matrix
@pytest.mark.parametrize(
    ("command", "path", "files", "rule"),
    [
        ("npm run types", "cart.ts", TSC, "TS2304"),
        ("npx --no eslint cart.js", "cart.js", ESLINT, "no-undef"),
    ],
)
@pytest.mark.needs("npm packages")
def test_node_linters(project, rig, command, path, files, rule):
    source = "var valid = /a/.test('a');\nvar total = price;\n"
    package = {"package.json": json.dumps({"scripts": {"types": "tsc"}}), ".gitignore": "node_modules"}
    repo = project(files | package | {path: source})
    (repo.path / "node_modules/.bin").mkdir(parents=True)
    for tool in ("tsc", "eslint"):
        (repo.path / "node_modules/.bin" / tool).symlink_to(
            (NODE_MODULES / ".bin" / tool).resolve(strict=True)
        )
    suite = rig(repo, test_cmd=command)
    before = suite.baseline()
    [failure] = map(before.failure_of, before.having("failed"))
    assert (failure.type, places(failure)) == (rule, [(path, 2)]) and not suite.workspace.is_protected(path)
    for text in (source.replace("price", "cost"), source.replace("price", "(")):
        assert judged(suite, before, path, text).result == "regression", text
    assert judged(suite, before, path, source.replace("price", "1")).result == "passed"
