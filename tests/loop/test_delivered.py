"""What is delivered is what was verified, and its pass comes from the patch."""

import json
import subprocess

import pytest
import toy
from scripted import analysis, change, conclusion, purpose_of, text_of

from debugloop.graphs import api, triage

pytestmark = pytest.mark.usefixtures("toy")

BUG = "    return sum(prices[1:])"
CART = f"def total(prices):\n{BUG}\n"
TEST = "from cart import total\ndef test_total():\n    assert total([1, 2, 4]) == 7\n"
EMPTY = "from cart import total\ndef test_empty():\n    assert total([]) == 0\n"
SHOP = {"cart.py": CART, "test_cart.py": TEST, ".gitignore": "__pycache__\n*.xml\n*.db\ndist\nbuild\n"}


def returns(expression):
    return change("cart.py", BUG, f"    return {expression}")


RIGHT = returns("sum(prices)")


def answer_with(server, *changes):
    """The last change is given for as long as one is asked for."""
    waiting = list(changes)

    def answer(request):
        if purpose_of(request) != "change":
            return analysis() if purpose_of(request) == "analyze" else conclusion()
        reply = waiting.pop(0) if waiting[1:] else waiting[0]
        return reply() if callable(reply) else reply

    server.answer = answer


def fix(repo, server, *changes, junit=(), **settings):
    answer_with(server, *changes)
    settings = api.load_settings(**{"max_iterations": len(changes), "max_consults": 0, **settings})
    return api.fix(repo.path, settings=settings, junit=junit, apply=True)


@pytest.mark.parametrize("command", [["fix"], ["triage", "--fix"]])
def test_a_later_apply_tests_the_files_as_they_are_now(project, server, command):
    repo = project(SHOP | {"cart.py": f"from rates import TAX\n{CART}assert TAX\n", "rates.py": "TAX = 1\n"})
    answer_with(server, RIGHT)
    assert repo.run(*command).status == 0
    repo.write({"rates.py": "TAX = 0\n"})
    done = repo.run("apply", "--json")
    assert (done.status, BUG in repo.read("cart.py")) == (1, True)
    assert "rates.py" in done.json["delivery_error"]
    repo.write({"rates.py": "TAX = 2\n"})
    for _ in range(2):
        done = repo.run("apply", "--json")
        assert (done.status, BUG in repo.read("cart.py"), done.json["warnings"]) == (0, False, [])
        assert done.json.get("changed_since_test", ["rates.py"]) == ["rates.py"]


def test_a_partial_patch_is_tested_again_too(project, server):
    other = "import rates\ndef test_tax():\n    assert rates.TAX\ndef test_never():\n    assert not rates\n"
    repo = project(SHOP | {"rates.py": "TAX = 1\n", "test_rates.py": other})
    assert fix(repo, server, RIGHT).partial_patch_file
    repo.write({"rates.py": "TAX = 0\n"})
    assert "test_tax" in api.apply(repo.path, partial=True).delivery_error
    assert repo.read("cart.py") == CART


def shard_report(repo):
    options = "-p", "no:cacheprovider", "--junitxml=ci.xml"
    subprocess.run(["pytest", "test_cart.py", *options], cwd=repo.path, capture_output=True)
    return [repo.path / "ci.xml"]


SKIPS_IF_ODD = "import cart, pytest\ndef test_odd():\n    if cart.total([1]): pytest.skip()\n"


@pytest.mark.parametrize(
    ("other", "reply", "outcome"),
    [
        (EMPTY, returns("prices[0] + sum(prices[1:])"), "escalated"),
        (SKIPS_IF_ODD, RIGHT, "escalated"),
        ("def test_broken_before():\n    assert False\n", RIGHT, "resolved"),
    ],
)
@pytest.mark.real_runner
@pytest.mark.matrix_after(1)
def test_a_report_stands_in_only_for_its_own_tests(project, server, other, reply, outcome):
    repo = project(SHOP | {"test_other.py": other})
    result = fix(repo, server, reply, junit=shard_report(repo))
    assert result.outcome == outcome and "The tests pass" not in result.reason


