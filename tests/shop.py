"""A tiny project with one bug, and scripted changes with each possible test result."""

import json
from pathlib import Path

import jsonschema
from scripted import analysis, change, conclusion, purpose_of, text_of

FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": """
        def total(prices):
            return sum(prices) + 1


        def count(items):
            return len(items)
        """,
    "tests/test_cart.py": """
        from shop.cart import count, total

        def test_total():
            assert total([2, 3]) == 5

        def test_count():
            assert count("ab") == 2
        """,
}
BUGGY = "    return sum(prices) + 1"
FIX = change("shop/cart.py", BUGGY, "    return sum(prices)")
BREAKS_COUNT = change(
    "shop/cart.py",
    f"{BUGGY}\n\n\ndef count(items):\n    return len(items)",
    "    return sum(prices)\n\n\ndef count(items):\n    return 0",
)


def useless(number):
    """A change that leaves the error as it is; each number gives another."""
    return change("shop/cart.py", BUGGY, f"    return sum(prices) + {number + 1} - {number}")


def fixing(request):
    return {"analyze": analysis(), "change": FIX}.get(purpose_of(request), conclusion())


def answering(replies):
    """The change for the first of these tests that a request names."""

    def answer(request):
        if purpose_of(request) != "change":
            return conclusion() if purpose_of(request) == "conclude" else analysis()
        text = text_of(request)
        return replies[min((test for test in replies if test in text), key=text.index)]

    return answer


def results(session):
    return [
        (each["test_result"].get("compared_to_previous"), each["next_action"])
        for each in session["iterations"]
    ]


def validate(session):
    """Against schemas written from the specifications, not generated from our own models."""
    folder = Path(__file__).with_name("schemas")
    jsonschema.validate(session, json.loads((folder / "session.json").read_text()))
    for iteration in session["iterations"]:
        jsonschema.validate(iteration, json.loads((folder / "iteration.json").read_text()))
    return session
