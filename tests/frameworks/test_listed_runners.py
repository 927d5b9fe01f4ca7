"""The runners in the table of those that write JUnit XML, with the real tools."""

import pytest
from listed_projects import BUN, CTEST, GRADLE, MAVEN, NEXTEST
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
        change(shop.source, shop.wrong, shop.harmful),
        change(shop.source, shop.wrong, shop.right),
    ]
    done, verdicts, requests = fix_with(repo, server, changes, "--apply")
    assert verdicts == ["regression", "passed"] and len(requests) == 3
    assert done.session["loop"]["baseline"]["command"] == shop.command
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