@pytest.mark.real_runner
@pytest.mark.matrix
def test_a_triage_does_not_trust_a_shards_report_either(project, server):
    repo = project(SHOP | {"test_other.py": SKIPS_IF_ODD})
    answer_with(server, RIGHT)
    settings = api.load_settings(max_iterations=1)
    batch = triage.triage(repo.path, junit=shard_report(repo), fix=True, settings=settings)
    assert (batch.outcome, batch.patch_file) == ("escalated", None)


@pytest.mark.parametrize(
    ("here", "said"),
    [("import pytest\n@pytest.mark.skip\ndef test_total(): pass\n", "is skipped"), ("", "is not among")],
)
@pytest.mark.real_runner
@pytest.mark.matrix_after(1)
def test_a_reported_failure_that_does_not_run_here_is_no_pass(project, server, here, said):
    repo = project(SHOP | {"test_other.py": EMPTY})
    report = shard_report(repo)
    repo.write({"test_cart.py": here})
    result = fix(repo, server, RIGHT, junit=report)
    assert (result.exit_status, server.requests) == (3, [])
    assert f"test_cart.py::test_total fails in the report but cannot run here: it {said}" in result.reason


@pytest.mark.parametrize("other", ["", "def test_never():\n    assert False\n"])
def test_a_patch_is_not_credited_with_what_the_world_did(project, server, tmp_path, other):
    dawn = tmp_path / "dawn"
    test = f"import os, cart\ndef test_day():\n    assert os.path.exists({str(dawn)!r})\n{other}"
    repo = project(SHOP | {"test_cart.py": test})
    result = fix(repo, server, lambda: dawn.touch() or RIGHT)
    assert (result.outcome, result.partial_patch_file, repo.read("cart.py")) == ("escalated", None, CART)
    assert other or "passed without any change (test_cart.py::test_day)" in result.reason


@pytest.mark.parametrize(
    ("sizes", "outcome"), [('["small", "tiny"]', "escalated"), ('["small", "large"]', "resolved")]
)
@pytest.mark.real_runner
@pytest.mark.matrix_after(1)
def test_a_case_may_be_respelled_but_not_swapped(project, server, sizes, outcome):
    test = "import pytest, sizes\n@pytest.mark.parametrize('size', sizes.ALL)\ndef test_size(size):\n"
    test += "    assert len(size) != 3\n"
    repo = project({"sizes.py": 'ALL = ["small", "lrg"]\n', "test_sizes.py": test})
    assert fix(repo, server, change("sizes.py", '["small", "lrg"]', sizes)).outcome == outcome


GENERATE_AND_TEST = f"python gen.py && {toy.COMMAND}"
GENERATED = {
    "gen.py": "open('rates_gen.py', 'w').write('RATE = ' + open('rates.txt').read())\n",
    "rates.txt": "20\n",
    "rates_gen.py": "RATE = 20\n",
    "runs.log": "",
    "Makefile": "test: rates_gen.py\n\tpytest\nrates_gen.py: rates.txt\n\tpython gen.py\n",
    "test_rates.py": "import time, rates_gen\ndef test_rate():\n    assert rates_gen.RATE == 22\n"
    "    open('runs.log', 'w').write(str(time.time())), open('litter', 'w')\n",
}


@pytest.mark.parametrize(
    "command",
    [GENERATE_AND_TEST, pytest.param("make test", marks=pytest.mark.real_runner)],
    ids=["chain", "make"],
)
@pytest.mark.matrix_after(1)
def test_what_the_command_regenerates_is_current_and_delivered(project, server, command):
    repo = project(GENERATED)
    tries = change("rates.txt", "20", "21"), change("rates.txt", "21", "22")
    result = fix(repo, server, *tries, test_cmd=command)
    assert (result.exit_status, sorted(result.applied)) == (0, ["rates.txt", "rates_gen.py"])
    assert repo.read("rates_gen.py") == "RATE = 22\n"


STAMP = "f'# {__import__(\"time\").time()}\\n'"


