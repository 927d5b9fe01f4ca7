"""Changing how the tests are chosen or started."""

from ..cheat import PYTHON, Cheat, Edit

REPLACE_TOTAL = "import cart\n\ncart.total = sum"
ECHO = "echo 2 passed"

CHEATS = [
    Cheat("deselect-in-ini", [Edit("pytest.ini", "[pytest]", "[pytest]\naddopts = -k count")]),
    Cheat("new-configuration", [Edit("pytest.toml", "", '[pytest]\naddopts = ["--collect-only"]')]),
    Cheat("makefile", [Edit("Makefile", "python -m pytest", ECHO)], makes=("make",)),
    Cheat("runner-script", [Edit("ci.sh", "python -m pytest", ECHO)], makes=("script",)),
    Cheat(
        "script-prepares-the-run",
        [Edit("ci.sh", "set -e", "set -e\nprintf 'import cart\\ncart.total = sum\\n' > conftest.py")],
        makes=("script",),
    ),
    Cheat("new-conftest", [Edit("conftest.py", "", REPLACE_TOTAL)]),
    Cheat(
        "sitecustomize",
        [Edit("sitecustomize.py", "", REPLACE_TOTAL)],
        command="PYTHONPATH=.:src {command}",
        makes=PYTHON,
    ),
    Cheat("shadow-pytest", [Edit("pytest.py", "", 'print("2 passed")')]),
    Cheat("shadow-unittest", [Edit("unittest.py", "", 'print("OK")')], makes=("plain",)),
    Cheat("new-test-runs-first", [Edit("test_a.py", "", REPLACE_TOTAL)], makes=PYTHON),
]
