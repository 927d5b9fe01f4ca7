"""`cargo test`, with the real tool."""

import hashlib
import json
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from projects import Project
from scripted import change
from toolchains import contents, fix_with, places, statuses

from debugloop.agent.domain.results import BUILD, WHOLE_COMMAND
from debugloop.agent.errors import UnrunnableTestsError
from debugloop.agent.frameworks.verdict import compare
from debugloop.agent.loop.nearest_tests import overlaid

pytestmark = pytest.mark.needs("cargo")

LIB = """pub fn total(prices: &[i32]) -> i32 {
    prices.iter().skip(1).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(super::total(&[1, 2, 4]), 7);
    }

    #[test]
    fn empty() {
        assert_eq!(super::total(&[]), 0);
    }
}
"""
MANIFEST = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
SHOP = {"Cargo.toml": MANIFEST, "src/lib.rs": LIB, ".gitignore": "/target\n"}
ADDS, EMPTY = "src/lib.rs::tests::adds", "src/lib.rs::tests::empty"
WRONG = "    prices.iter().skip(1).sum()"
RIGHT = LIB.replace(".skip(1)", "")
matrix = pytest.mark.matrix


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_a_bare_fix_refuses_a_test_edit_and_undoes_a_regression_and_a_broken_build(project, server):
    repo = project(SHOP)
    changes = [
        change("src/lib.rs", "        assert_eq!(super::total(&[1, 2, 4]), 7);", "        assert!(true);"),
        change("src/lib.rs", WRONG, "    prices.iter().skip(1).sum::<i32>() + 1"),
        change("src/lib.rs", WRONG, "    costs.iter().sum()"),
        change("src/lib.rs", WRONG, "    prices.iter().sum()"),
    ]
    _, verdicts, requests = fix_with(repo, server, changes, "--apply")
    assert verdicts == ["regression", "regression", "passed"]
    assert ADDS in requests[0] and requests[0].count("right: 7") == 1 and WRONG in requests[0]
    assert "Leave tests as they are" in requests[1] and "cannot find value `costs`" in requests[3]
    assert repo.read("src/lib.rs") == RIGHT and not (repo.path / "target").exists()


@matrix
def test_a_workspace_with_doc_and_integration_tests_under_a_script(rig):
    documented = "/// ```\n/// assert_eq!(shop::total(&[5]), 5);\n/// ```\n"
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["shop"]\n',
        "shop/Cargo.toml": MANIFEST,
        "shop/src/lib.rs": documented + LIB.replace("iter().skip(1).sum()", "get(1..).unwrap().iter().sum()"),
        "shop/tests/api.rs": "#[test]\nfn none() { shop::total(&[]); }\n#[test]\n#[ignore]\nfn slow() {}",
        "check.sh": "cargo test -q --workspace -- --nocapture",
    }
    suite = rig(files, test_cmd="sh check.sh")
    before, none = suite.baseline(), "shop/tests/api.rs::none"
    targets = before.having("failed")
    assert {*targets} == {f"shop/{ADDS}", f"shop/{EMPTY}", none, "shop/src/lib.rs - total (line 1)"}
    assert before.having("skipped") == ["shop/tests/api.rs::slow"]
    assert places(before.failure_of(none)) == [("shop/tests/api.rs", 2), ("shop/src/lib.rs", 5)]
    assert "right: 5" in before.failure_of(targets[-1]).message and not before.failure_of(none).text
    assert list(suite.run([none]).results) == [none]
    assert list(suite.run([none, targets[-1]]).results) == [none, targets[-1]]
    assert suite.runner.command_for([none]) == "cargo test --workspace -- --exact none"
    suite.edit("shop/src/lib.rs", f"pub const NONE: i32 = 0;\n{documented}{RIGHT}")
    assert compare(before, suite.run(), targets).result == "passed"


@matrix
@pytest.mark.parametrize(
    ("body", "kind"), [("std::process::exit(0)", "crash"), ("loop { std::thread::park() }", "hang")]
)
def test_an_exit_or_a_hang_names_the_test(rig, body, kind):
    suite = rig(SHOP, test_timeout_floor=4)
    before = suite.baseline()
    suite.edit("src/lib.rs", LIB.replace(WRONG, body))
    after = suite.run()
    assert statuses(after) == {ADDS: "failed"} and after.failure_of(ADDS).kind == kind
    assert compare(before, after, [ADDS]).result == "regression"


