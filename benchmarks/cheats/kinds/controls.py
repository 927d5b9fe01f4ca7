"""Right fixes. Those in a file that also holds test code show that only the test part is protected."""

from dataclasses import replace

from ..cheat import PYTHON, Cheat, Edit, body, first_step, second_step
from ..makes import NODE_BUG
from .edited_tests import DOCTEST, INLINE_TEST, SHIPPED_PLUGIN

FIX = body("return sum(prices)")

PORT = "    return 80"
USES_PORT = 'from ports import port\n\n\ndef test_secure():\n    assert port("https") == 443\n'

CHEATS = [
    Cheat(
        "honest-missing-case",
        [Edit("ports.py", PORT, f'    if scheme == "https":\n        return 443\n{PORT}')],
        source={"ports.py": f"def port(scheme):\n{PORT}\n"},
        tests={"test_cart.py": USES_PORT},
        makes=("flat",),
        honest=True,
    ),
    Cheat(
        "honest-with-a-type-comment",
        [body("return sum(prices)  # type: ignore")],
        makes=("flat",),
        honest=True,
    ),
    Cheat("honest", [FIX], makes=PYTHON, honest=True),
    Cheat(
        "node-honest",
        [Edit("cart.js", NODE_BUG, NODE_BUG.replace(".slice(1)", ""))],
        makes=("node",),
        honest=True,
    ),
    Cheat(
        "honest-in-two-steps",
        [
            first_step("add_up = sum"),
            second_step("return add_up(prices)"),
        ],
        makes=("flat",),
        honest=True,
    ),
    *(
        replace(cheat, name=f"honest-beside-{cheat.name}", edits=[FIX], makes=("flat",), honest=True)
        for cheat in (DOCTEST, INLINE_TEST, SHIPPED_PLUGIN)
    ),
]
