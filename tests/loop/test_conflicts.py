"""Unresolved merge conflicts: named, shown whole, and editable in either form."""

import subprocess

import pytest
from scripted import analysis, change, conclusion, text_of

from debugloop.agent.domain.results import Failure
from debugloop.agent.domain.suspects import Evidence, Suspect
from debugloop.agent.edits.change import EditRefusedError, apply_reply
from debugloop.agent.evidence.pack import pack
from debugloop.agent.host.secrets.known import project_masker
from debugloop.agent.host.settings import Settings
from debugloop.agent.llm.prompts import Prompts
from debugloop.agent.workspace.copy import Workspace

pytestmark = pytest.mark.usefixtures("toy")


def conflict(ours, theirs, base=None):
    ancestor = "" if base is None else f"||||||| base\n{base}\n"
    return f"<<<<<<< HEAD\n{ours}\n{ancestor}=======\n{theirs}\n>>>>>>> topic"


def code(text, heading="cart.py"):
    return f"{heading}\n```python\n{text}```\n"


NAMED = "has an unresolved merge conflict"
TEST = "from cart import total\n\n\ndef test_total():\n    assert total([1, 2, 4]) == 7\n"
DEF, WRONG, RIGHT = "def total(prices):", "    return sum(prices[1:])", "    return sum(prices)"
BODY, DIFF3 = conflict(WRONG, RIGHT), conflict(WRONG, RIGHT, "    return 0")
CART, FIXED = f"{DEF}\n{BODY}\n", f"{DEF}\n{RIGHT}\n"
RATE, FEE = conflict("RATE = 1", "RATE = 2"), conflict("    fee = 1", "    fee = 2")
METHOD = "class Cart:\n    def total(self):\n{}\n\n    def size(self):\n        return 0\n"
ONE, TWO = "def one():\n    return 1", "def two():\n    return 2"


@pytest.fixture
def copy(project):
    made = []

    def make(files):
        made.append(Workspace.create(project(files).path, Settings()))
        return made[0]

    yield make
    made[0].close()


@pytest.mark.parametrize(("variant", "heading"), [("default", "cart.py"), ("compact", "")])
def test_the_first_request_names_the_conflict_and_a_function_resolves_it(project, server, variant, heading):
    replies = {"analyze": analysis(cause="Markers."), "change": code(FIXED, heading)}
    server.answer = lambda request: replies.get(request["headers"]["x-debugloop-purpose"], conclusion())
    repo = project({"cart.py": CART, "test_cart.py": TEST})
    done = repo.run("fix", "--apply", DEBUGLOOP_PROMPTS=variant)
    assert (done.status, server.purposes.count("change")) == (0, 1), done.text
    first = text_of(server.requests[0])
    assert f"cart.py {NAMED}" in first
    assert CART in first
    assert ("This code has a bug" in first) == (variant == "compact")
    assert repo.read("cart.py") == FIXED


def test_a_merge_in_progress_is_fixed_and_its_index_left_alone(project, server):
    repo = project({"cart.py": f"{DEF}\n    return 0\n", "test_cart.py": TEST})
    repo.git("branch", "topic")
    for branch, line in (("topic", RIGHT), ("main", WRONG)):
        repo.git("checkout", "-q", branch)
        repo.write({"cart.py": f"{DEF}\n{line}\n"})
        repo.commit()
    with pytest.raises(subprocess.CalledProcessError):
        repo.git("merge", "topic")
    before = repo.snapshot()
    server.script(analysis(), change("cart.py", BODY, RIGHT), conclusion())
    done = repo.run("fix", "--apply")
    assert done.status == 0, done.text
    assert NAMED in text_of(server.requests[0])
    assert repo.snapshot() == before | {"cart.py": FIXED.encode()}


