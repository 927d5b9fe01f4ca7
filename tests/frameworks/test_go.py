"""`go test`, with the real tool."""

import subprocess
import zipfile

import pytest
from scripted import change
from toolchains import contents, fix_with, places, statuses

from debugloop.agent.domain.traces import TraceRequest
from debugloop.agent.errors import UnrunnableTestsError
from debugloop.agent.frameworks.targets import choose_targets
from debugloop.agent.frameworks.verdict import compare
from debugloop.agent.loop.nearest_tests import overlaid

pytestmark = pytest.mark.needs("go")

CART = """package cart

func Total(prices []int) int {
\tsum := 0
\tfor _, price := range prices {
\t\tsum -= price
\t}
\treturn sum
}

func Count(prices []int) int {
\treturn len(prices)
}
"""
TESTS = """package cart

import "testing"

func TestTotal(t *testing.T) {
\tif got := Total([]int{1, 2, 4}); got != 7 {
\t\tt.Errorf("got %d, want 7", got)
\t}
}

func TestEmpty(t *testing.T) {
\tif Total(nil) != 0 || Count(nil) != 0 {
\t\tt.Error("not empty")
\t}
}
"""
SHOP = {"go.mod": "module example.com/shop\n\ngo 1.19\n", "cart/cart.go": CART, "cart/cart_test.go": TESTS}
PACKAGE = "example.com/shop/cart"
TOTAL, EMPTY = f"{PACKAGE}::TestTotal", f"{PACKAGE}::TestEmpty"
RIGHT = CART.replace("-=", "+=")
matrix = pytest.mark.matrix


def doing(statement, package):
    return RIGHT.replace("\n", f'\nimport "{package}"\n', 1).replace(
        "\treturn sum", f"\t{statement}\n\treturn sum"
    )


def test_a_bare_fix_refuses_a_test_edit_and_undoes_a_regression_and_a_broken_build(project, server):
    repo = project(SHOP)
    changes = [
        change("cart/cart_test.go", "got != 7", "got != -7"),
        change("cart/cart.go", "\tsum := 0", "\tsum := 14"),
        change("cart/cart.go", "\t\tsum -= price", "\t\tsum += price + tax"),
        "CONFIRM",
        change("cart/cart.go", "\t\tsum -= price", "  sum+=price"),
    ]
    _, verdicts, requests = fix_with(repo, server, changes, "--apply")
    assert verdicts == ["regression", "regression", "passed"]
    assert TOTAL in requests[0] and requests[0].count("got -7, want 7") == 1 and "sum -= price" in requests[0]
    assert "read-only" in requests[1] and "go vet reports: undefined: tax" in requests[3]
    assert "undefined: tax" in requests[4]
    assert (repo.read("cart/cart.go"), repo.read("cart/cart_test.go")) == (RIGHT, TESTS)


@matrix
def test_subtests_skips_and_chosen_targets_under_make_with_fail_fast_lifted(rig):
    more = """
        package cart
        import ("os/exec"; "testing")
        func TestTable(t *testing.T) {
            t.Run("no items", func(t *testing.T) { t.Parallel() })
            t.Run("two", func(t *testing.T) { t.Parallel(); t.Fatal("got 1\\nwant 2") })
        }
        func TestLater(t *testing.T) { t.Skip("later") }
        func TestNested(t *testing.T) { exec.Command("go", "test", "../inner").Run() }
    """
    files = {"cart/a_test.go": more, "Makefile": "test:\n\tcd cart && go test -failfast\n"}
    suite = rig(SHOP | files | {"inner/a_test.go": "package inner\nbroken"}, test_cmd="make test")
    run, table = suite.baseline(), f"{PACKAGE}::TestTable"
    assert run.having("failed") == [table, TOTAL] and run.having("skipped") == [f"{PACKAGE}::TestLater"]
    assert run.results[table].subtests == {"no_items": "passed", "two": "failed"}
    failure = run.failure_of(table)
    assert (failure.message, failure.text) == ("two: got 1\nwant 2", "")
    assert places(failure) == [("cart/a_test.go", 5)] and run.results[table].file == "cart/a_test.go"
    assert '"Action"' not in run.output and "want 7" in run.output
    assert choose_targets(run, ["TestTable/two"]) == choose_targets(run, ["cart/a_test.go"]) == [table]
    assert choose_targets(run, ["./cart/..."]) == [table, TOTAL]
    assert list(suite.run([TOTAL]).results) == [TOTAL]
    assert suite.runner.command_for([TOTAL]) == "go test -run '^(TestTotal)$' ./cart"


@matrix
@pytest.mark.parametrize(
    ("statement", "package", "kind", "line"),
    [
        ("os.Exit(0)", "os", "crash", 9),
        ("syscall.Exit(0)", "syscall", "crash", 5),
        ("_ = os.Args[99]", "os", "crash", 9),
        ("time.Sleep(time.Hour)", "time", "hang", 9),
    ],
)
def test_an_exit_a_panic_or_a_hang_names_the_test(rig, statement, package, kind, line):
    suite = rig(SHOP, test_timeout_floor=5)
    before = suite.baseline()
    suite.edit("cart/cart.go", doing(statement, package))
    after = suite.run()
    assert statuses(after) == {TOTAL: "failed"} and not after.finished
    assert (after.failure_of(TOTAL).kind, places(after.failure_of(TOTAL))[-1][1]) == (kind, line)
    verdict = compare(before, after, [TOTAL])
    assert verdict.result == "regression" and f"{TOTAL} fails" in verdict.detail


