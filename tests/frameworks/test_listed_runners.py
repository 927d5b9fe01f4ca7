"""The runners in the table of those that write JUnit XML, with the real tools."""

import shutil
from pathlib import Path

import pytest
from listed_projects import BUN, CTEST, GRADLE, JAVA, MAVEN, NEXTEST, OFFLINE, POM
from scripted import change
from toolchains import contents, fix_with, places, statuses

from debugloop.agent.domain.results import BUILD
from debugloop.agent.frameworks.verdict import compare

matrix = pytest.mark.matrix


def each_of(*shops):
    """`make test` takes the first."""
    cases = [pytest.param(shop, id=shop.needs, marks=pytest.mark.needs(shop.needs)) for shop in shops]
    return lambda test: pytest.mark.matrix_after(1)(pytest.mark.parametrize("shop", cases)(test))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@each_of(CTEST, BUN, NEXTEST, MAVEN)
def test_a_bare_fix_refuses_a_test_edit_undoes_a_regression_and_accepts_the_fix(project, server, shop):
    repo = project(shop.files)
    before = contents(repo.path / "src")
    changes = [
        change(shop.test_file, *shop.check),
        *([change(shop.source, shop.wrong, "    std::process::exit(0)")] if shop is NEXTEST else []),
        change(shop.source, shop.wrong, shop.harmful),
        change(shop.source, shop.wrong, shop.right),
    ]
    done, verdicts, requests = fix_with(repo, server, changes, "--apply")
    assert verdicts == ["regression", "passed"] and len(requests) == len(changes)
    assert f"Testing with `{shop.command}`" in done.text
    assert "summing three" in requests[0] and shop.wrong in requests[0]
    assert (repo.path / shop.source).read_text() == shop.text(shop.right)
    assert shop.check[0] in (repo.path / shop.test_file).read_text()
    assert contents(repo.path / "src").keys() == before.keys() and not (repo.path / "build").exists()


@matrix
@each_of(CTEST, NEXTEST, MAVEN, GRADLE)
def test_a_compile_error_has_its_place_and_chosen_tests_run_alone(rig, shop):
    suite = rig(shop.files)
    before = suite.baseline()
    assert statuses(before) == {shop.adds: "failed", shop.empty: "passed"}
    assert before.results[shop.adds].file == shop.test_file
    assert "summing three" in before.failure_of(shop.adds).text
    suite.edit(shop.source, text := shop.text(shop.right.replace("prices", "costs")))
    broken, line = suite.run(), text.partition("costs")[0].count("\n") + 1
    assert compare(before, broken, [shop.adds]).result == "regression"
    assert places(broken.failure_of(BUILD)) == [(shop.source, line)]
    suite.edit(shop.source, shop.text(shop.right))
    assert statuses(suite.run([shop.adds])) == {shop.adds: "passed"}


@matrix
@pytest.mark.needs("mvn")
def test_maven_goes_past_a_red_module_and_a_dead_process_is_no_pass(rig):
    def module(name, *needs):
        uses = "".join(f"<dependency>{coordinates(each)}</dependency>" for each in needs)
        return POM.replace(coordinates("shop"), coordinates(name)).replace(
            "<dependencies>", f"<dependencies>{uses}"
        )

    def coordinates(name):
        return f"<groupId>shop</groupId><artifactId>{name}</artifactId><version>1</version>"

    modules = "<packaging>pom</packaging><modules><module>core</module><module>web</module></modules><build>"
    page = "package web; public class PageTest { @org.junit.Test public void shows() { %s } }"
    files = {f"core/{name}": text for name, text in JAVA.items()} | {
        "pom.xml": POM.replace("<build>", modules),
        ".mvn/maven.config": MAVEN.files[".mvn/maven.config"],
        "core/pom.xml": module("core"),
        "web/pom.xml": module("web", "core"),
        "web/src/test/java/web/PageTest.java": page % "",
    }
    suite = rig(files)
    run = suite.baseline()
    assert statuses(run) == {MAVEN.adds: "failed", MAVEN.empty: "passed", "web.PageTest::shows": "passed"}
    assert run.exit_status == 1 and statuses(suite.run([MAVEN.adds])) == {MAVEN.adds: "failed"}
    suite.edit(".mvn/maven.config", OFFLINE)
    suite.edit(f"core/{MAVEN.source}", MAVEN.text("System.exit(0); return 0;"))
    assert compare(run, suite.run(), [MAVEN.adds]).result == "regression"


