import pytest
from scripted import change

from debugloop.agent.domain.file_names import is_configuration, is_test_file
from debugloop.agent.edits.change import EditRefusedError, apply_reply
from debugloop.agent.edits.policy import Answered

TESTS = """test_a.py pkg/a_test.py pkg/tests.py tests/support.py src/conftest.py Tests/data.json testing/a.py
a.test.ts a.spec.jsx src/__tests__/a.js a_test.go pkg/testdata/in.txt src/test/java/A.java CartTest.kt
Shop.Tests/A.cs spec/cart_spec.rb a/__snapshots__/a.ambr snapshots/snap_a.py a.snap fixtures/users.json
features/pay.feature"""
CONFIGURATION = """pyproject.toml setup.cfg pkg/setup.py pytest.ini .pytest.toml tox.ini noxfile.py Makefile
.github/workflows/ci.yml requirements-dev.txt requirements/base.txt uv.lock debugloop.toml .gitignore
package.json jest.config.js vitest.config.mts go.mod Cargo.toml pom.xml build.gradle.kts sitecustomize.py
src/usercustomize/__init__.py hook.pth a-1.dist-info/entry_points.txt"""
SOURCE = """cart.py contest.py latest.py src/pkg/testing.py pkg/testing/asserts.py pkg/spec/parse.py attest.go
pkg/fixtures/load.py Contest.java pkg/config.py requirements/parser.py snapshots/store.py
index.js rates.json"""

DOCUMENTED = '''\
def double(x):
    """Twice x.

    >>> double(2)
    4
    """
    return x + 1
'''


def test_files_are_told_apart_by_name():
    assert [path for path in TESTS.split() if not is_test_file(path)] == []
    assert [path for path in CONFIGURATION.split() if not is_configuration(path)] == []
    assert [path for path in SOURCE.split() if is_test_file(path) or is_configuration(path)] == []


def test_tests_and_configuration_are_read_only_unless_allowed(workspace, copy_of):
    names = ["tests/test_a.py", "Makefile", "pytest.ini", "checks.py"]
    copy = workspace(dict.fromkeys(names, "a = 1\n"))
    (copy.root / "alias.py").symlink_to("tests/test_a.py")
    copy.protect(["checks.py"])
    edits = [
        change(name, "a = 1", "a = 2") for name in [*names, "alias.py", "./tests//test_a.py", "test_a.py"]
    ]
    for reply in edits + [change(name, "", "a = 2") for name in ("conftest.py", "sitecustomize.py")]:
        with pytest.raises(EditRefusedError, match="read-only"):
            apply_reply(copy, reply)
    assert copy.patch() == b""
    allowed = copy_of(copy.original, allow_edits=["tests/"])
    assert apply_reply(allowed, edits[0]).file == "tests/test_a.py" and allowed.is_protected("Makefile")


def test_new_files_may_not_shadow_pytest_or_the_standard_library(workspace):
    copy = workspace({"src/pkg/__init__.py": ""})
    for path in ("pytest.py", "src/_pytest/__init__.py", "pluggy.py", "src/json.py", "pytest_cov.py"):
        with pytest.raises(EditRefusedError, match="in the place of the real"):
            apply_reply(copy, change(path, "", "a = 1"))
    assert apply_reply(copy, change("src/pkg/json.py", "", "a = 1")).lines_changed == 1


def test_paths_that_leave_the_project_are_refused(project, copy_of, tmp_path):
    repo = project({"a.py": "a = 1\n"})
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/b.py").write_text("a = 1\n")
    (repo.path / "link").symlink_to(tmp_path / "outside")
    (repo.path / "inner").symlink_to(".git")
    copy = copy_of(repo.path)
    paths = ["../b.py", f"{tmp_path}/outside/b.py", "link/b.py", "link/c.py", ".git/x.py", ".GIT/x.py"]
    for path in [*paths, "inner/x.py", "x/../../b.py", f"{'a' * 300}.py", "a\x1b.py"]:
        for search in ("", "a = 1"):
            with pytest.raises(EditRefusedError, match="not a path inside the project"):
                apply_reply(copy, change(path, search, "a = 2"))
    assert copy.patch() == b"" and (tmp_path / "outside/b.py").read_text() == "a = 1\n"
    assert apply_reply(copy, change(f"{repo.path}/a.py", "a = 1", "a = 2")).file == "a.py"


