"""`improve`, with the real loop on a tiny suite, against a scripted model."""

import random
import re
import signal
import threading
from pathlib import Path

import pytest
from eval_examples import answer, make_suite_of_unrelated, proposing, variant
from projects import debugloop, start
from scripted import Raw, analysis, purpose_of, text_of

from debugloop.agent.errors import UsageError
from debugloop.agent.evaluation.improvement import proposal
from debugloop.agent.evaluation.improvement.split import split
from debugloop.agent.evaluation.suite import Case, Suite
from debugloop.agent.evaluation.variants import load_variants
from debugloop.agent.host.settings import Settings, load_settings
from debugloop.agent.llm.calls import read_calls
from debugloop.agent.llm.prompts import Prompts
from debugloop.graphs.improve import improve

pytestmark = pytest.mark.usefixtures("toy")
RULE = "Mind the order of a sort."
COMPLAINT = "Nobody told me whether order matters."
PRICES = {"input_price": 10, "output_price": 10}


def needs_the_rule(request):
    """As proposer it finds the rule only in a failed session; as fixer it gives up without the rule."""
    if purpose_of(request) == "improve":
        return proposing(RULE if COMPLAINT in text_of(request) else "Be brief.")
    if RULE not in str(request["messages"][0]):
        return analysis(handover=COMPLAINT)
    return answer(request)


@pytest.fixture
def run(tmp_path, server):
    server.answer = needs_the_rule

    def run(settings=PRICES, **arguments):
        settings = load_settings(tmp_path, **settings)
        return improve(tmp_path, repo=tmp_path, out=tmp_path / "out", settings=settings, **arguments)

    return run


def logged_cost(out):
    return sum(call.cost_usd for log in out.rglob("calls.jsonl") for call in read_calls(log))


def test_it_finds_the_rule_and_shows_the_gain_on_cases_that_the_proposer_never_saw(tmp_path, server, run):
    make_suite_of_unrelated(tmp_path)
    server.answer = lambda request: (
        proposing("{{ nothing }}")
        if server.purposes == [*["analyze"] * 4, "improve"]
        else needs_the_rule(request)
    )
    arguments = "improve", ".", "--out", "out", "--candidates", 2, "--max-cost", 5, "--jobs", 2, "--json"
    prices = {f"DEBUGLOOP_{name.upper()}": str(price) for name, price in PRICES.items()}
    done = debugloop(*arguments, cwd=tmp_path, **prices)
    assert done.status == 0, done.text
    found, out = done.json, tmp_path / "out"
    assert (found["verdict"], found["best"], len(found["held_out_cases"])) == ("b_better", "candidate-2", 6)
    assert "undefined variable nothing" in found["candidates"][1]["refusal"]
    assert [file.name for file in Path(found["variant"]).iterdir()] == ["system.md"]
    assert f"\n+{RULE}\n" in (out / "improved.diff").read_text()
    assert found["usage"]["cost_usd"] == pytest.approx(logged_cost(out))
    seen = "".join(text_of(each) for each in server.requests if purpose_of(each) == "improve")
    assert set(re.findall(r"mark-(\d+)-", seen)) == set(found["learning_cases"])
    assert "hidden-word" not in seen
    page = (out / "report.html").read_text()
    links = re.findall(r'href="([^"]+)"', page)
    assert len(links) == 3 and all((out / link).exists() for link in links) and RULE in page
    assert [each.resolve() for each in (tmp_path / ".debugloop/evals").iterdir()] == [out / "held-out"]
    server.requests.clear()
    assert (run(candidates=5).verdict, server.requests) == ("b_better", []), "the held-out part is used once"


@pytest.mark.matrix
def test_it_goes_on_after_its_budget_and_a_kill_and_pays_for_nothing_twice(tmp_path, server, run):
    make_suite_of_unrelated(tmp_path)
    stopped = run(max_cost=0.05, candidates=1)
    assert (stopped.ending, stopped.exit_status, stopped.variant) == ("budget_exhausted", 5, None)
    assert "improve" not in server.purposes and "--max-cost" in stopped.next_steps[0]
    asked, released = threading.Event(), threading.Event()
    server.script(*[needs_the_rule] * 4, lambda _: asked.set() or (released.wait(120) and Raw()))
    with start("improve", ".", "--out", "out", "--candidates", 1, cwd=tmp_path) as process:
        assert asked.wait(120)
        process.send_signal(signal.SIGKILL)
        process.wait(60)
        released.set()
    assert run(candidates=1).verdict == "b_better"
    assert (server.purposes.count("improve"), server.purposes.count("change")) == (1, 10)
    with pytest.raises(UsageError, match="another variant, seed or suite"):
        run(seed=1)


