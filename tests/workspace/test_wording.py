"""What a commit and a pull request say, and that it is true of the patch that they carry."""

import json
import random
import re
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from cmarkgfm import Options, github_flavored_markdown_to_html
from forges import Forge
from scripted import analysis, change, conclusion
from shop import BUGGY, FILES, FIX, answering

from debugloop.agent.domain.ending import Kindred, Place
from debugloop.agent.domain.results import CaseResult, SuiteRun
from debugloop.agent.evidence.patched import places_in
from debugloop.agent.host.masking import Masker
from debugloop.agent.loop.account import wording_of
from debugloop.agent.loop.proposal import Cause, Proposal, Tally
from debugloop.agent.session.run import StyleCheck
from debugloop.agent.session.store import SessionFolder
from debugloop.agent.workspace.patches import file_patch
from debugloop.graphs import api
from debugloop.graphs.triage import apply_triage, triage

pytestmark = pytest.mark.usefixtures("toy")

TWO_BUGS = FILES | {
    "shop/tax.py": "def rate():\n    return 2\n",
    "tests/test_tax.py": "from shop.tax import rate\n\ndef test_rate():\n    assert rate() == 1\n",
}
RATE = change("shop/tax.py", "    return 2", "    return 1")


def worded(folder, **facts):
    usual = {
        "origin": "session 1",
        "subjects": ["Fix it"],
        "tally": Tally(command="pytest", counts="1 passed"),
    }
    return Proposal(**usual | facts).worded(folder, Masker())


def stored(result):
    return wording_of(SessionFolder(result.session_file.parent))


def test_a_request_follows_the_project_closes_its_issue_and_is_signed_off(project, server, monkeypatch):
    repo = project(FILES)
    for subject in ("feat(cart): add a total (#3)", "fix(api): round it"):
        repo.git("commit", "--allow-empty", "-qm", subject)
    repo.git("config", "user.name", "Ann")
    repo.git("config", "user.email", "ann@a.invalid")
    forge, cause = Forge(repo, monkeypatch), "`total` added 1 to sum(prices[:]). " + "It is so. " * 9
    server.script(analysis(), FIX, conclusion(explanation=cause, subject="Drop the extra 1."))
    result = api.fix(repo.path, pr=True, ticket="12", signoff=True)
    [request] = forge.requests
    assert request["title"] == "fix(cart): drop the extra 1"
    shown = request["body"].partition("<details>")[0]
    assert shown.startswith("**The model's diagnosis:** `total` added 1 to `sum(prices[:])`.")
    assert "The patch changes `total` in `shop/cart.py`." in shown and "\nFixes #12\n" in shown
    assert "No longer failing: `tests/test_cart.py::test_total`" in shown and "commit itself" not in shown
    message = forge.git("log", "-1", "--format=%B", result.branch)
    assert "\nFixes #12\n" in message and max(map(len, message.split("\n"))) <= 72
    trailers = forge.git("log", "-1", "--format=%(trailers:only)", result.branch)
    assert "Signed-off-by: Ann <ann@a.invalid>" in trailers and result.session_id in trailers


def test_a_sign_off_needs_a_commit_an_identity_and_a_branch_that_has_one(project, server, monkeypatch):
    repo = project(FILES)
    forge = Forge(repo, monkeypatch)
    with pytest.raises(api.UsageError, match="--branch or --pr"):
        api.fix(repo.path, signoff=True)
    repo.git("config", "user.name", "")
    with pytest.raises(api.UsageError, match=r"user\.name"):
        api.fix(repo.path, pr=True, signoff=True)
    server.script(analysis(), FIX, conclusion())
    api.fix(repo.path, pr=True)
    repo.git("config", "user.name", "Ann")
    repo.git("config", "user.email", "ann@a.invalid")
    refused = api.apply(repo.path, pr=True, signoff=True)
    assert "no sign-off" in refused.delivery_error
    done = repo.run(*refused.next_steps[0].split()[1:], "--json").json
    assert "Signed-off-by: Ann" in forge.git("log", "-1", done["branch"])


