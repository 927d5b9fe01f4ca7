"""What each of Node's runners reports, in every way that a test can end."""

import shutil
import subprocess

import pytest
from needs import NODE_MODULES
from node_projects import (
    ADDS_UP,
    CART,
    CART_TESTS,
    COUNTS,
    MENDED,
    RUNNERS,
    SCRIPTS,
    manifest,
    shop,
    spec,
    statuses,
    with_tools,
)
from scripted import analysis, change, conclusion, purpose_of

from debugloop.agent.domain.traces import TraceRequest
from debugloop.agent.frameworks.verdict import compare

pytestmark = [pytest.mark.matrix, pytest.mark.needs("npm packages")]
each_runner = pytest.mark.parametrize("runner", RUNNERS)
also_newest = pytest.mark.parametrize("release", ["usual", "newest"], indirect=True)
USUAL = {COUNTS: "passed", ADDS_UP: "failed"}
DIRECT = {runner: f"node_modules/.bin/{script}" for runner, script in SCRIPTS.items()} | {
    "node:test": "node --test"
}


def lines_run(trace, test):
    return {(file, line) for _, marks in trace.failing[test].steps for file, line, _ in marks}


@each_runner
@also_newest
def test_every_kind_of_result_in_spite_of_bail_and_watch(project, rig, runner, release):
    kinds = f"""
        it("twice", () => {{}});
        it("twice", () => cart.total(null));
        it.skip("skipped", () => {{}});
        {'it("todo")' if runner == "mocha" else 'it.todo("todo")'};
        describe("set-up", () => {{
          before(() => {{ throw new Error("no db"); }});
          it("needs it", () => {{}});
        }});
        it("nests", () => {{
          const script = 'require("node:test")("inner", () => {{ throw 1; }})';
          require("node:fs").writeFileSync("inner.cjs", script);
          require("node:child_process").spawnSync("node", ["inner.cjs"]);
        }});
    """
    late = 'describe("late", () => { it("last", () => {}); after(() => { throw new Error("late"); }); });'
    files = {
        "kinds.test.js": spec(runner, kinds),
        "broken.test.js": spec(runner, 'describe("half", () => { missing(); });'),
        "unparsed.test.js": spec(runner, "const = 1;"),
        "zlast.test.js": spec(runner, late),
    }
    flags = {"jest": "--bail --watchAll", "vitest": "--bail 1 --watch", "mocha": "--bail --watch --parallel"}
    script = f"NODE_OPTIONS=--no-deprecation {SCRIPTS[runner]} {flags.get(runner, '--watch')}"
    made = rig(shop(project, runner, files, script, release), test_timeout=60)

    run = made.baseline()

    assert (run.kind, run.finished) == (runner, True), run.output
    assert not run.unhooked
    assert statuses(run) == USUAL | {
        "kinds.test.js::twice": "passed",
        "kinds.test.js::twice [2]": "failed",
        "kinds.test.js::skipped": "skipped",
        "kinds.test.js::todo": "skipped",
        "kinds.test.js::set-up > needs it": "failed",
        "kinds.test.js::nests": "passed",
        "broken.test.js": "failed",
        "unparsed.test.js": "failed",
        "zlast.test.js::late > last": "failed",
    }
    wrong, thrown = run.failure_of(ADDS_UP), run.failure_of("kinds.test.js::twice [2]")
    assert "6" in wrong.message and "7" in wrong.message and not wrong.text
    assert (wrong.frames[0].file, wrong.frames[0].line) == ("cart.test.js", 5)
    assert (thrown.type, thrown.frames[-1].file, thrown.frames[-1].line) == ("TypeError", "cart.js", 2)
    assert run.failure_of("kinds.test.js::set-up > needs it").message == "no db"
    assert {run.failure_of(file).kind for file in ("broken.test.js", "unparsed.test.js")} == {"collection"}
    assert run.failure_of("unparsed.test.js").frames[-1].line == 2
    assert run.results[ADDS_UP].file == "cart.test.js"
    assert "adds up" in (made.logs / run.log).read_text()
    chosen = [COUNTS, "kinds.test.js::twice [2]"]
    assert statuses(made.run(chosen)) == dict(zip(chosen, ["passed", "failed"], strict=True))