@pytest.mark.matrix
def test_a_candidate_that_was_lucky_on_the_learning_cases_is_no_gain(tmp_path, server, run):
    make_suite_of_unrelated(tmp_path)
    learning, _ = split(Suite.load(tmp_path), 0)

    def lucky(request):
        is_learning = any(f"mark-{case}-" in text_of(request) for case in learning)
        return needs_the_rule(request) if is_learning else analysis(handover="No.")

    server.answer = lucky
    found = run(candidates=1)
    assert (found.best, found.verdict, found.candidates[1].fixed) == ("candidate-1", "too_little_data", 4)
    assert found.explanation.startswith("No gain is shown")


def test_too_few_cases_are_refused_before_anything_is_spent(tmp_path, server):
    make_suite_of_unrelated(tmp_path, 9)
    done = debugloop("improve", ".", "--out", "out", cwd=tmp_path)
    assert (done.status, server.requests, (tmp_path / "out").exists()) == (2, [], False)
    assert "9 cases, and at least 10" in " ".join(done.text.split())


def suite_of(*cases):
    return Suite("bugs", Path("/"), [Case(id=str(number), **each) for number, each in enumerate(cases)])


@pytest.mark.parametrize(
    "case",
    [
        lambda kin, own: {"repo": f"r{kin}", "rev": f"c{own}"},
        lambda kin, own: {"repo": "r", "rev": f"c{own}", "tests": [f"test_{kin}.py::test_{own}"]},
        lambda kin, own: {"repo": "r", "rev": f"c{own}", "tests": [f"t.py::test_{kin}[{own}]"]},
        lambda kin, own: {"setup": f"make {own}", "group": str(kin)},
    ],
    ids=["project", "test file", "test", "group"],
)
def test_related_cases_stay_on_one_side_whatever_the_seed_and_the_order(case):
    suite, sides = suite_of(*(case(number // 3, number) for number in range(24))), set()
    for seed in range(20):
        learning, held_out = split(suite, seed)
        assert {int(each) // 3 for each in learning}.isdisjoint(int(each) // 3 for each in held_out)
        assert (len(learning), len(held_out)) == (12, 12)
        random.Random(seed).shuffle(suite.cases)
        assert split(suite, seed) == (learning, held_out)
        sides.add(tuple(held_out))
    assert len(sides) > 10


def test_one_bug_under_many_names_is_one_case():
    with pytest.raises(UsageError, match="30 cases, in 1 group"):
        split(suite_of(*[{"repo": "r"}] * 30), 0)


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("Do better.", "changes no template"),
        (proposing("x", "evidence.md"), "names none of the templates"),
        (proposing("x", "../system.md"), "names none of the templates"),
        (proposing("x", search="no such text"), "occurs 0 times"),
        (proposing("word " * 500), "adds more than"),
        (proposing("In scores.py, reverse the sort."), "names scores.py"),
        (proposing("x")[:-12], "cut off"),
    ],
)
def test_a_proposal_that_cannot_be_tried_says_why(reply, why):
    with pytest.raises(UsageError, match=why):
        proposal.edited(Prompts.load(), reply, [proposal.Shown(None, [("Sent", "scores.py")])], False)


@pytest.mark.parametrize("own", [{"variant_toml": 'prompts = "compact"\nmax_iterations = 2'}, {}])
def test_a_candidate_keeps_all_else_of_its_variant(tmp_path, own):
    given = variant(tmp_path / "mine", **own) if own else "compact"
    [before] = load_variants([given], Settings())
    sources, _ = proposal.edited(Prompts.load("compact"), RULE, [], True)
    proposal.write_variant(tmp_path / "new", sources, before, given)
    [after], prompts = load_variants([str(tmp_path / "new")], Settings()), Prompts.load(str(tmp_path / "new"))
    assert after.settings.changed(prompts="compact") == before.settings and prompts.small_model
    changed = re.findall(r"(?m)^[-+](?![-+]{2}).*", proposal.difference(Prompts.load("compact"), prompts))
    assert changed == [f"+{RULE}"]
