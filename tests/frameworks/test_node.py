"""Jest, Vitest, Mocha and node:test, from finding the command to a delivered fix."""

import json

import pytest
from node_projects import ADDS_UP, MENDED, RUNNERS, manifest, shop
from scripted import analysis, change, conclusion, purpose_of, text_of

from debugloop.agent.domain.results import Failure
from debugloop.agent.errors import UnrunnableTestsError, UsageError
from debugloop.agent.frameworks.suites import detect
from debugloop.agent.host.settings import Settings
from debugloop.agent.python_env.interpreter import find_interpreter


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_bare_fix_refuses_a_test_edit_undoes_a_regression_and_resolves(project, server, runner):
    made = shop(project, runner)
    body = "  return prices.slice(1).reduce((a, b) => a + b, 0);"
    changes = [
        change("cart.test.js", "    same(cart.total([1, 2, 4]), 7);", "    same(cart.total([1, 2, 4]), 6);"),
        change("cart.js", "module.exports = { total, count };", "module.exports = { total: () => 7 };"),
        change("cart.js", body, body.replace(".slice(1)", "")),
    ]
    replies = {"change": lambda: changes.pop(0), "conclude": conclusion}
    server.answer = lambda request: replies.get(purpose_of(request), analysis)()

    done = made.run("fix", "--apply", "--json")

    assert done.status == 0, done.text
    assert made.read("cart.js") == MENDED
    assert made.git("status", "--porcelain") == " M cart.js\n"
    assert ADDS_UP in text_of(server.requests[0])
    results = [each["test_result"]["compared_to_previous"] for each in done.session["iterations"]]
    assert results == ["regression", "passed"]
    assert "Edit refused" in json.dumps(done.session["timeline"])


PLACEHOLDER = 'echo "Error: no test specified" && exit 1'


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"package.json": manifest("jest")}, "npm test"),
        ({"package.json": manifest("vitest"), "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": manifest("mocha"), "yarn.lock": ""}, "yarn test"),
        ({"package.json": manifest("jest", packageManager="pnpm@9.0.0")}, "pnpm test"),
        ({"package.json": manifest(PLACEHOLDER, devDependencies={"jest": "29"})}, "npx --no-install jest"),
        ({"package.json": '{"scripts": {"test": "nodemon -x ava", "test:ci": "ava"}}'}, "npm run test:ci"),
        ({"a.test.mjs": "import test from 'node:test'"}, "node --test"),
        (
            {"package.json": "{}", "pnpm-workspace.yaml": "", "a/package.json": manifest("jest")},
            "pnpm --recursive test",
        ),
        ({"package.json": manifest("jest --watch")}, "npm test"),
        ({"package.json": manifest("jest"), "test_a.py": "def test_a(): pass"}, "python -m pytest"),
    ],
)
def test_the_command_comes_from_the_projects_own_files(workspace, files, command):
    copy = workspace(files)
    assert detect(copy, find_interpreter(copy.original, Settings()), "python")[0] == command


@pytest.mark.parametrize("text", [manifest(PLACEHOLDER), '{"scripts": [1]}', manifest("ava --watch"), "{"])
def test_a_package_that_names_no_way_to_test_needs_a_command(workspace, text):
    copy = workspace({"package.json": text})
    with pytest.raises(UnrunnableTestsError, match="--test-cmd"):
        detect(copy, find_interpreter(copy.original, Settings()), "python")


def test_two_runners_without_a_script_are_both_named(workspace):
    files = {"package.json": '{"devDependencies": {"jest": "29", "vitest": "3"}}'}
    with pytest.raises(UsageError, match=r"--test-cmd .*jest.* or --test-cmd .*vitest run"):
        detect(workspace(files), None, "python")


def test_only_a_package_that_no_edit_could_supply_is_missing(rig):
    files = {
        "package.json": manifest("jest", dependencies={"left-pad": "1", "here": "1"}),
        "tsconfig.json": '{"compilerOptions": {"paths": {"@app/*": ["src/*"]}}}',
        "node_modules/here/index.js": "",
        "cart.js": "",
    }
    runner = rig(files).runner
    names = ["left-pad", "left-pad/x", "other", "left-padd", "here/gone", "cart", "./gone", "@app/gone"]
    found = [runner.missing(Failure(type="Error", message=f"Cannot find module '{name}'")) for name in names]
    assert found == ["left-pad", "left-pad", "other", None, None, None, None, None]


def test_a_shared_node_modules_is_never_written_to(project, copy_of, tmp_path):
    made, shared = project({".gitignore": "node_modules\n", "lib/index.js": ""}), tmp_path / "shared"
    for folder in (".vite", "@shop", "tool"):
        (shared / folder).mkdir(parents=True)
    (shared / "@shop/lib").symlink_to(made.path / "lib")
    (made.path / "node_modules").symlink_to(shared)
    root = copy_of(made.path).root
    assert not (root / "node_modules").is_symlink() and not (root / "node_modules/.vite").exists()
    assert (root / "node_modules/tool").resolve() == shared / "tool"
    assert (root / "node_modules/@shop/lib").resolve() == root / "lib"
