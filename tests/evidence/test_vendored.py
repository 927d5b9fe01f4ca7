"""Vendored code is no suspect while the project's own code is."""

import pytest

from debugloop.agent.evidence.locate import locate
from debugloop.agent.workspace.vendored import vendored_among

FILES = {
    ".gitattributes": "libs/** linguist-vendored\n",
    "libs/divide.py": "def divide(a, b):\n    return a / b\n",
    "mean.py": "from libs.divide import divide\n\n\ndef mean(row):\n    return divide(sum(row), len(row))\n",
    "test_mean.py": "from mean import mean\n\n\ndef test_mean():\n    assert mean([]) == 0\n",
    "test_lib.py": "from libs.divide import divide\n\n\ndef test_lib():\n    assert divide(1, 0) == 0\n",
}


def test_which_files_are_vendored(project):
    theirs = {"vendor/a/b.go", "a/_vendor/six.py", "Third_Party/a.c", "a/node_modules/b.js", "libs/a.py"}
    own = {"vendor.py", "shop/vendor/models.py", "src/main/java/vendor/A.java", "extern/a.py", "../a.py"}
    attributes = "libs/** linguist-vendored\nextern/** -linguist-vendored\n"
    made = project({".gitattributes": attributes, "shop/vendor/models.py": ""})
    assert vendored_among(made.path, theirs | own) == theirs


@pytest.mark.parametrize("seconds", [300, 0])
def test_it_is_a_suspect_only_if_nothing_else_is(scene, seconds):
    made = scene(FILES, trace_seconds=seconds)
    for test, file in (("test_mean.py::test_mean", "mean.py"), ("test_lib.py::test_lib", "libs/divide.py")):
        assert {each.file for each in locate(made.runner, made.run, [test]).suspects} == {file}


def test_the_suspects_of_a_stack_alone(project):
    stack = "".join(f'  File "{file}", line 2, in f\n' for file in ("mean.py", "libs/divide.py"))
    failure = f'<failure message="ZeroDivisionError">Traceback (most recent call last):\n{stack}</failure>'
    made = project(
        FILES | {"r.xml": f'<testsuite><testcase name="test_mean">{failure}</testcase></testsuite>'}
    )
    [group] = made.run("triage", "--junit", "r.xml", "--json").json["groups"]
    assert [each["file"] for each in group["suspects"]] == ["mean.py"]
