"""A commit's subject follows the project's own, and a ticket is named as its forge wants."""

import pytest

from debugloop.agent.domain.tickets import Home, Ticket
from debugloop.agent.domain.titles import Commit, Topic, title

TOPIC = Topic(["Count the first price", "Fix total in cart.py"], ["src/shop/cart.py"], ticket="SHOP-12")


def log(subjects):
    return [Commit("Ann <ann@a.invalid>", each) for each in subjects.split(" | ") if each]


@pytest.mark.parametrize(
    ("subjects", "expected"),
    [
        ("", "Count the first price"),
        ("start", "Count the first price"),
        ("Add a | Drop b | docs: c | Note: d | Use e", "Count the first price"),
        ("add a | drop b", "count the first price"),
        ("Added a. | Fixed b. (#3)", "Counted the first price."),
        ("feat(cart): add a (#1) | fix(api)!: drop b | docs: c", "fix(cart): count the first price"),
        ("feat(ui): add a | fix(api): drop b", "fix: count the first price"),
        ("feat: Add a | chore: Drop b", "fix: Count the first price"),
        ("Feat: Add a | Fix: Drop b", "Fix: Count the first price"),
        ("net/http: add a | src/shop: drop b | docs: c | ci: d | doc: e", "src/shop: count the first price"),
        ("parser: add a | lexer: drop b", "cart: count the first price"),
        ("[shop] Add a | [api] Drop b", "[shop] Count the first price"),
        ("[FEATURE] Add a | [BUGFIX] Drop b", "[BUGFIX] Count the first price"),
        ("ENH: Add a | DOC: Drop b | MAINT: C", "BUG: Count the first price"),
        ("ENH Add a | DOC Drop b", "FIX Count the first price"),
        ("✨ Add a | 📝 Drop b", "🐛 Count the first price"),
        ("SHOP-1 Add a | SHOP-2 Drop b", "SHOP-12 Count the first price"),
        ("[SHOP-1] feat: add a | [OPS-2] fix: drop b", "[SHOP-12] fix: count the first price"),
        ("gh-1: Add a | gh-2: Drop b", "SHOP-12: Count the first price"),
        ("Merge branch 'a' | Merge b | v1.2.0 | fix: a | feat: b | 1.3", "fix: count the first price"),
    ],
)
def test_a_title_has_the_form_of_recent_subjects(subjects, expected):
    assert title(TOPIC, log(subjects)) == expected


def test_bots_set_no_style():
    bumps = [Commit("dependabot[bot] <a@b.invalid>", "chore(deps): bump a")] * 9
    assert title(TOPIC, [*bumps, *log("Add a | Drop b")]) == "Count the first price"


def test_an_area_is_that_of_the_files_own_commits_or_is_made_as_others_are():
    others = [Commit("", "lib/net: add a", ["lib/net/a.go"]), Commit("", "lib/io: add b", ["lib/io/b.go"])]
    assert title(TOPIC, others) == "src/shop: count the first price"
    own = Commit("", "checkout: add c", TOPIC.files)
    assert title(TOPIC, [*others, own]) == "checkout: count the first price"


@pytest.mark.parametrize(("closes", "verb"), [(True, "Fixed"), (False, "Refs")])
def test_a_ticket_prefix_closes_only_what_is_fixed(closes, verb):
    topic = TOPIC._replace(ticket="#12", closes=closes)
    assert title(topic, log("Fixed #1 -- Added a. | Refs #2 -- Made b.")) == (
        f"{verb} #12 -- Counted the first price."
    )


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("fix(x): count it.\nMore", "fix: count it"),
        ("Fix the total", "fix: correct the total"),
        ("getTotal counts it", "fix: getTotal counts it"),
        ("Count the first price so that " + "it is right " * 9, "fix: count the first price"),
        ("Count " + "very " * 30, "fix: correct total in cart.py"),
    ],
)
def test_a_models_words_are_made_to_fit(said, expected):
    assert title(Topic([said, "Fix total in cart.py"]), log("feat: a | fix: b")) == expected


@pytest.mark.parametrize(
    ("given", "name", "is_issue"),
    [
        ("12", "#12", True),
        (" #12", "#12", True),
        ("Shop/Cart#12", "#12", True),
        ("shop/api#12", "shop/api#12", True),
        ("https://forge.invalid/shop/cart/issues/12#issuecomment-3", "#12", True),
        ("https://forge.invalid/a/b/c/-/issues/12", "a/b/c#12", True),
        ("https://forge.invalid/shop/cart/pull/12", "https://forge.invalid/shop/cart/pull/12", False),
        (
            "https://me:pw@other.invalid/shop/cart/issues/12",
            "https://other.invalid/shop/cart/issues/12",
            False,
        ),
        ("SHOP-12", "SHOP-12", False),
    ],
)
def test_only_an_issue_of_the_same_forge_is_one_to_close(given, name, is_issue):
    assert Ticket.of(given, Home("forge.invalid", "shop/cart")) == (name, is_issue, True)