def test_the_cause_is_where_the_final_patch_is(project, server):
    repo = project(FILES)
    first = change("shop/cart.py", "def total(prices):", "import math\n\n\ndef total(prices):")
    server.script(analysis(), first + change("shop/cart.py", BUGGY, "    return math.fsum(prices)"), "No.")
    result = api.fix(repo.path, apply=True)
    cause, wording = result.session().root_cause, stored(result)
    assert (cause.component, cause.file, cause.line_numbers) == ("total", "shop/cart.py", "2")
    assert wording.title == "Fix total in cart.py"
    assert "changes `total` and other lines in `shop/cart.py`" in wording.body


def test_an_edit_that_was_dropped_is_neither_the_place_nor_the_title(project, server):
    cart = "from shop.tax import rate\n" + dedent(FILES["shop/cart.py"]).replace("+ 1", "* rate()")
    repo = project(FILES | {"shop/cart.py": cart, "shop/tax.py": TWO_BUGS["shop/tax.py"]})
    needless = change("shop/cart.py", "    return sum(prices) * rate()", "    return sum(prices) ** rate()")
    server.script(analysis(), needless, analysis(), RATE, conclusion(subject="Raise the total to the rate"))
    result = api.fix(repo.path)
    wording = stored(result)
    assert (result.session().root_cause.component, wording.title) == ("rate", "Fix rate in tax.py")
    assert "shop/cart.py" not in wording.body and "earlier edit" in wording.body


def test_a_project_in_a_folder_is_retested_and_names_no_local_test(project, server, monkeypatch):
    repo = project({f"api/{path}": text for path, text in FILES.items()})
    forge = Forge(repo, monkeypatch)
    repo.write({"api/tests/test_draft.py": "def test_plan():\n    assert 0\n"})
    server.script(analysis(), FIX, conclusion())
    result = api.fix(repo.path / "api", ["tests/test_cart.py::test_total"], pr=True)
    cause, [request] = result.session().root_cause, forge.requests
    assert (cause.file, cause.component, cause.line_numbers) == ("shop/cart.py", "total", "2")
    for said in ("`total` in `api/shop/cart.py`", "1 test in local files", "also run on the commit itself"):
        assert said in request["body"]
    assert "draft" not in request["body"]


def test_a_partial_patch_says_what_still_fails_and_closes_nothing(project, server):
    repo = project(TWO_BUGS)
    server.script(analysis("It adds 1."), FIX, analysis("A wild guess."), "HANDOVER: no idea")
    api.fix(repo.path, ticket="#12")
    result = api.apply(repo.path, partial=True, branch="part")
    title, message, body = stored(result)
    assert repo.git("log", "-1", "--format=%B", "part").strip() == message
    assert title == "Partly fix total in cart.py" and "still failing: `tests/test_tax.py::test_rate`" in body
    for text in (message, body):
        assert "partial fix" in text and "Refs #12" in text and "It adds 1." in text
        assert "Fixes" not in text and "wild guess" not in text


def test_a_test_alone_is_called_the_models_and_no_fix(project, server):
    repo = project(
        FILES | {"tests/test_cart.py": "from shop.cart import total\n\ndef test_it():\n    assert total\n"}
    )
    code = "def test_one():\n    assert total([1]) == 1"
    test = f"tests/test_cart.py\n<<<<<<< SEARCH\n=======\n{code}\n>>>>>>> REPLACE\n"
    server.script(test, json.dumps({"valid": True}))
    title, _, body = stored(api.reproduce(repo.path, bug="# Totals are too high\n\nSee total.", ticket="12"))
    assert title == "Add a failing test: Totals are too high" and "Refs #12" in body
    for said in (
        "adds no fix",
        "The model wrote the new test from",
        "adds `test_one` in",
        "1 failed",
    ):
        assert said in body


