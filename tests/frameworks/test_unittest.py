"""unittest and Django, test by test, with no flag."""

import sys
import venv

import pytest
from scripted import analysis, change, conclusion, text_of

from debugloop.agent.frameworks.targets import choose_targets
from debugloop.agent.frameworks.verdict import compare
from debugloop.agent.loop.nearest_tests import overlaid

CART = "def total(prices):\n    return sum(prices) + 1\n\n\ndef count(items):\n    return len(items)\n"
SHOP = {
    "cart.py": CART,
    "tests/test_cart.py": """
        import unittest
        from cart import count, total

        class CartTest(unittest.TestCase):
            def test_total(self):
                self.assertEqual(total([2, 3]), 5)

            def test_count(self):
                self.assertEqual(count("ab"), 2)
        """,
}
SITE = {
    "cart.py": CART,
    "manage.py": """
        import os, sys
        os.environ["DJANGO_SETTINGS_MODULE"] = "config"
        from django.core.management import execute_from_command_line
        execute_from_command_line(sys.argv)
        """,
    "config.py": "SECRET_KEY = 'x'\nROOT_URLCONF = 'urls'\n",
    "urls.py": "from django.urls import path\nfrom shop.views import *\nurlpatterns = [path('due/', bill)]",
    "shop/__init__.py": "",
    "shop/views.py": """
        from django.http import HttpResponse
        from cart import total

        def bill(request):
            return HttpResponse(str(total(map(int, request.GET.getlist("p")))))
        """,
    "shop/tests.py": """
        from django.test import SimpleTestCase
        from cart import count

        class CartTest(SimpleTestCase):
            def setUp(self):
                self.query = {"p": [2, 3]}

            def test_total(self):
                self.assertEqual(self.client.get("/due/", self.query).content, b"5")

            def test_count(self):
                self.assertEqual(count("ab"), 2)
        """,
}


@pytest.mark.parametrize(
    ("files", "test_file", "command", "shown"),
    [
        (
            SHOP,
            "tests/test_cart.py",
            "-m unittest discover -s tests",
            ["test_cart.CartTest.test_total", "returned 6"],
        ),
        (
            SITE,
            "shop/tests.py",
            "manage.py test",
            ["shop.tests.CartTest.test_total", "def bill", "def setUp"],
        ),
    ],
    ids=["unittest", "django"],
)
def test_a_bare_fix(project, server, tmp_path, files, test_file, command, shown):
    both = change(
        "cart.py", CART.partition("\n")[2], "    return sum(prices)\n\n\ndef count(items):\n    return 0"
    )
    server.script(analysis(), change(test_file, '("ab"), 2', '("ab"), 3'), both)
    server.script(analysis(), change("cart.py", " + 1", ""), conclusion())
    python = (
        sys.executable
        if files is SITE
        else venv.create(tmp_path / "bare", symlinks=True) or tmp_path / "bare"
    )
    done = project(files).run("fix", "--json", "--python", python)

    assert f"{command}`" in done.stderr and "read-only" in text_of(server.requests[2])
    assert [text for text in shown if text not in text_of(server.requests[0])] == []
    results = [each["test_result"]["compared_to_previous"] for each in done.session["iterations"]]
    assert (done.status, results, done.json["warnings"]) == (0, ["regression", "passed"], [])


APP = {name: text for name, text in SITE.items() if name != "manage.py"}
RUNTESTS = SITE["manage.py"].replace("(sys.argv)", '([sys.argv[0], "test"])')
SETTINGS = SITE["config.py"] + "INSTALLED_APPS = ['shop']"


@pytest.mark.parametrize(
    ("file", "text", "command", "again"),
    [
        ("runtests.py", RUNTESTS, " runtests.py", " runtests.py"),
        ("tests/settings.py", SETTINGS, " -m django test --settings=tests.settings", "CartTest.test_total"),
    ],
    ids=["script", "settings"],
)
def test_a_django_app_without_manage_py(rig, file, text, command, again):
    suite = rig(APP | {file: text}, python=sys.executable)
    run = suite.baseline()
    assert (run.kind, run.having("failed")) == ("django", ["shop.tests.CartTest.test_total"])
    assert suite.runner.command.endswith(command)
    assert command in (found := suite.runner.command_for(run.having("failed"))) and found.endswith(again)


ENDINGS = {
    "Makefile": b"test:\n\tpython -m unittest -f\n",
    "test_broken.py": "import cart, unittest\ncart.absent\nclass A(unittest.TestCase):\n  def test_a(_): 0",
    "cart.py": "",
    "test_all.py": """
        import os, unittest

        class A(unittest.TestCase):
            def test_passes(self): pass
            def test_errs(self): {}["key"]
            @unittest.skip("no")
            def test_skipped(self): pass
            @unittest.expectedFailure
            def test_expected(self): assert False
            @unittest.expectedFailure
            def test_unexpected(self): pass
            def test_subtests(self):
                for n in (1, 2):
                    with self.subTest(n=n):
                        self.assertEqual(n, 1)
            def test_nested(self):
                unittest.TestSuite([unittest.FunctionTestCase(lambda: 1 / 0)]).run(unittest.TestResult())

        class B(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise OSError("set-up")
            def test_behind(self): pass

        class C(unittest.TestCase):
            def test_exits(self): os._exit(0)
            def test_later(self): pass
        """,
}


def test_every_ending_has_its_result_under_make_and_fail_fast(rig):
    suite = rig(ENDINGS, test_cmd="make test")
    run = suite.baseline()
    assert {
        test.rpartition(".")[2]: each.failure.type if each.failure else each.status
        for test, each in run.results.items()
    } == {
        "test_passes": "passed",
        "test_errs": "KeyError",
        "test_skipped": "skipped",
        "test_expected": "skipped",
        "test_unexpected": "UnexpectedPass",
        "test_subtests": "AssertionError",
        "test_nested": "passed",
        "test_behind": "OSError",
        "test_exits": "Crash",
        "test_later": "passed",
        "test_broken": "AttributeError",
    }
    assert run.results["test_all.A.test_subtests"].subtests == {"(n=1)": "passed", "(n=2)": "failed"}
    for name in ("test_all.A.test_errs", "test_errs", "A.test_errs"):
        assert choose_targets(run, [name]) == ["test_all.A.test_errs"]
    assert len(choose_targets(run, ["test_all.py"])) == len(choose_targets(run, ["test_all"])) == 5
    assert list(suite.run(["test_all.A.test_errs"]).results) == ["test_all.A.test_errs"]

    suite.edit("cart.py", "absent = 1")
    verdict = compare(run, overlaid(run, ["test_broken"], suite.run(["test_broken"])), ["test_broken"])
    assert (verdict.result, verdict.targets) == ("passed", ["test_broken.A.test_a"])
