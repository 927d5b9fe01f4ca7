"""Any sequence of test results and replies ends within the limits."""

from hypothesis import given, settings
from hypothesis import strategies as st

from debugloop.agent.domain.suspects import Lookup
from debugloop.agent.loop import policy
from debugloop.agent.session.iteration import ChangeRecord, ErrorAnalysis, Iteration, ResultRecord
from debugloop.agent.session.run import Attempt, Consult, Diagnosis, Draft, Progress, Refusal, Run
from debugloop.agent.session.session import Session
from debugloop.graphs.fix import STEP_LIMIT

RESULTS = ["same_error", "same_error", "new_error", "regression", "passed"]


def close(session, result, progress=False):
    run = session.run.progress
    kept = result is not None and policy.keeps_change(run, result, self_inflicted=False)
    attempt = Attempt(
        iteration=run.iteration, hypothesis=run.hypothesis, result=result, kept=kept, progress=progress
    )
    parts = {"error_analysis": ErrorAnalysis(), "change": ChangeRecord(), "test_result": ResultRecord()}
    session.iterations.append(
        Iteration(iteration=run.iteration, next_action=policy.next_action(run, attempt), **parts)
    )
    run.attempts.append(attempt)
    run.draft = Draft()


def step(node, session, random):
    """Do to the state only what the policy reads, with whatever a model or a test might answer."""
    run = session.run.progress
    match node:
        case "consult":
            assert run.consult is None and run.iteration >= 3
            assert not run.attempts[-1].progress and not run.attempts[-2].progress
            run.consult = Consult(iteration=run.iteration, model="m", advice="")
            return "analyze"
        case "analyze":
            requests = [Lookup(kind="search", target="x")] * random.randint(0, 1)
            valid, related = random.random() < 0.5, random.random() < 0.5
            run.draft.diagnosis = Diagnosis(
                title="",
                theory="",
                confidence=1,
                requests=requests,
                still_valid=valid,
                related_to_change=related,
            )
            run.hypothesis = run.hypothesis or f"h{run.iteration}"
            return policy.after_hypothesis(session)
        case "gather":
            run.draft.gathers += 1
            assert run.draft.gathers <= 2
            run.draft.diagnosis.theory = random.choice(["", "A theory."])
            return policy.after_gather(session)
        case "minimal_change" if random.random() < 0.5:
            run.draft.change_patch = "patch"
            return policy.after_change(session)
        case "minimal_change":
            run.draft.refusals.append(Refusal(reply="", reason=""))
            if len(run.draft.refusals) == policy.REFUSALS_PER_ITERATION:
                close(session, None)
            return policy.after_change(session)
        case "test":
            result = random.choice(RESULTS)
            close(session, result, progress=result == "new_error" and random.random() < 0.5)
            return policy.after_test(session)
        case "revert_all":
            return "re_hypothesize"
        case "re_hypothesize":
            run.draft.rethought, run.hypothesis = run.draft.diagnosis is not None, ""
            return policy.into_analysis(session)


@settings(max_examples=400)
@given(st.integers(1, 10), st.randoms(use_true_random=False))
def test_every_run_ends_within_its_limits(limit, random):
    session = Session(run=Run(id="s", repo=".", progress=Progress(limit=limit)))
    route = ["analyze"]
    while route[-1] not in ("conclude", "escalate"):
        route.append(step(route[-1], session, random))
        assert len(route) < STEP_LIMIT / 2

    attempts = session.run.progress.attempts
    assert [attempt.iteration for attempt in attempts] == list(range(1, len(attempts) + 1))
    assert len(attempts) <= limit and route.count("consult") <= 1
    assert (route[-1] == "conclude") == (attempts[-1].result == "passed")
    assert route[-1] == "conclude" or len(attempts) == limit
    assert not any(attempt.kept for attempt in attempts if attempt.result == "regression")
