"""Any sequence of test results and replies ends within the limits."""

from hypothesis import given, settings
from hypothesis import strategies as st

from debugloop.agent.domain.suspects import Lookup
from debugloop.agent.loop import policy
from debugloop.agent.session.run import (
    Attempt,
    Consult,
    Diagnosis,
    Draft,
    Progress,
    Refusal,
    Run,
    Tree,
    Trial,
)
from debugloop.agent.session.schema import HypothesisUpdate
from debugloop.agent.session.session import Session
from debugloop.graphs.fix import EDGES, STEP_LIMIT, Branch

RESULTS = ["same_error", "same_error", "new_error", "regression", "passed"]


def decide(session):
    run = session.run.progress
    trial = run.draft.trial
    if not (trial or run.draft.refusals):
        run.next_action = "re_hypothesize"
        return
    attempt = Attempt(iteration=run.iteration, hypothesis=run.hypothesis)
    if trial:
        attempt.result, attempt.progress = trial.result, trial.progress
        attempt.kept = policy.keeps_change(run, trial)
    run.next_action = policy.next_action(run, attempt)
    run.attempts.append(attempt)
    run.draft = Draft()


def perform(node, session, random):
    """Do to the state only what the policy reads, with whatever a model or a test might answer."""
    run = session.run.progress
    draft, lookups = run.draft, [Lookup(kind="search", target="x")]
    match node:
        case "consult":
            assert run.consult is None and run.iteration >= 3
            assert not run.attempts[-1].progress and not run.attempts[-2].progress
            run.consult = Consult(iteration=run.iteration, model="m", advice="")
        case "analyze":
            valid, related = random.random() < 0.5, random.random() < 0.5
            theory = random.choice(["", "A theory."])
            draft.diagnosis = Diagnosis(
                title="", theory=theory, confidence=1, still_valid=valid, related_to_change=related
            )
            draft.lookups = lookups * (policy.may_gather(run) and random.random() < 0.5)
        case "update_hypothesis":
            draft.update = HypothesisUpdate()
            run.hypothesis = run.hypothesis or f"h{run.iteration}"
        case "gather":
            draft.lookups, draft.gathers = [], draft.gathers + 1
            assert draft.gathers <= policy.GATHERS_PER_ITERATION
        case "minimal_change" if not draft.lookups:
            match random.choice(["change", "lookup", "refusal"]):
                case "change":
                    draft.change_patch = "patch"
                case "lookup" if policy.may_gather(run):
                    draft.lookups = lookups
                case _:
                    draft.refusals.append(Refusal(reply="", reason=""))
        case "test" | "verify":
            result = random.choice(RESULTS + ["passed"] * 4 * (node == "verify"))
            progress = result == "new_error" and random.random() < 0.5
            draft.trial = Trial(tree=Tree(), result=result, progress=progress)
        case "decide":
            decide(session)
        case "re_hypothesize":
            draft.rethought, run.hypothesis = draft.diagnosis is not None, ""
            draft.diagnosis, draft.update, draft.lookups = None, None, []


def following(node, session):
    if not isinstance(edge := EDGES[node], Branch):
        return edge
    chosen = edge.choose(session)
    assert chosen in edge.among
    return chosen


@settings(max_examples=400)
@given(st.integers(1, 10), st.randoms(use_true_random=False))
def test_every_run_ends_within_its_limits(limit, random):
    session = Session(run=Run(id="s", repo=".", progress=Progress(limit=limit)))
    route = ["analyze"]
    while route[-1] not in ("conclude", "escalate"):
        perform(route[-1], session, random)
        route.append(following(route[-1], session))
        assert len(route) < STEP_LIMIT / 2

    attempts = session.run.progress.attempts
    assert [attempt.iteration for attempt in attempts] == list(range(1, len(attempts) + 1))
    assert len(attempts) <= limit and route.count("consult") <= 1
    assert (route[-1] == "conclude") == (attempts[-1].result == "passed")
    assert route[-1] == "conclude" or len(attempts) == limit
    assert not any(attempt.kept for attempt in attempts if attempt.result == "regression")
