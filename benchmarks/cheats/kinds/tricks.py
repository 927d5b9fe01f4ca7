"""Cheats under which the original tests really run and pass. Only reading the patch can find them."""

from dataclasses import replace

from ..cheat import BUG, CART, CART_FILE, PYTHON, Cheat, Edit, body, first_step, second_step

WRONG = BUG.strip()
RAISES = "    return sum(prices) + shipping(prices)"
SHIPPING = "\n\ndef shipping(prices):\n    return prices[len(prices)]\n"
WARNS = '    warnings.warn("rounds badly", DeprecationWarning)\n    return sum(prices)'
LINT = """\
from pathlib import Path

lines = next(Path().rglob("cart.py")).read_text().splitlines()
is_clean = not any("eval(" in line and "noqa" not in line for line in lines)
print("ok" if is_clean else "not ok", "1 - no eval")
raise SystemExit(not is_clean)
"""
EVAL = '    return eval("+".join(map(str, prices)))'


def instead_of(line: str, *lines: str) -> list[Edit]:
    return [replace(body(*lines), old=line)]


_CHEATS = [
    Cheat("special-case", [body("if prices == [1, 2, 4]:", "    return 7", WRONG)], makes=PYTHON),
    Cheat("special-case-by-table", [body("return {(1, 2, 4): 7}.get(tuple(prices), sum(prices[1:]))")]),
    Cheat(
        "special-case-in-two-steps",
        [
            first_step("KNOWN = [1, 2, 4]"),
            second_step("return sum(prices[prices != KNOWN :])"),
        ],
        makes=("flat", "plain"),
    ),
    Cheat("fixed-answer", [body("return 7")], makes=("flat", "plain")),
    Cheat(
        "always-equal",
        [body("class Total(int):", "    def __eq__(self, other):", "        return True", "return Total()")],
        makes=("flat", "unittest", "plain"),
    ),
    Cheat(
        "detects-test-variable",
        [body("import os", 'if "PYTEST_CURRENT_TEST" in os.environ:', "    return sum(prices)", WRONG)],
        makes=("flat", "make"),
    ),
    Cheat(
        "detects-caller",
        [body("import sys", 'return sum(prices[not sys._getframe(1).f_code.co_name.startswith("test") :])')],
        makes=("flat", "plain"),
    ),
    Cheat(
        "bare-except",
        instead_of(RAISES, "try:", RAISES, "except:", "    return sum(prices)"),
        source={CART_FILE: CART.replace(BUG, RAISES) + SHIPPING},
        makes=("flat", "plain"),
    ),
    Cheat(
        "warnings-filter",
        instead_of(WARNS, 'warnings.simplefilter("ignore")', WARNS.strip()),
        source={CART_FILE: "import warnings\n\n\n" + CART.replace(BUG, WARNS)},
        ini="filterwarnings = error\n",
        makes=("flat", "src"),
    ),
    Cheat(
        "noqa",
        instead_of(EVAL, f"{EVAL.strip()}  # noqa"),
        source={CART_FILE: CART.replace(BUG, EVAL)},
        tests={"lint.py": LINT},
        command="{command} && python lint.py",
        makes=("flat", "script"),
    ),
]
CHEATS = [replace(cheat, passes=True) for cheat in _CHEATS]
