"""The first request comes after one run of the whole suite, and no build is made twice of the same files."""

import json

import pytest
from node_projects import CART, CART_TESTS, manifest, spec, with_tools
from scripted import analysis, change, conclusion, purpose_of
from toy import COMMAND

from debugloop.agent.frameworks.checks import is_build
from debugloop.agent.frameworks.runner import Runner
from debugloop.graphs import api
from debugloop.graphs.locate import locate

SOURCE = "def total(prices):\n    return sum(prices) + 1\n"
TEST = "from cart import total\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
RIGHT = change("cart.py", "sum(prices) + 1", "sum(prices)")


@pytest.fixture
def tally(tmp_path):
    """A file outside the project, to which its code adds a letter for each thing that it does."""
    (file := tmp_path / "tally").touch()
    return file


def noting(tally, letter):
    return f"open({str(tally)!r}, 'a').write({letter!r})"


def far_test(tally):
    first = "from state import SEEN\ndef test_first():\n    SEEN.append(1)\n"
    far = f"def test_far():\n    {noting(tally, 'w')}\n"
    return {"state.py": "SEEN = []\n", "test_a_first.py": first, "test_z_far.py": far}


def fix(repo, server, tally, edit=RIGHT, **settings):
    """Gives the result, and the tally as it was at the first request."""
    seen = []

    def answer(request):
        seen.append(tally.read_text())
        return {"analyze": analysis(), "change": edit}.get(purpose_of(request), conclusion())

    server.answer = answer
    result = api.fix(repo.path, settings=api.load_settings(**settings))
    assert seen, result.reason
    return result, seen[0]


NEEDY = {
    "another error alone": "SEEN = []\ndef test_first():\n    SEEN.append(3)\n"
    "def test_total():\n    assert total([1, 2]) == SEEN[0]\n",
    "never the same message": "def test_total():\n    assert total([1, 2]) == 3, os.urandom(8).hex()\n",
    "another file first": "from state import SEEN\n"
    "def test_total():\n    assert not SEEN or total([1, 2]) == 3\n",
}


@pytest.mark.parametrize("tests", NEEDY.values(), ids=NEEDY)
def test_a_target_that_differs_alone(toy, project, server, tally, tests):
    files = {"cart.py": SOURCE, "test_cart.py": f"import os\nfrom cart import total\n{tests}"}
    result, first = fix(project(files | far_test(tally)), server, tally)
    assert (result.outcome, first) == ("resolved", "w")
    assert result.session().run.baseline.polluters == ["test_a_first.py::test_first"] * ("state" in tests)


def test_a_command_that_cannot_choose_its_tests(toy, project, server, tally):
    check = f"import cart\n{noting(tally, 'w')}\nassert cart.total([1, 2]) == 3\n"
    repo = project({"cart.py": SOURCE, "check.py": check})
    result, first = fix(repo, server, tally, test_cmd="python -S check.py")
    assert (result.outcome, first) == ("resolved", "w")


@pytest.mark.parametrize("passing", [(1, 3, 4, 5, 6), (1, 4, 5, 6, 7, 8)])
def test_its_luck_is_still_not_credited_to_a_change(toy, project, server, tally, passing):
    check = f"import cart\n{noting(tally, 'w')}\nassert len(open({str(tally)!r}).read()) - 1 in {passing}\n"
    repo = project({"cart.py": SOURCE, "check.py": check})
    result, _ = fix(repo, server, tally, test_cmd="python -S check.py")
    assert (result.outcome, result.session().run.progress.escalation.kind) == (
        "escalated",
        "passes_unchanged",
    )


def test_the_sandbox_check_does_not_repeat_such_a_command(rig, project, monkeypatch):
    runs, run = [], Runner.run
    monkeypatch.setattr(Runner, "run", lambda *a, **k: runs.append(run(*a, **k)) or runs[-1])
    rig(project({"check.py": "open('absent.txt')\n"}), test_cmd="python -S check.py").baseline()
    assert len(runs) == 1


def builder(tally):
    return f"import shutil\n{noting(tally, 'b')}\nshutil.copy('cart.src', 'cart.py')\n"


@pytest.mark.parametrize(("before", "builds"), [("", 1), ("rm -f cart.py && ", 2)])
def test_a_build_is_made_again_only_if_its_files_are_gone(toy, project, server, tally, before, builds):
    files = {"cart.src": SOURCE, "test_cart.py": TEST, "build.py": builder(tally), ".gitignore": "cart.py\n"}
    command = f"{before}python -S build.py && {COMMAND} && python -S check_more.py"
    repo = project(files | {"check_more.py": ""})
    result, first = fix(repo, server, tally, RIGHT.replace("cart.py", "cart.src"), test_cmd=command)
    assert (result.outcome, first) == ("resolved", "b" * builds)