@pytest.mark.real_runner
def test_a_tools_own_fix_is_not_put_down_to_a_model(project):
    repo = project({"cart.py": "RATE = ( 1 )\n", "ruff.toml": ""})
    command = f"{Path(sys.executable).with_name('ruff')} format --check ."
    _, message, body = stored(api.fix(repo.path, settings=api.load_settings(repo.path, test_cmd=command)))
    assert body.startswith("`ruff format` objected to cart.py.") and "by running `ruff format .`" in body
    assert "model" not in message + body and message.startswith("Format with ruff\n")


def test_a_triage_is_worded_alike_when_delivered_later(project, server, monkeypatch):
    repo = project(TWO_BUGS)
    forge = Forge(repo, monkeypatch)
    server.script(*[answering({"test_total": FIX, "test_rate": RATE})] * 6)
    batch = triage(repo.path, fix=True)
    repo.write({"notes.py": "MINE = 1"})
    apply_triage(repo.path, batch.id, pr=True)
    [request] = forge.requests
    assert request["title"] == "Fix total and rate"
    for said in ("- changes `rate` in `shop/tax.py`", "- changes `total` in", "with the patch: 3 passed."):
        assert said in request["body"]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("/opt/me/env/bin/python -m pytest REPO/tests 2>/dev/null", "python -m pytest tests 2>/dev/null"),
        ("cd REPO && REPO/.venv/bin/pytest -c ~/me/p.ini", "cd . && .venv/bin/pytest -c p.ini"),
        ("A=/opt/me/a:/opt/me/b '/opt/my env/bin/jest' a/b", "A=a:b 'jest' a/b"),
        (
            "go test ./... -run A/b --url=http://a.invalid/b/c",
            "go test ./... -run A/b --url=http://a.invalid/b/c",
        ),
    ],
)
def test_a_command_has_no_folder_of_the_users_machine(tmp_path, command, shown):
    command = command.replace("REPO", str(tmp_path))
    _, message, body = worded(tmp_path, tally=Tally(command=command), commands=[command])
    assert f"Ran `{shown}` with" in body and f"`{shown}`" in " ".join(message.split())


def test_what_was_not_checked_and_what_needs_review_is_said(tmp_path):
    statuses = {"a": "passed", "b": "skipped", "c": "failed", "d": "failed"}
    results = {test: CaseResult(id=test, status=status) for test, status in statuses.items()}
    body = worded(
        tmp_path,
        tally=Tally.of(SuiteRun(command="jest", kind="jest", results=results, unreached=2)),
        failed_before=["c"],
        is_chosen=True,
        snapshots=["a.snap"],
        checks=[StyleCheck(tool="eslint", kind="lint", files=["a.js"], findings=["a.js:1: unused"])],
        kindred=[Kindred(file="b.js", line=3, function="f", kind="copy", of="g")],
    ).body
    for said in (
        "1 passed, 2 failed, 1 skipped",
        "still failing: `c`",
        "not seen to fail before: `d`",
        "expected to fail: `b`",
        "ended before it reached every test",
        "outside that command",
        "rewrote snapshots in `a.snap`",
        "Ran `eslint` on `a.js`, with 1 new finding",
        "`b.js:3`",
    ):
        assert said in body
    assert body.index("outside that command") < body.index("Ran `eslint`")


def test_places_are_named_by_what_became_of_them():
    old, new = (
        b"def a():\n    return 1\n\n\ndef b():\n    pass\n",
        b"def a():\n    return 2\n\n\ndef b():\n    pass\n",
    )
    patch = file_patch("new.py", None, old) + file_patch("missing.py", old, new)
    assert places_in(patch, Path("/nowhere"), "") == [
        Place(file="missing.py"),
        Place(file="new.py", fate="added"),
    ]