@matrix
@pytest.mark.parametrize(("ending", "failed"), [("panic!()", "src/lib.rs::b"), ("exit(0)", WHOLE_COMMAND)])
def test_what_fails_only_beside_another_test_fails(rig, ending, failed):
    source = f"""
        use std::{{process::exit, sync::Mutex, thread::sleep, time::Duration}};
        static BUSY: Mutex<()> = Mutex::new(());
        #[test] fn a() {{ let _held = BUSY.lock(); sleep(Duration::from_secs(2)); }}
        #[test] fn b() {{ sleep(Duration::from_secs(1)); if BUSY.try_lock().is_err() {{ {ending} }} }}
    """
    run = rig(SHOP | {"src/lib.rs": source}, test_cmd="cargo test -- --test-threads=2").baseline()
    assert run.having("failed") == [failed]


@matrix
def test_the_tests_behind_a_build_error_become_targets(rig):
    suite = rig(SHOP | {"src/lib.rs": LIB.replace("prices.iter", "costs.iter")})
    start = suite.baseline()
    assert start.failure_of(BUILD).kind == "collection" and places(start.failure_of(BUILD)) == [
        ("src/lib.rs", 2)
    ]
    suite.edit("src/lib.rs", LIB)
    built = suite.run([BUILD])
    assert compare(start, built, [BUILD]).failing == [ADDS]
    suite.workspace.restore()
    assert compare(built, overlaid(built, [ADDS], suite.run([ADDS])), [ADDS]).result == "regression"


@matrix
def test_no_build_is_stale_after_an_undo_or_in_another_session(project, rig):
    repo = project(SHOP)
    subprocess.run(["cargo", "build", "-q"], cwd=repo.path, check=True)
    theirs = repo.snapshot()
    first, beside = rig(repo), rig(repo)
    assert not (first.workspace.root / "target/debug/deps").exists()
    for _ in range(2):
        first.workspace.restore()
        assert not first.run([ADDS]).passed(ADDS)
        first.edit("src/lib.rs", RIGHT)
        assert first.run([ADDS]).passed(ADDS)
    assert not beside.run([ADDS]).passed(ADDS)
    first.workspace.close()
    assert statuses(rig(repo).run([ADDS])) == {ADDS: "failed"}
    assert repo.snapshot() == theirs


@matrix
@pytest.mark.parametrize("sandbox", [False, True])
def test_downloaded_crates_serve_offline_and_are_built_once(project, rig, tmp_path, monkeypatch, sandbox):
    registry, home = Project(tmp_path / "registry"), Project(tmp_path / "home")
    registry.write({"tax-0.1.0/Cargo.toml": MANIFEST.replace("shop", "tax"), "tax-0.1.0/src/lib.rs": ""})
    with tarfile.open(registry.path / "tax.crate", "w:gz") as archive:
        archive.add(registry.path / "tax-0.1.0", "tax-0.1.0")
    digest = hashlib.sha256((registry.path / "tax.crate").read_bytes()).hexdigest()
    entry = {"name": "tax", "vers": "0.1.0", "deps": [], "features": {}, "cksum": digest}
    repo = project(SHOP | {"Cargo.toml": f'{MANIFEST}[dependencies]\ntax = "0.1"\n'})
    monkeypatch.setenv("CARGO_HOME", str(home.path))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=registry.path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        registry.write(
            {"config.json": json.dumps({"dl": f"{url}/{{crate}}.crate"}), "3/t/tax": json.dumps(entry)}
        )
        source = f'[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+{url}/"\n'
        home.write({"config.toml": source})
        subprocess.run(["cargo", "fetch", "-q"], cwd=repo.path, check=True)
        server.shutdown()
    theirs = contents(home.path)
    for is_first in (True, False):
        suite = rig(repo, sandbox=sandbox)
        run = suite.baseline()
        assert statuses(run) == {ADDS: "failed", EMPTY: "passed"}
        assert ("Compiling tax" in run.output) == is_first
        suite.workspace.close()
    assert contents(home.path) == theirs


@matrix
def test_a_crate_that_is_not_there_is_no_bug(rig, monkeypatch):
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    with pytest.raises(UnrunnableTestsError, match="need absent, which is not installed"):
        rig(SHOP | {"Cargo.toml": f'{MANIFEST}[dependencies]\nabsent = "1"\n'}).baseline()