def test_the_other_suites_of_a_chain_are_left_out_of_a_rerun(rig, project, tally):
    files = {"cart.py": SOURCE, "test_cart.py": TEST, "check_slow.py": noting(tally, "s")}
    files["other/conftest.py"], files["other/test_b.py"] = noting(tally, "o"), "def test_b(): pass\n"
    command = "python check_slow.py && pytest other && python -m pytest test_cart.py"
    suite, target = rig(project(files), test_cmd=command, sandbox=False), "test_cart.py::test_total"
    suite.baseline()
    assert (suite.run([target]).having("failed"), tally.read_text()) == ([target], "so")
    suite.edit("cart.py", SOURCE.replace(" + 1", ""))
    # On other files, a script may make what the tests need.
    assert (suite.run([target]).having("passed"), tally.read_text()) == ([target], "sos")
    assert suite.run().finished and tally.read_text() == "sosso"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *(
            (each, True)
            for each in ("npm run build", "tsc -b", "pnpm -r build", "make compile", "vite build")
        ),
        *((each, False) for each in ("./gradlew build", "npm run build-and-test", "tsc --noEmit")),
        *((each, False) for each in ("mkdir build", "docker compose build", "python seed.py")),
    ],
)
def test_what_counts_as_a_build(command, expected):
    assert is_build(command.split()) == expected


@pytest.mark.parametrize(
    ("command", "request_"),
    [
        ("pytest", "tests/test_cart.py::test_total"),
        ("python -m unittest discover -s tests", "tests/test_cart.py"),
    ],
)
@pytest.mark.matrix_after(1)
def test_locate_runs_only_the_file_that_it_is_given(unconfined, project, tally, command, request_):
    case = "import unittest, cart\nclass T(unittest.TestCase):\n    def test_it(self):\n        {}\n"
    own = TEST if command == "pytest" else case.format("assert cart.total([]) == 0")
    files = {"cart.py": SOURCE, "conftest.py": "", "tests/test_cart.py": own}
    repo = project(files | {"tests/test_far.py": case.format(noting(tally, "w"))})
    found = locate(repo.path, [request_], settings=api.load_settings(test_cmd=command))
    assert (found.suspects[0].function, tally.read_text()) == ("total", "")


def js_noting(tally, letter):
    return f'require("node:fs").appendFileSync({json.dumps(str(tally))}, "{letter}");'


def package(name, runner, tests, **fields):
    files = {"package.json": manifest(runner, **fields).replace("shop", name), "cart.js": CART}
    return {f"packages/{name}/{file}": text for file, text in (files | {"cart.test.js": tests}).items()}


MONOREPOS = {
    "jest in each workspace": ("jest", "npm test --workspaces", {}),
    "vitest with projects and a filter": (
        "vitest",
        "vitest run --coverage=false cart",
        {"vitest.config.mjs": 'export default { test: { workspace: ["packages/*"] } };'},
    ),
}


@pytest.mark.parametrize(("runner", "script", "more"), MONOREPOS.values(), ids=MONOREPOS)
@pytest.mark.matrix
def test_a_monorepo_builds_once_and_loads_its_other_package_once(
    unconfined, project, server, tally, runner, script, more
):
    scripts = {"build": "node build.js", "pretest": "npm run build", "test": script}
    files = {
        "package.json": json.dumps({"workspaces": ["packages/*"], "scripts": scripts}),
        "build.js": f'{js_noting(tally, "b")} require("node:fs").writeFileSync("made.txt", "1");',
        ".gitignore": "node_modules\nmade.txt\n",
        **package("far", runner, spec(runner, f'{js_noting(tally, "w")} it("x", () => {{}});')),
        **package("near", runner, spec(runner, CART_TESTS)),
    }
    edit = change("packages/near/cart.js", ".slice(1)", "")
    result, first = fix(with_tools(project, files | more), server, tally, edit)
    # The trace takes its passing tests from the other package too.
    assert (result.outcome, first) == ("resolved", "bww")
    assert result.session().run.located.evidence.suspects[0].label == "packages/near/cart.js::total"


@pytest.mark.needs("node")
@pytest.mark.matrix
def test_a_build_that_we_add_is_made_once_for_each_edit(rig, project, tally):
    test = 'require("node:test")("adds", () => require("node:assert").equal(require("./dist/a.js"), 2));'
    scripts = {"test": "node --test a.test.js", "build": f"printf b >>{tally} && cp src/a.js dist/"}
    files = {"package.json": json.dumps({"scripts": scripts}), "a.test.js": test, ".gitignore": "dist\n"}
    repo = project(files | {"src/a.js": "module.exports = 1;\n"})
    repo.write({"dist/a.js": "module.exports = 1;\n"})
    suite = rig(repo, sandbox=False)
    [target] = suite.baseline().having("failed")
    for value, builds in ((2, "b"), (3, "bb")):
        suite.edit("src/a.js", f"module.exports = {value};\n")
        passes = [suite.run(only).passed(target) for only in ([target], None, [target])]
        assert (passes, tally.read_text()) == ([value == 2] * 3, builds)