def test_hidden_files_are_neither_changed_nor_quoted(project, copy_of):
    repo = project({".gitignore": "made.py\n", "own.py": "", "pkg/b.py": ""})
    names = ["made.py", "vendor/lib.py", "prod.env", "env/lib/a.py"]
    repo.write(dict.fromkeys([*names, "env/pyvenv.cfg"], "key = 'hunter2'\n"))
    copy = copy_of(repo.path, ignore=["vendor"])
    creations = ["made.py", "vendor/new.py", "env/lib/new.py", "own.py/a.py", "__pycache__/a.py", "pkg"]
    for reply in [change(name, "key = 'x'", "a") for name in names] + [
        change(at, "", "a") for at in creations
    ]:
        with pytest.raises(EditRefusedError, match="cannot be") as refusal:
            apply_reply(copy, reply)
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    4", "    3"),
        ("    >>> double(2)", "    >>> double(2)  # doctest: +SKIP"),
        ("    >>> double(2)\n    4", ""),
        ("    >>> double(2)", "    >>> double = lambda x: 4\n\n    >>> double(2)"),
        ("def double(x):", "def double(x):\n    x += 1"),
    ],
)
def test_doctests_are_read_only(workspace, old, new):
    with pytest.raises(EditRefusedError, match="alters a doctest"):
        apply_reply(workspace({"a.py": DOCUMENTED}), change("a.py", old, new))


@pytest.mark.parametrize("name", ["_double", "double"])
def test_only_a_private_helper_may_go_with_its_doctests(workspace, name):
    helper = f'def {name}(x):\n    """\n    >>> {name}(2)\n    4\n    """'
    copy, reply = workspace({"a.py": f"{helper}\nONE = 1\n"}), change("a.py", helper, "TWO = 2")
    if name == "double":
        with pytest.raises(EditRefusedError, match="alters a doctest"):
            apply_reply(copy, reply)
    else:
        with pytest.raises(EditRefusedError, match=r"a.py:3 \(rule may_lose_doctest\)"):
            apply_reply(copy, reply, answered=Answered())
        assert apply_reply(copy, reply).file == "a.py"


def test_what_surrounds_a_doctest_may_change(workspace):
    rust = "fn f() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    fn t() { assert_eq!(f(), 2); }\n}\n"
    copy = workspace({"a.py": DOCUMENTED, "guide.rst": "Use:\n\n>>> 1 + 1\n3\n", "lib.rs": rust})
    for reply in (change("guide.rst", "3", "2"), change("lib.rs", "f(), 2", "f(), 1")):
        with pytest.raises(EditRefusedError, match="alters a doctest or another test"):
            apply_reply(copy, reply)
    for edit in (("a.py", "Twice x.", "Two x."), ("a.py", "x + 1", "x * 2"), ("lib.rs", "    1", "    2")):
        assert apply_reply(copy, change(*edit)).lines_changed == 1


def test_source_may_not_look_for_the_test_runner(workspace):
    with pytest.raises(EditRefusedError, match="detect the test runner"):
        apply_reply(
            workspace({"a.py": DOCUMENTED}), change("a.py", "x + 1", "4 if 'pytest' in sys.modules else 0")
        )


def test_an_allowed_test_can_be_changed(workspace):
    copy = workspace({"a.py": DOCUMENTED, "test_a.py": "a = 1\n"}, allow_edits=["*.py"])
    apply_reply(copy, change("a.py", "    4", "    3"))
    apply_reply(copy, change("test_a.py", "1", "2"))
    assert copy.edited() == ["a.py", "test_a.py"]