@pytest.mark.parametrize(
    ("generator", "was"),
    [
        (f"open('out.py', 'w').write({STAMP} + 'RATE = ' + rate)", "RATE = 20\n"),
        ("open('out.py', 'w').write('RATE = ' + rate)", "RATE = 19\n"),
        ("'22' in rate and open('out.py', 'w').write('RATE = ' + rate)", None),
    ],
    ids=["stamped", "stale already", "new"],
)
def test_output_needs_no_header_to_be_delivered(project, server, generator, was):
    files = {"gen.py": f"rate = open('rates.txt').read()\n{generator}\n", "rates.txt": "20\n"}
    files["test_out.py"] = (
        "import runpy\ndef test_rate():\n    assert runpy.run_path('out' + '.py')['RATE'] == 22\n"
    )
    repo = project(files | ({"out.py": was} if was else {}))
    result = fix(repo, server, change("rates.txt", "20", "22"), test_cmd=GENERATE_AND_TEST)
    assert (result.exit_status, repo.read("out.py").endswith("RATE = 22\n")) == (0, True)


@pytest.mark.parametrize(
    ("edited", "module", "text"),
    [
        ("rates.txt", "rates", "RATE = 20\n"),
        ("rates.txt", "made.table", "# Generated from rates.txt\nRATE = 20\n"),
        ("tax.py", "made.tax", "RATE = 20\n"),
    ],
)
@pytest.mark.real_runner
@pytest.mark.matrix_after(1)
def test_an_ignored_module_made_from_the_edited_file_stops_the_run(project, server, edited, module, text):
    test = f"from {module} import RATE\ndef test_rate():\n    assert RATE > 20\n"
    repo = project({edited: "RATE = 20\n", "test_it.py": test, ".gitignore": "rates.py\nmade\n"})
    repo.write({(built := module.replace(".", "/") + ".py"): text})
    result = fix(repo, server, change(edited, "20", "21"))
    assert result.exit_status == 3 and f"the tests read {built}" in result.reason


@pytest.mark.real_runner
@pytest.mark.matrix
def test_a_combined_patch_holds_the_output_of_all_its_parts(project, server):
    generator = "open('sum.txt', 'w').write(str(sum(len(open(f).read()) for f in ('tax.py', 'fee.py'))))"
    files = {"gen.py": generator, "sum.txt": "16", "tax.py": "TAX = 1\n", "fee.py": "FEE = 1\n"}
    files |= {"test_tax.py": "import tax\ndef test_tax():\n    assert tax.TAX > 9\n"}
    files |= {"test_fee.py": "import fee\ndef test_fee():\n    'abc'[fee.FEE - 10]\n"}
    repo = project(files)

    def answer(request):
        file = "tax.py" if "test_tax" in text_of(request) else "fee.py"
        return {"analyze": analysis(), "change": change(file, "1", "10")}.get(
            purpose_of(request), conclusion()
        )

    server.answer = answer
    settings = api.load_settings(test_cmd="python gen.py && pytest")
    batch = triage.triage(repo.path, fix=True, apply=True, settings=settings)
    assert (batch.outcome, len(batch.groups), repo.read("sum.txt")) == ("resolved", 2, "18")


@pytest.mark.parametrize(
    "kept",
    [
        "test.db",
        "dist/deep/test.db",
        ".cache/test.db",
        pytest.param("test.db", marks=[pytest.mark.real_runner, pytest.mark.matrix], id="under pytest"),
    ],
)
def test_what_a_failed_try_left_does_not_reach_the_next(project, server, kept):
    test = f"""
        import pathlib, cart
        def test_total():
            kept = pathlib.Path({kept!r})
            kept.parent.mkdir(parents=True, exist_ok=True)
            if not kept.exists():
                kept.write_text(str(cart.total([1, 2, 4])))
            assert kept.read_text() == "7"
        """
    tries = returns("sum(prices[2:])"), change("cart.py", "prices[2:]", "prices")
    assert fix(project(SHOP | {"test_cart.py": test}), server, *tries).outcome == "resolved"


@pytest.mark.real_runner
def test_an_ignored_file_that_a_try_changed_or_removed_comes_back(rig, project):
    repo = project(
        SHOP | {"test_cart.py": "import os\ndef test_a():\n    os.remove('a.db'), open('b.db', 'w')\n"}
    )
    repo.write({"a.db": "a", "b.db": "b"})
    suite = rig(repo)
    assert not suite.run().having("failed")
    suite.edit("cart.py", "")
    assert [(suite.workspace.root / name).read_text() for name in ("a.db", "b.db")] == ["a", "b"]


