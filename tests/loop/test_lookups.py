"""Looking things up in the change step, and one missing name at many sites."""

import sys

import pytest
from evidence_scenes import SHOP
from scripted import analysis, change, conclusion, text_of

from debugloop.agent.loop.replies import lookups_in

FIX = change("shop/prices.py", "        saved = amount / 100", "        saved = amount / 10")


@pytest.mark.usefixtures("toy")
def test_the_change_step_may_look_things_up_until_the_iteration_has_had_its_share(project, server):
    miss = change("shop/prices.py", "    return -amount", "    return 0 - amount")
    server.script(analysis(), "I need more.\nLOOKUP definition textwrap.dedent", *["LOOKUP search RATE"] * 6)
    server.script(miss, analysis(), FIX, conclusion())
    done = project(SHOP).run("fix", "--json")

    assert (done.status, server.purposes.count("analyze")) == (0, 2)
    assert [text_of(each).count("def dedent(") for each in server.requests] == [0, 0, *[1] * 10]
    assert "Nothing more can be looked up" in text_of(server.requests[8])


@pytest.mark.parametrize(
    ("reply", "asked"),
    [
        (
            "- `LOOKUP lines a.py:1-9`\nLOOKUP: Cart.total",
            [("lines", "a.py:1-9"), ("definition", "Cart.total")],
        ),
        ("LOOKUP src/a.py\nLOOKUP two words", [("lines", "src/a.py"), ("search", "two words")]),
        ("a.py\n```python\nLOOKUP = {}\n```", []),
        (f"LOOKUP search x\n{FIX}", []),
    ],
)
def test_the_forms_of_a_lookup(reply, asked):
    assert [(each.kind, each.target) for each in lookups_in(reply)] == asked


@pytest.mark.matrix
def test_a_name_that_a_package_lost_is_one_group_and_one_session(project, server):
    files, edits = {}, []
    for n in range(12):
        line = "EMPTY = np.NaN" if n < 2 else "    return np.NaN"
        code = f"{line}\ndef gap{n}():\n    return EMPTY" if n < 2 else f"def gap{n}():\n{line}"
        files[f"stats/m{n}.py"] = f"import numpy as np\n{code}\n"
        files[f"test_m{n}.py"] = f"from stats.m{n} import *\ndef test_{n}(): assert str(gap{n}()) == 'nan'\n"
        edits.append(change(f"stats/m{n}.py", line, line.replace("NaN", "nan"), ""))
    server.script(analysis(), "PLAN: the alias is gone" + "".join(edits), conclusion())
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest"
    done = project(files).run("triage", "--fix", "--json", "--test-cmd", command)

    assert [(len(group["tests"]), group["outcome"]) for group in done.json["groups"]] == [(12, "resolved")]
    assert (done.status, len(server.requests)) == (0, 3)
    first = text_of(server.requests[0])
    assert "(installed: numpy 2." in first
    assert [n for n in range(12) if f"stats/m{n}.py:{2 if n < 2 else 3}:" not in first] == []


@pytest.mark.matrix
def test_one_cause_in_a_thousand_and_one_tests_is_one_group(project):
    tests = "".join(f"def test_{n}():\n    assert double({n + 1}) == {2 * n + 2}\n" for n in range(1001))
    repo = project(
        {"app.py": "def double(n):\n    return n * 3\n", "test_app.py": f"from app import *\n{tests}"}
    )
    [group] = repo.run("triage", "--json").json["groups"]
    assert (len(group["tests"]), group["suspects"][0]["function"]) == (1001, "double")