@pytest.mark.parametrize(
    ("added", "names"), [(b"\n# In cents.\nRATE = 2\n", ["RATE"]), (b"\n# In cents.\n", [""])]
)
def test_blank_lines_and_loose_comments_count_only_on_their_own(tmp_path, added, names):
    (tmp_path / "a.py").write_bytes(old := b"import os\n\n\ndef a():\n    return 1\n")
    patch = file_patch("a.py", old, old.replace(b"os\n", b"os\n" + added) + b"\n")
    assert [place.name for place in places_in(patch, tmp_path, "")] == names


OUR_TAGS = {"p", "strong", "ul", "li", "code", "pre", "details", "summary", "sub"}
ORDERS = ["Fixes #4", "closes: a/b#4", "resolved\nhttps://a.invalid/a/b/issues/4", "fix GH-4", "#4", "fix"]
ORDERS += [
    "@bob",
    "\n/merge\n",
    "[skip ci]",
    "\nSigned-off-by: A <a@a.invalid>\n",
    "</details>",
    "<img src=x>",
]
ORDERS += ["![a](b)", "`", "```", "\n", " ", " ", "word " * 13, "<!--", "\n---\n", "\0"]


def test_no_text_of_a_model_or_a_test_acts_on_the_forge(tmp_path):
    chance = random.Random(0)

    def text():
        return "a " * chance.randint(0, 1) + " ".join(chance.choices(ORDERS, k=chance.randint(1, 6)))

    for _ in range(300):
        title, message, body = worded(
            tmp_path,
            subjects=[text(), "Fix it"],
            ticket=f"see {text()}",
            causes=[Cause(explanation=text()) for _ in range(chance.randint(1, 2))],
            places=[Place(file=text(), name=text())],
            mended=[text()],
            errors={text(): text()},
            commands=[text()],
            caveats=[text()],
        )
        assert title.strip() and message.split("\n")[:2] == [title, ""] and "\0" not in message
        for each in (message, body):
            assert not re.search(r"(?i)\b(fix|fixes|closes|resolved):?\s+(\S*#\d|gh-\d|https)", each), each
            assert not re.search(r"(?m)^/merge|\[skip ci\]|Signed-off-by:", each), each
        assert not re.search(r"(?m)\B@\w|^---|^#", message.partition("\n")[2]) and "@bob" not in title
        html = github_flavored_markdown_to_html(body, Options.CMARK_OPT_UNSAFE)
        tags = re.findall(r"<(/?\w+|!)", html)
        assert {tag.strip("/") for tag in tags} <= OUR_TAGS, body
        assert (tags.count("details"), tags.count("/details"), tags[-4:]) == (
            1,
            1,
            ["p", "sub", "/sub", "/p"],
        )
        assert "@bob" not in re.sub(r"(?s)<code.*?</code>", "", html)


@pytest.mark.real_runner
@pytest.mark.matrix
def test_the_tools_own_fixes_are_not_taken_for_the_fault(project, server):
    cart = dedent(FILES["shop/cart.py"]).lstrip()
    files = {
        "ruff.toml": 'lint.select = ["F"]',
        "shop/cart.py": cart,
        "shop/tax.py": "import os\nRATE = ( 1 )\n",
    }
    repo, command = project(FILES | files), "ruff check shop && ruff format --check shop && python -m pytest"
    server.script(analysis(), "HANDOVER: no idea")
    part = stored(api.fix(repo.path, settings=api.load_settings(repo.path, test_cmd=command)))
    assert part.title == "Tidy tax.py" and "A further step of the command" in part.body
    server.answer = answering({"test_total": FIX})
    done = repo.run("triage", "--fix", "--branch", "both", "--test-cmd", command, "--json")
    assert (done.status, done.json["warnings"]) == (0, []), done.text
    assert repo.git("log", "-1", "--format=%s", "both").strip() == "Fix total in cart.py"
    for said in ("RATE", "(test command)", "fails with:\n\n```text\nF401"):
        assert said not in part.body


def test_a_script_is_named_by_its_first_line(tmp_path):
    message = worded(tmp_path, commands=["python \\\n  - <<E\nprint(1)\nE"]).message
    assert "running `python - <<E ...`." in message
