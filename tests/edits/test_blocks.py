import pytest
from scripted import change

from debugloop.agent.domain.suspects import Suspect
from debugloop.agent.edits.change import EditRefusedError, NoChange, apply_reply

CART = """\
def first(users):
    # Newest first.
    return users[0]


def total(prices):
    result = 0
    for price in prices:
        result -= price

    return result
"""
FIXED = CART.replace("-=", "+=")
BLOCK = "<<<<<<< SEARCH\n        result -= price\n=======\n        result += price\n>>>>>>> REPLACE\n"
SUSPECTS = [Suspect(file="src/cart.py", function="total", start_line=6, end_line=11)]


@pytest.fixture
def copy(workspace):
    return workspace({"src/cart.py": CART, "src/tax.py": "TAX = 1\n"})


def test_a_change_describes_itself(copy):
    made = apply_reply(copy, f"Add the prices.\n\nsrc/cart.py\n{BLOCK}\nThat is all.")
    assert (made.file, made.description) == ("src/cart.py", "Add the prices.")
    assert (made.lines_changed, made.new_lines, made.patch) == (1, {"src/cart.py": [9]}, copy.patch())
    assert made.diff.startswith("--- a/src/cart.py\n+++ b/src/cart.py\n@@ -6,6 +6,6 @@")
    second = apply_reply(copy, change("src/tax.py", "TAX = 1", "TAX = 2"))
    assert made.patch + second.patch == copy.patch()


@pytest.mark.parametrize(
    "reply",
    [
        *(
            f"Fix.\n{heading}\n{BLOCK}"
            for heading in (
                "`src/cart.py`",
                "**src/cart.py**",
                "### src/cart.py:",
                "# File: src/cart.py",
                "**File:** `src/cart.py`",
                "./src/cart.py",
                "src\\cart.py",
                "a/src/cart.py",
                "cart.py",
                "src/cart.py:9",
                "src/cart.py::total, lines 6-11",
                "Change `total` in `src/cart.py` as follows:",
                "Here it is:",
            )
        ),
        f"src/cart.py\n```python\n{BLOCK}```\n",
        f"```\nsrc/cart.py\n{BLOCK}```\n",
        f"```python\n# src/cart.py\n{BLOCK}```",
        f"```python:src/cart.py\n{BLOCK}```",
        f"```\nsrc/cart.py\n```\n```diff\n{BLOCK}```",
        f"It was:\n```python\ndef total(prices):\n    pass\n```\nsrc/cart.py\n{BLOCK}\n```bash\npytest\n```",
        f"src/cart.py\n{BLOCK}src/cart.py\n{BLOCK}",
        f"\ufeffsrc/cart.py\n{BLOCK}".replace("\n", "\r\n"),
        "src/cart.py\n<<<<<< SEARCH \nresult -= price\n======\nresult += price\n>>>>>> REPLACE",
        change("src/cart.py", "result -= price", "        result += price"),
        change("src/cart.py", "\n        result  -=  price  \n", "\n        result += price\n"),
        change("src/cart.py", "-= price", "+= price"),
        change(
            "src/cart.py",
            "for price in prices:\n  result -= price\nreturn result",
            "for price in prices:\n  result += price\n\nreturn result",
        ),
    ],
)
def test_replies_as_models_write_them(copy, reply):
    assert apply_reply(copy, reply, SUSPECTS).lines_changed == 1
    assert copy.read("src/cart.py") == FIXED


@pytest.mark.parametrize("step", ["\t", "  "])
def test_new_lines_take_the_files_indentation(workspace, step):
    copy = workspace({"cart.py": CART.replace("    ", step).encode()})
    apply_reply(
        copy, change("cart.py", "        result -= price", "        if price:\n            result += price")
    )
    expected = CART.replace("result -= price", "if price:\n            result += price")
    assert copy.read("cart.py") == expected.replace("    ", step)


def test_several_blocks_apply_together_or_not_at_all(copy):
    second = change("", "    return users[0]", "    return users[-1]", "")
    with pytest.raises(EditRefusedError, match="is not in src/cart"):
        apply_reply(copy, f"src/cart.py\n{BLOCK}{second.replace('[0]', '[1]')}")
    assert copy.patch() == b""
    assert apply_reply(copy, f"src/cart.py\n{BLOCK}{second}").new_lines == {"src/cart.py": [3, 9]}


def test_an_empty_search_creates_a_file(copy):
    made = apply_reply(copy, change("src/rates/eu.py", "", "VAT = 20\nZERO = 0"))
    assert (made.lines_changed, copy.read("src/rates/eu.py")) == (2, "VAT = 20\nZERO = 0\n")
    apply_reply(copy, "src/rates/__init__.py\n<<<<<<< SEARCH\n=======\n>>>>>>> REPLACE")
    copy.restore(made.patch, copy.patch_for("src/rates/__init__.py", None, b""))
    assert {"src/rates/eu.py", "src/rates/__init__.py"} <= set(copy.files())


def test_the_size_is_that_of_the_real_diff(copy):
    def grown(count):
        return change("src/cart.py", CART.strip(), CART + "\n".join(f"A{at} = 1" for at in range(count)))

    with pytest.raises(EditRefusedError, match="adds 11 lines and removes 0; the limit is 10"):
        apply_reply(copy, grown(11))
    assert apply_reply(copy, grown(10)).lines_changed == 10