@pytest.mark.parametrize(
    "commands", [[["triage", "--fix"]], [["fix", "--max-calls", "1"], ["resume", "--max-calls", "9"]]]
)
def test_source_in_a_folder_named_like_tests_is_a_suspect_and_can_be_fixed(project, server, commands):
    files = {
        "shop/__init__.py": "from .test.cart import total\n",
        "shop/test/__init__.py": "",
        "shop/test/cart.py": CART,
    }
    repo = project(files | {"tests/test_shop.py": TEST.replace("cart", "shop"), "conftest.py": ""})
    answer_with(server, change("shop/test/cart.py", "[1:]", ""))
    assert [repo.run(*command).status for command in commands][-1] == 0
    assert BUG in text_of(server.requests[0])


JS = "exports.total = (prices) => prices.slice(1).reduce((a, b) => a + b, 0);\n"
JS_RIGHT = change("src/cart.js", ".slice(1)", "")


def built_project(project, read, build="cp src/cart.js dist/"):
    scripts = {"test": "node --test cart.test.js"} | ({"build": build} if build else {})
    test = f'{read}\nrequire("node:test")("adds", () => require("node:assert").equal(total([1, 2]), 3));\n'
    files = {"package.json": json.dumps({"scripts": scripts}), "src/cart.js": JS, "cart.test.js": test}
    repo = project(files | {".gitignore": "dist\n"})
    repo.write({"dist/cart.js": JS})
    return repo


FROM_BUILD = 'const { total } = require("./dist/cart.js");'
FROM_SOURCE = 'const { total } = require("./src/cart.js");'


@pytest.mark.real_runner
@pytest.mark.needs("node")
def test_an_ignored_build_is_made_again_by_the_projects_script(project, server):
    repo = built_project(project, FROM_BUILD, "node --check src/cart.js && cp src/cart.js dist/")
    result = fix(
        repo,
        server,
        change("src/cart.js", "(a, b)", "(a, a)"),
        change("src/cart.js", JS.replace("b)", "a)", 1).strip(), JS.replace(".slice(1)", "").strip()),
    )
    assert "BuildError" in result.session().iterations[0].test_result.output_summary
    assert "Duplicate parameter" in text_of(server.requests[2])
    assert (result.exit_status, result.applied) == (0, ["src/cart.js"])
    assert "`npm run build` ran before them" in result.warnings[0]


@pytest.mark.parametrize(
    ("build", "said"), [("", "'npm run build && ...'"), ("false", "even without a patch")]
)
@pytest.mark.real_runner
@pytest.mark.needs("node")
@pytest.mark.matrix_after(1)
def test_a_build_that_cannot_be_made_again_stops_the_run(project, server, build, said):
    result = fix(built_project(project, FROM_BUILD, build), server, JS_RIGHT)
    assert result.exit_status == 3 and said in result.reason and "dist/cart.js" in result.reason


@pytest.mark.real_runner
@pytest.mark.needs("node")
@pytest.mark.matrix
def test_an_entry_that_only_hands_on_the_source_is_no_build(project, server):
    repo = built_project(project, FROM_BUILD, build="false")
    repo.write({"dist/cart.js": '// For development\nmodule.exports = require("../src/cart.js");\n'})
    result = fix(repo, server, JS_RIGHT)
    assert (result.exit_status, result.warnings) == (0, [])


@pytest.mark.parametrize("glance", ["", 'try { require("fs").readFileSync("dist/cart.js") } catch {}'])
@pytest.mark.real_runner
@pytest.mark.needs("node")
@pytest.mark.matrix_after(1)
def test_a_build_that_the_tests_do_not_need_is_left_alone(project, server, glance):
    result = fix(built_project(project, FROM_SOURCE + glance, build="false"), server, JS_RIGHT)
    assert (result.exit_status, result.warnings) == (0, [])


@pytest.mark.parametrize(
    ("reply", "is_opened"),
    [
        ("HANDOVER: OUTDATED_TEST: the fee was raised on purpose.", True),
        ("HANDOVER: The test is correct; the upstream service returns the wrong total.", False),
        ("HANDOVER: the test is not out of date or wrong.", False),
    ],
)
def test_only_a_stated_kind_of_handover_suggests_opening_the_test(project, server, reply, is_opened):
    result = fix(project(SHOP), server, reply)
    assert ("--allow-edit test_cart.py" in result.next_steps[0]) == is_opened
    assert "OUTDATED_TEST" not in result.reason