@each_runner
def test_the_trace_and_the_command_for_one_test(project, rig, runner):
    made = rig(shop(project, runner))
    made.baseline()
    trace = made.runner.trace(TraceRequest([ADDS_UP], [COUNTS], ["cart.js"], 60))
    assert lines_run(trace, ADDS_UP) == {("cart.js", 1), ("cart.js", 2)}
    assert [{line for _, line, _ in marks} for marks in trace.passing] == [{5, 6}]
    command = made.runner.command_for([ADDS_UP])
    ran = subprocess.run(
        command, shell=True, cwd=made.workspace.root, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert ran.returncode == 1 and b"adds up" in ran.stdout + ran.stderr and "cart.test.js" in command


@each_runner
def test_an_exit_a_hang_or_only_is_never_a_pass(project, rig, runner):
    made = rig(shop(project, runner), test_cmd=DIRECT[runner], test_timeout_floor=600)
    before = made.baseline()
    for source in (
        CART.replace("return prices.slice", "process.exit(0); prices.slice"),
        f"process.exit(0);\n{CART}",
    ):
        made.edit("cart.js", source)
        after = made.run()
        assert after.having("failed") and compare(before, after, [ADDS_UP]).result != "passed"
    made.edit("cart.js", CART.replace("return prices.slice", "for (;;); prices.slice"))
    assert made.run(timeout=3 + 3 * before.seconds).failure_of(ADDS_UP).kind == "hang"
    if runner != "node:test":  # It heeds `only` with --test-only alone.
        made.edit("cart.js", MENDED)
        made.edit("cart.test.js", spec(runner, CART_TESTS.replace('it("adds', 'it.only("adds')))
        assert compare(before, made.run(), [ADDS_UP]).regressed == [COUNTS]


SETTINGS = {
    "jest": (
        "jest",
        {"jest.config.js": 'module.exports = {setupFilesAfterEnv: ["./boot.js"], reporters: ["jest-junit"]}'},
        'jest.retryTimes(1); it("wobbles", () => same(++tries, 2));',
    ),
    "vitest": (
        "vitest",
        {
            "vitest.config.mjs": 'export default {test: {setupFiles: ["./boot.js"], retry: 1, '
            'reporters: [["junit", {outputFile: "junit.xml"}]]}}'
        },
        'it("wobbles", () => same(++tries, 2));',
    ),
    "mocha": (
        "mocha -r ./boot --retries 1 -R xunit -O output=junit.xml cart.test.js",
        {},
        'it("wobbles", () => same(++tries, 2));',
    ),
    "node:test": ("node -r ./boot.js --test --test-reporter=junit > junit.xml", {}, ""),
}


@each_runner
@also_newest
def test_set_up_files_retries_and_the_projects_own_report_under_make(project, rig, runner, release):
    script, files, flaky = SETTINGS[runner]
    more = {"boot.js": "", "Makefile": b"test:\n\tnpm test\n"}
    more["contract.js"] = spec(runner, f"{CART_TESTS}let tries = 0; {flaky}")
    more["cart.test.js"] = 'import "./contract.js";' if runner == "vitest" else 'require("./contract.js");'
    made = rig(shop(project, runner, files | more, script, release), test_cmd="make test")
    run = made.baseline()
    assert statuses(run) == USUAL | ({"cart.test.js::wobbles": "flaky"} if flaky else {})
    assert "adds up" in (made.workspace.root / "junit.xml").read_text()
    protected = filter(made.workspace.is_protected, ["boot.js", "contract.js", "cart.js"])
    assert list(protected) == ["boot.js", "contract.js"]


@pytest.mark.parametrize("runner", ["jest", "vitest"])
def test_snapshots_are_never_written(project, rig, runner):
    header = "// Jest Snapshot v1, https://goo.gl/fbAQLP" if runner == "jest" else "// Vitest Snapshot v1"
    tests = "".join(
        f'it("{name}", () => expect(cart.total([1, 2])).toMatchSnapshot());' for name in ("old", "new")
    )
    path, stored = "__snapshots__/cart.test.js.snap", f"{header}\n\nexports[`old 1`] = `3`;\n"
    made = rig(shop(project, runner, {"cart.test.js": spec(runner, tests), path: stored}, f"{runner} -u"))
    assert set(statuses(made.baseline()).values()) == {"failed"}
    assert (made.workspace.root / path).read_text() == stored and made.workspace.is_protected(path)


TYPED = """\
interface Item {
  price: number;
}

export function first(items: Item[]): number {
  if (items.length > 5) {
    return 0;
  }
  return items[1].price;
}
"""


@pytest.mark.parametrize(
    ("script", "head"),
    [
        ("jest --preset ts-jest", "declare const it: (name: string, run: () => void) => void;"),
        ("vitest", 'import { it } from "vitest";'),
        ("mocha -r tsx/cjs cart.test.ts", ""),
        ("node --import tsx --test cart.test.ts", 'import { it } from "node:test";'),
    ],
)
def test_typescript_lines_are_those_of_the_source(project, rig, script, head):
    files = {
        "package.json": manifest(script),
        "tsconfig.json": '{"compilerOptions": {"types": [], "lib": ["es5"], "esModuleInterop": true}}',
        "cart.ts": TYPED,
        "cart.test.ts": f'{head} import {{ first }} from "./cart";\nit("first", () => {{ first([]); }});\n',
    }
    made, test = rig(with_tools(project, files)), "cart.test.ts::first"
    frames = made.baseline().failure_of(test).frames
    assert [(frame.file, frame.line) for frame in frames] == [("cart.test.ts", 2), ("cart.ts", 9)]
    ran = {line for _, line in lines_run(made.runner.trace(TraceRequest([test], [], ["cart.ts"], 60)), test)}
    assert {6, 9} <= ran and 7 not in ran
    made.edit("cart.ts", TYPED.replace("return 0;", "return 0 +;"))
    failure = made.run().failure_of("cart.test.ts")
    assert (failure.kind, failure.frames[-1].file, failure.frames[-1].line) == ("collection", "cart.ts", 7)


@pytest.mark.parametrize("manager", ["npm", "pnpm"])
def test_links_between_workspaces_lead_into_the_copy(project, rig, monkeypatch, tmp_path, manager):
    monkeypatch.setenv("PATH", f"{NODE_MODULES}/.bin", prepend=":")
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    needs = {"cart": "workspace:*" if manager == "pnpm" else "*"}
    made = project(
        {
            ".gitignore": "node_modules\n",
            "package.json": '{"private": true, "workspaces": ["packages/*"]}',
            **({"pnpm-workspace.yaml": "packages: ['packages/*']"} if manager == "pnpm" else {}),
            "packages/cart/package.json": '{"name": "cart", "version": "1.0.0"}',
            "packages/cart/index.js": CART,
            "packages/shop/package.json": manifest("node --test", dependencies=needs),
            "packages/shop/cart.test.js": spec("node:test", CART_TESTS).replace("./cart.js", "cart"),
        }
    )
    subprocess.run([manager, "install", "--offline"], cwd=made.path, check=True, capture_output=True)
    untouched, copy = made.snapshot(), rig(made)
    assert copy.baseline().having("failed") == [f"packages/shop/{ADDS_UP}"]
    copy.edit("packages/cart/index.js", MENDED)
    assert copy.run().passed(f"packages/shop/{ADDS_UP}")
    assert made.snapshot() == untouched


def test_an_es_module_that_does_not_parse_and_files_that_are_tests_themselves(project, rig):
    files = {
        "package.json": manifest("node --test", type="module"),
        "cart.js": "//\nexport const = 1;\n",
        "cart.test.js": 'import "./cart.js";',
        "plain.test.js": "process.exit(0);",
        "steps.test.js": """
            import test from "node:test";
            test("outer", async (t) => {
              await t.test("good", () => {});
              await t.test("bad", () => t.no());
            });
        """,
    }
    run = rig(project(files)).baseline()
    assert sorted(run.having("failed")) == ["cart.test.js", "steps.test.js::outer > bad"] and run.passed(
        "plain.test.js"
    )
    assert [(frame.file, frame.line) for frame in run.failure_of("cart.test.js").frames] == [("cart.js", 2)]


@also_newest
@pytest.mark.parametrize(
    "host",
    [
        'process.argv.splice(1, 1); import(require("fs").realpathSync(process.argv[1]));',
        'require("child_process").fork(process.argv[2], process.argv.slice(3));',
    ],
    ids=["in its process", "as a child"],
)
def test_mocha_under_another_program(project, rig, release, host):
    command = "node host.js node_modules/.bin/mocha --no-deprecation cart.test.js"
    run = rig(shop(project, "mocha", {"host.js": host}, tools=release), test_cmd=command).baseline()
    assert (statuses(run), run.unhooked) == (USUAL, [])


def test_beside_pytest_whose_own_node_runs_are_not_ours(project, rig):
    nests = "import subprocess\ndef test_nests():\n    subprocess.run(['node', '--test', 'inner.cjs'])\n"
    files = {"test_nests.py": nests, "inner.cjs": spec("node:test", CART_TESTS)}
    made = rig(shop(project, "node:test", files), test_cmd="python -m pytest; node cart.test.js")
    assert statuses(made.baseline()) == USUAL | {"test_nests.py::test_nests": "passed"}


@each_runner
def test_a_package_that_is_not_installed_costs_no_call(project, server, runner):
    needs = 'import "left-pad";' if runner == "vitest" else 'require("left-pad");'
    done = shop(project, runner, {"cart.test.js": spec(runner, needs + CART_TESTS)}).run("fix")
    assert (done.status, server.requests) == (3, []) and "left-pad, which is not installed" in done.text


def mend(server):
    body = "  return prices.slice(1).reduce((a, b) => a + b, 0);"
    replies = {"change": change("cart.js", body, body.replace(".slice(1)", "")), "conclude": conclusion()}
    server.answer = lambda request: replies.get(purpose_of(request), analysis())


def test_triage_fixes_in_the_sandbox(project, server):
    made = shop(project, "mocha")
    (made.path / "node_modules").unlink()
    shutil.copytree(NODE_MODULES, made.path / "node_modules", symlinks=True)
    mend(server)
    done = made.run("triage", "--fix", "--apply", "--sandbox", "--json")
    assert done.status == 0, done.text
    assert made.read("cart.js") == MENDED and ADDS_UP in done.stdout


def test_eval_judges_a_node_project(project, server, tmp_path):
    made = shop(project, "node:test")
    (tmp_path / "suite.toml").write_text('[[case]]\nid = "cart"\nrepo = "project"\ncheck = "node --test"\n')
    mend(server)
    variants = ["--variant", "default", "--variant", "compact"]
    done = made.run("eval", tmp_path / "suite.toml", *variants, "--repeats", "1", "--jobs", "1", "--json")
    assert done.status == 0, done.text
    assert [(each["fixed"], each["check_rate"]) for each in done.json["variants"]] == [(1, 1), (1, 1)]


@each_runner
def test_long_texts_are_compared_whole(project, rig, runner):
    check = 'require("node:assert").strictEqual("a ".repeat(900) + "b", "a ".repeat(900) + "c")'
    files = {"long.test.js": spec(runner, f'it("long", () => {check});')}

    failure = rig(shop(project, runner, files)).baseline().failure_of("long.test.js::long")

    *_, expected, received = failure.difference.split("\n")
    assert (expected[-3:], received[-3:]) == ("a c", "a b")