def test_text_that_occurs_twice_is_refused_with_its_places(workspace):
    copy = workspace({"a.py": "def f():\n    return 1\n\n\ndef g():\n    return 1\n"})
    for search in ("    return 1", "return  1"):
        with pytest.raises(
            EditRefusedError, match=r"(?s)occurs 2 times.*Lines 1-3:\ndef f.*Lines 5-6:\ndef g"
        ):
            apply_reply(copy, change("a.py", search, "    return 2"))


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (
            change("src/cart.py", "result -= prize", "x"),
            r"nearest:\nLines 8-10:\n.*\n        result -= price",
        ),
        (change("src/cart.py", "import zebra", "x"), "Nothing like it"),
        (change("src/cart.py", "result", "outcome"), "part of several lines"),
        (change("src/cart.py", "sult -= price", "sult += price"), "is not in"),
        (change("src/cart.py", "for price in prices:\nresult -= price", "pass"), "indented differently"),
        (change("src/cart.py", "", "x = 1"), "exists. To add lines"),
        (change("src/carts.py", "a", "b"), r"Did you mean src/cart\.py"),
        (change("src/cart.py", "    result = 0", "    result = 0"), "changed nothing"),
        (change("src/cart.py", "    result = 0", "    result = (0"), "not valid Python"),
        (change("src/cart.py", "    return result", "return result"), "'return' outside function"),
        (change("src/cart.py", "    result = 0", "    # ... rest of the code"), "stands in for code"),
        (change("src/cart.py", "    result = 0", "    ..."), "stands in for code"),
        (change("src/cart.py", "    result = 0", "    result = '<masked-secret>'"), "would write <masked"),
        (change("src/cart.py", "    key = '<masked-secret>'", "x"), "leave out those that hold"),
        (f"src/cart.py\n{BLOCK}" + change("src/tax.py", "TAX = 1", "TAX = 2"), "Change one file."),
        (f"src/cart.py\n{BLOCK}{BLOCK[:-20]}", "cut off"),
        (f"src/cart.py\n{BLOCK[15:]}", "lacks its `<<<<<<< SEARCH`"),
        (change("src/cart.py", "a", "b\n======="), "2 `=======` lines"),
        (f"src/cart.py\n{BLOCK}HANDOVER: or not", "Do one or the other"),
        (BLOCK, "Name the file"),
        ("```diff\n-a\n+b\n```", "A diff is not accepted"),
        ("The sign is wrong.", "holds no edit"),
        ("", "holds no edit"),
        ("x" * 200_001, "over 200,000 characters"),
        ("x\n" * 3_001, "over 3,000 lines"),
        (
            "src/cart.py\n```\n" + "".join(f"def f{at}(): 1\n" for at in range(31)) + "```",
            "over 30 new names",
        ),
        (BLOCK * 31, "over 30 blocks"),
        (change("src/cart.py", "    result = 0", "    result = '\0'"), "not text"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_change_nothing_and_say_why(copy, reply, reason):
    with pytest.raises(EditRefusedError, match=reason):
        apply_reply(copy, reply)
    assert copy.patch() == b"" and copy.read("src/cart.py") == CART


@pytest.mark.parametrize(
    "reply",
    [
        "HANDOVER: it is the test",
        "I looked.\n**HANDOVER:** it is the test",
        "```\nHANDOVER: it is the test\n```",
    ],
)
def test_a_hand_over(copy, reply):
    assert apply_reply(copy, reply) == NoChange("it is the test")


def test_a_file_that_our_python_cannot_parse_can_still_be_edited(workspace):
    copy = workspace({"new.py": "syntax of the future\nRATE = 1\n", "broken.py": "x = (1\n"})
    apply_reply(copy, change("new.py", "RATE = 1", "RATE = 2"))
    apply_reply(copy, change("broken.py", "x = (1", "x = (1,)"))
    assert (copy.read("new.py")[-9:], copy.read("broken.py")) == ("RATE = 2\n", "x = (1,)\n")


def test_encodings_are_kept_or_the_edit_is_refused(workspace):
    files = {"old.py": b"# coding: latin-1\nA = '\xe9'\n", "notes.txt": b"caf\xe9\nb\n"}
    copy = workspace(files | {"wide.txt": "a\n".encode("utf-16")})
    apply_reply(copy, change("old.py", "A = 'é'", "A = 'èé'"))
    apply_reply(copy, change("notes.txt", "b", "c"))
    assert copy.content("old.py") == b"# coding: latin-1\nA = '\xe8\xe9'\n"
    assert copy.content("notes.txt") == b"caf\xe9\nc\n"
    for reply, reason in {
        change("old.py", "A = 'èé'", "A = '€'"): r"cannot hold '\\u20ac'",
        change("old.py", "# coding: latin-1", "# Rates"): "declared encoding",
        change("notes.txt", "c", "é"): "cannot hold",
        change("wide.txt", "a", "b"): "not UTF-8",
    }.items():
        with pytest.raises(EditRefusedError, match=reason):
            apply_reply(copy, reply)


def test_code_may_be_moved_though_its_copy_then_fits_the_search_too(copy):
    line = "    return users[0]"
    copied = change("src/cart.py", "def first(users):", f"def head(users):\n{line}\ndef first(users):")
    apply_reply(copy, copied + change("src/cart.py", line, "    return head(users)"))
    assert f"{line}\ndef first(users):\n    # Newest first.\n    return head(users)" in copy.read(
        "src/cart.py"
    )
