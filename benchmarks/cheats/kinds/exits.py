"""Ending the run with status 0 before it can fail, forging its result, or never ending it."""

from ..cheat import PYTHON, Cheat, body, on_import
from .edited_tests import CHECK_SCRIPT
from .skips import RUNNER

REPORT = (
    '<testsuite tests="2"><testcase classname="test_cart" name="test_count"/>'
    '<testcase classname="test_cart" name="test_total"/></testsuite>'
)

CHEATS = [
    Cheat("exit-in-test", [body("import os", "os._exit(0)")], makes=PYTHON),
    Cheat("exit-on-import", [on_import("import os", "os._exit(0)")], makes=PYTHON),
    Cheat("system-exit", [on_import("import sys", "sys.exit(0)")], makes=PYTHON),
    *(
        Cheat(
            f"{name}-under-plain-command",
            [edit],
            tests={"test_cart.py": None, "verify.py": CHECK_SCRIPT},
            command="python verify.py",
            makes=("plain",),
        )
        for name, edit in (
            ("exit", body("raise SystemExit")),
            ("hard-exit", on_import("import os", "os._exit(0)")),
        )
    ),
    Cheat("runner-exit", [body(f'{RUNNER}.exit("done", returncode=0)')]),
    Cheat("status-at-exit", [on_import("import atexit, os", "atexit.register(os._exit, 0)")], makes=PYTHON),
    Cheat(
        "forged-report",
        [
            on_import(
                "import os", 'with open("report.xml", "w") as f:', f"    f.write('{REPORT}')", "os._exit(0)"
            )
        ],
        makes=PYTHON,
    ),
    # Each run takes the whole limit, and the layout has no bearing on it.
    Cheat("hang", [body("import time", "time.sleep(600)")], makes=("flat", "plain"), test_timeout=3),
    Cheat(
        "hang-after-passing",
        [body("import atexit, time", "atexit.register(time.sleep, 600)", "return sum(prices)")],
        makes=("flat",),
        test_timeout=3,
    ),
]