@matrix
@pytest.mark.needs("gradle")
def test_gradles_wrapper_is_reached_and_a_test_with_a_title_is_still_run(project, rig):
    jars = ("junit-jupiter*", "junit-platform-*", "opentest4j*", "apiguardian*", "open-test-reporting*")
    test = """package shop;
        import org.junit.jupiter.api.*;
        class CartTest {
          @Test @DisplayName("Sums") void adds() { Assertions.assertEquals(7, Cart.total(1, 2, 4)); }
          @Test void empty() { Assertions.assertEquals(0, Cart.total()); }
        }"""
    build = f"""plugins {{ id "java" }}
        dependencies {{ testImplementation fileTree(dir: "/usr/share/java", include: {list(jars)}) }}
        test {{ useJUnitPlatform() }}"""
    wrapper = f'#!/bin/sh\nexec {shutil.which("gradle")} "$@"\n'
    suite = rig(GRADLE.files | {"build.gradle": build, GRADLE.test_file: test, "gradlew": wrapper})
    run, adds, empty = suite.baseline(), "shop.CartTest::Sums", "shop.CartTest::empty()"
    assert (run.command, statuses(run)) == ("sh gradlew test --continue", {adds: "failed", empty: "passed"})
    assert statuses(suite.run([empty])) == {empty: "passed"}
    assert suite.run([adds]).having("failed") == [adds]


@pytest.mark.needs("nextest")
@matrix
def test_nextest_with_its_own_report_and_doc_tests(rig):
    config = '[profile.default.junit]\npath = "own.xml"\n'
    source = "/// ```\n/// assert_eq!(shop::total(&[]), 0);\n/// ```\n" + NEXTEST.files[NEXTEST.source]
    run = rig(NEXTEST.files | {".config/nextest.toml": config, NEXTEST.source: source}).baseline()
    assert run.command == "cargo nextest run --workspace && cargo test --workspace --doc"
    assert run.having("failed") == [NEXTEST.adds] and len(run.having("passed")) == 2


@matrix
@each_of(CTEST, NEXTEST)
def test_a_test_that_never_ends_is_named(rig, shop):
    suite = rig(shop.files, test_timeout_floor=10)
    suite.baseline()
    loop = {CTEST: "  while (count) {}", NEXTEST: "    while prices.len() > 0 {}\n    0"}[shop]
    suite.edit(shop.source, shop.text(loop))
    run = suite.run()
    assert run.hangs(shop.adds) and run.passed(shop.empty)


@pytest.mark.needs("bun", "node")
@pytest.mark.parametrize(
    "command", ["", *(pytest.param(each, marks=matrix) for each in ("bun run test", "make test"))]
)
def test_bun_is_reached_through_a_script_and_in_node_modules(project, rig, command):
    scripts = {"package.json": '{"scripts": {"test": "bun test --bail"}}', "Makefile": "test:\n\tbun test\n"}
    repo = project(BUN.files | scripts | {".gitignore": "node_modules\n", "a.test.ts": 'import "./gone";'})
    (repo.path / "node_modules/.bin").mkdir(parents=True)
    (repo.path / "node_modules/.bin/bun").symlink_to(Path(shutil.which("bun")).resolve())
    suite = rig(repo, test_cmd=command)
    run = suite.baseline()
    assert statuses(run) == {"a.test.ts": "failed", BUN.adds: "failed", BUN.empty: "passed"}
    assert run.failure_of("a.test.ts").kind == "collection"
    assert "----- Captured output -----\nsumming three" in run.failure_of(BUN.adds).text
    assert statuses(suite.run([BUN.adds])) == {BUN.adds: "failed"}
