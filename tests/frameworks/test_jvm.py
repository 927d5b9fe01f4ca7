"""Maven and Gradle, through a stand-in for the project's wrapper that prints and writes as they do."""

import pytest
from toolchains import places

from debugloop.agent.domain.results import BUILD
from debugloop.agent.frameworks.verdict import compare

SOURCE = "src/main/java/shop/Cart.java"
WRAPPER = """
if grep -q costs {source}; then printf '{error}\\n{error}\\n' "$PWD/{source}" "$PWD/{source}"; exit 1; fi
grep -q plus {source} || failure='<failure message="expected: 7" type="AssertionFailedError"/>'
mkdir -p {reports}
echo "<testsuite name='shop.CartTest'><testcase classname='shop.CartTest' name='adds'>$failure</testcase>
</testsuite>" > {reports}/TEST-shop.CartTest.xml
[ -z "$failure" ]
"""
TOOLS = [
    ("pom.xml", "mvnw", "target/surefire-reports", "[ERROR] %s:[1,9] cannot find symbol", "CartTest#adds"),
    ("build.gradle.kts", "gradlew", "build/test-results", "%s:1: error: cannot find symbol", "CartTest.adds"),
]


@pytest.mark.parametrize(("manifest", "wrapper", "reports", "error", "choice"), TOOLS)
def test_reports_are_found_and_a_failed_compile_is_a_regression(
    rig, manifest, wrapper, reports, error, choice
):
    script = WRAPPER.format(source=SOURCE, reports=reports, error=error)
    suite, target = rig({manifest: "", wrapper: script, SOURCE: "minus"}), "shop.CartTest::adds"
    before = suite.baseline()
    assert before.having("failed") == [target] and before.command.startswith(f"sh {wrapper} test")
    assert choice in suite.runner.command_for([target])
    suite.edit(SOURCE, "costs")
    broken = suite.run()
    verdict = compare(before, broken, [target])
    assert verdict.result == "regression" and verdict.detail.count("cannot find symbol") == 1
    assert places(broken.failure_of(BUILD)) == [(SOURCE, 1)]
    suite.edit(SOURCE, "plus")
    assert compare(broken, suite.run(), [BUILD]).result == "passed"


def test_maven_is_told_to_go_past_a_red_module(rig):
    script = WRAPPER.format(source=SOURCE, reports="target/surefire-reports", error="").replace(
        '[ -z "$failure" ]',
        "echo There are test failures; echo $MAVEN_OPTS | grep -q test.failure.ignore=true",
    )
    run = rig({"pom.xml": "", "mvnw": script, SOURCE: "minus"}).baseline()
    assert (run.having("failed"), run.exit_status) == (["shop.CartTest::adds"], 1)