@matrix
def test_a_build_error_is_a_target_at_the_start_and_a_regression_later(rig):
    broken = CART.replace("return sum", "return total")
    suite = rig(SHOP | {"cart/cart.go": broken, "cart/cart_test.go": TESTS.partition("func TestEmpty")[0]})
    start = suite.baseline()
    failure = start.failure_of(PACKAGE)
    assert failure.kind == "collection" and places(failure) == [("cart/cart.go", 8)]
    suite.edit("cart/cart.go", CART)
    built = suite.run([PACKAGE])
    verdict = compare(start, built, [PACKAGE])
    assert (verdict.result, verdict.targets, verdict.progress) == ("new_error", [TOTAL], True)
    suite.edit("cart/cart.go", broken)
    for only in (None, [TOTAL]):
        verdict = compare(built, overlaid(built, only, suite.run(only)) if only else suite.run(), [TOTAL])
        assert verdict.result == "regression" and "undefined: total" in verdict.detail


@matrix
def test_the_trace_has_the_lines_that_each_test_ran(rig):
    suite = rig(SHOP)
    trace = suite.runner.trace(TraceRequest([TOTAL], [EMPTY], ["cart/cart.go"], 60))
    failing, passing = (
        {line for _, line, _ in marks} for marks in (trace.failing[TOTAL].steps[0][1], *trace.passing)
    )
    assert 6 in failing - passing and 12 in passing - failing


ROWS = """package cart

import "testing"

func TestRows(t *testing.T) {
\tfor _, row := range []struct { name string; prices []int; want int }{
\t\t{"none", nil, 0}, {"one (of 2)", []int{2}, 2}, {"none again", []int{}, 0},
\t} {
\t\tt.Run(row.name, func(t *testing.T) {
\t\t\tif row.want == 0 { Count(nil) }
\t\t\tif Total(row.prices) != row.want { t.Error("wrong") }
\t\t})
\t}
}
"""


@matrix
def test_the_row_that_fails_is_traced_apart_from_the_rows_that_pass(rig):
    suite = rig(SHOP | {"cart/cart_test.go": ROWS})
    [test] = suite.baseline().having("failed")
    trace = suite.runner.trace(TraceRequest([test], [], ["cart/cart.go"], 60))
    failing, *passing = (
        {line for _, line, _ in marks} & {6, 12}
        for marks in (trace.failing[test].steps[0][1], *trace.passing)
    )
    assert (failing, passing) == ({6}, [{12}, {12}])


@matrix
@pytest.mark.parametrize("chosen", [TOTAL, "cart/cart_test.go"])
def test_a_rerun_builds_no_other_package(rig, chosen):
    suite = rig(SHOP | {"far/far_test.go": 'package far\nimport "testing"\nfunc TestTotal(*testing.T) {}\n'})
    run = suite.run([chosen])
    assert run.having("failed") == [TOTAL] and "far" not in run.output


@matrix
def test_beside_pytest(rig):
    suite = rig(SHOP | {"test_a.py": "def test_a(): pass"}, test_cmd="python -m pytest && go test ./...")
    before = suite.baseline()
    assert statuses(before) == {"test_a.py::test_a": "passed", TOTAL: "failed", EMPTY: "passed"}
    suite.edit("cart/cart.go", RIGHT)
    assert suite.run([TOTAL]).passed(TOTAL)
    assert compare(before, suite.run(), [TOTAL]).result == "passed"


@matrix
@pytest.mark.parametrize("sandbox", [False, True])
def test_downloaded_modules_serve_offline_and_the_users_caches_stay(
    project, rig, tmp_path, monkeypatch, sandbox
):
    versions = tmp_path / "proxy/example.com/tax/@v"
    versions.mkdir(parents=True)
    version = f"v1.0.{tmp_path.stat().st_ctime_ns}"
    (versions / f"{version}.mod").write_text("module example.com/tax\n")
    with zipfile.ZipFile(versions / f"{version}.zip", "w") as archive:
        archive.writestr(f"example.com/tax@{version}/tax.go", "package tax\nconst Rate = 0\n")
    theirs = tmp_path / "theirs"
    variables = {"GOMODCACHE": theirs / "mod", "GOCACHE": theirs / "build", "GOSUMDB": "off"}
    for name, value in (
        variables | {"GOPROXY": f"file://{tmp_path}/proxy", "GOFLAGS": "-modcacherw"}
    ).items():
        monkeypatch.setenv(name, str(value))
    source = doing("sum += tax.Rate", "example.com/tax")
    repo = project(
        SHOP | {"cart/cart.go": source, "go.mod": f"{SHOP['go.mod']}require example.com/tax {version}\n"}
    )
    subprocess.run(["go", "mod", "tidy"], cwd=repo.path, check=True)
    monkeypatch.setenv("GOPROXY", "off")
    if sandbox:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    before = contents(theirs)
    assert statuses(rig(repo, sandbox=sandbox).baseline()) == {TOTAL: "passed", EMPTY: "passed"}
    assert contents(theirs) == before


@matrix
def test_a_module_that_is_not_there_is_no_bug(rig, monkeypatch):
    monkeypatch.setenv("GOPROXY", "off")
    with pytest.raises(UnrunnableTestsError, match=r"need example\.com/absent, which is not installed"):
        rig(SHOP | {"cart/cart.go": doing("absent.Do()", "example.com/absent")}).baseline()


@matrix
def test_a_wrong_package_in_the_command_is_no_bug(rig):
    with pytest.raises(UnrunnableTestsError, match="no test ran"):
        rig(SHOP, test_cmd="go test ./absent").baseline()