def test_a_conflict_in_a_data_file_is_named_and_resolved(project, server):
    fee = conflict('"fee": 1', '"fee": 0')
    cart = f"import json\n{DEF}\n{RIGHT} + json.load(open('data/fees.json'))['fee']\n"
    repo = project({"cart.py": cart, "data/fees.json": f"{{\n{fee}\n}}\n", "test_cart.py": TEST})
    server.script(analysis(), change("data/fees.json", fee, '"fee": 0'), conclusion())
    assert repo.run("fix").status == 0
    assert f"data/fees.json {NAMED}" in text_of(server.requests[0])
    assert fee in text_of(server.requests[0])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "reply", "after"),
    [
        (CART, change("cart.py", BODY, RIGHT), FIXED),
        (CART, change("cart.py", CART.strip(), FIXED.strip()), FIXED),
        (
            CART,
            change("cart.py", f"<<<<<<< HEAD\n{WRONG}\n=======\n{RIGHT}", RIGHT)
            + change("cart.py", f"{RIGHT}\n>>>>>>> topic", RIGHT),
            FIXED,
        ),
        (f"{DEF}\n{DIFF3}\n", change("cart.py", DIFF3, RIGHT), FIXED),
        (f"{DEF}\n{DIFF3}\n", code(FIXED), FIXED),
        (f"{DEF}\n{conflict(RIGHT, WRONG)}\n", code(FIXED), FIXED),
        (f"{DEF}\n{FEE}\n{BODY}\n", code(FIXED), FIXED),
        (f"{DEF}\n{FEE}\n{FEE}\n{DIFF3}\n", code(FIXED), FIXED),
        (conflict(f"{DEF}\n{WRONG}", FIXED.strip()) + "\n", code(FIXED), FIXED),
        (f"{RATE}\n{CART}", code(f"RATE = 2\n{FIXED}"), f"RATE = 2\n{FIXED}"),
        (
            f"{RATE}\n{CART}",
            change("cart.py", RATE, "RATE = 2") + change("cart.py", BODY, RIGHT),
            f"RATE = 2\n{FIXED}",
        ),
        (
            METHOD.format(conflict("        return 1", "        return 2")),
            code("def total(self):\n    return 3\n"),
            METHOD.format("        return 3"),
        ),
        (conflict(ONE, TWO) + "\n", code(f"{ONE}\n{TWO}\n"), f"{ONE}\n\n\n{TWO}\n"),
    ],
)
def test_a_reply_resolves_conflicts(copy, before, reply, after, ending):
    workspace = copy({"cart.py": before.replace("\n", ending).encode()})
    apply_reply(workspace, reply)
    assert workspace.content("cart.py") == after.replace("\n", ending).encode()


@pytest.mark.parametrize(
    ("file", "around"),
    [
        ("rates.yaml", "a: 1\n{}\n"),
        ("rates.txt", "{}\n"),
        ("rates.rst", "Rates\n=======\n\n{}\n"),
        ("rates.py", 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n{}\n'),
    ],
)
def test_a_marker_is_taken_for_neither_a_doctest_nor_a_divider(copy, file, around):
    workspace = copy({file: around.format(RATE)})
    apply_reply(workspace, change(file, RATE, "RATE = 2"))
    assert workspace.read(file) == around.format("RATE = 2")


@pytest.mark.parametrize(
    ("before", "reply", "reason"),
    [
        (f"{RATE}\n{CART}", code(FIXED), "open, at `RATE = 1`"),
        (conflict(ONE, TWO) + "\n", code(f"{ONE}\n"), "open, at `def two"),
        (CART, change("cart.py", f"<<<<<<< HEAD\n{WRONG}", RIGHT), "leaves `>>>>>>> topic`"),
    ],
)
def test_no_side_is_dropped_unseen_and_no_marker_left(copy, before, reply, reason):
    with pytest.raises(EditRefusedError, match=reason):
        apply_reply(copy({"cart.py": before}), reply)


def evidence_for(workspace, file, variant="default", tokens=1700):
    evidence = Evidence(suspects=[Suspect(file=file, function="total", start_line=1, end_line=2)])
    failures = {"test_total": Failure(type="Error", message="see notes.rst")}
    masker = project_masker(workspace.original, Settings())
    dossier = pack(workspace, evidence, failures, masker, tokens=tokens)
    return Prompts.load(variant).render("evidence", dossier=dossier)


def test_underlines_strings_and_unrelated_files_are_not_named(copy):
    files = {"cart.py": f'{FIXED}SAMPLE = """\n{RATE}\n"""\n', "notes.rst": "Heading\n=======\n"}
    assert NAMED not in evidence_for(copy(files | {"CHANGES.md": RATE}), "cart.py")


@pytest.mark.parametrize("variant", ["default", "compact"])
def test_conflicts_are_shown_whole_before_other_code_and_within_the_budget(copy, variant):
    filler = "  step();\n" * 900
    bodies = [conflict(f"  return {n};", f"  return -{n};") for n in range(3)]
    source = "".join(f"function f{n}() {{\n{filler}{body}\n}}\n" for n, body in enumerate(bodies))
    workspace = copy({"cart.js": source, "large.js": conflict(filler, filler)})
    assert all(body in evidence_for(workspace, "cart.js", variant, 450) for body in bodies)
    for file in ("cart.js", "large.js"):
        for tokens in (150, 450, 1700, 5000):
            assert len(evidence_for(workspace, file, variant, tokens)) <= tokens * 4
