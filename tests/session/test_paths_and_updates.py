import copy
import json
import re
from contextlib import suppress
from functools import partial, reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_sessions import event, hypothesis

from debugloop.agent.errors import UsageError
from debugloop.agent.host.masking import Masker
from debugloop.agent.session import updates
from debugloop.agent.session import updates as session_updates
from debugloop.agent.session.run import Run
from debugloop.agent.session.session import Session
from debugloop.agent.session.updates import read

updated = partial(session_updates.updated, masker=Masker())
SESSION = updated(
    Session(run=Run(id="s", repo="/repo")),
    {"dashboard.title": "Logout", "hypotheses": [hypothesis("h1"), hypothesis("h2")], "timeline": [event()]},
)


def places(value, steps=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for step, child in children:
        yield updates.spell([*steps, step]), child
        yield from places(child, (*steps, step))


PLACES = dict(places(SESSION.document()))
keys = st.text(st.characters(exclude_characters=".[]", codec="utf-8"), min_size=1, max_size=6)
step_lists = st.tuples(keys, st.lists(keys | st.integers(0, 999_999), max_size=6)).map(
    lambda s: [s[0], *s[1]]
)
scalars = st.none() | st.booleans() | st.integers(-2, 101) | st.floats(-1, 11) | st.text(max_size=8)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)
near_paths = st.builds(
    str.__add__,
    st.sampled_from(list(PLACES)),
    st.sampled_from(["", "", "", "[0]", "[2]", ".x", ".status", "."]),
)


def nested(depth):
    return reduce(lambda inner, _: [inner], range(depth), 1)


@given(step_lists)
def test_spelling_and_parsing_are_inverse(steps):
    assert updates.parse(updates.spell(steps)) == steps


@given(st.text("ab.[]01-$ \n٣", max_size=10) | st.text())
def test_any_text_is_refused_or_is_the_one_spelling_of_its_steps(text):
    with suppress(updates.PathError):
        assert updates.spell(updates.parse(text)) == text


def test_every_place_reads_its_value_and_takes_it_back():
    for path, value in PLACES.items():
        assert read(SESSION, path) == value
        assert updated(SESSION, {path: value}).document() == SESSION.document()


@given(st.lists(keys, max_size=4), values)
def test_free_form_findings_read_back_as_written(steps, value):
    path = updates.spell(["phases", "phase-4", "findings", *steps])
    result = updated(SESSION, {path: value})
    assert read(result, path) == value
    assert result.document() | {"phases": None} == SESSION.document() | {"phases": None}


@given(st.dictionaries(near_paths, values | st.sampled_from(list(PLACES.values())), max_size=2))
def test_any_group_is_refused_or_leaves_a_sound_session(group):
    before, given_group = SESSION.document(), copy.deepcopy(group)
    with suppress(UsageError):
        after = updated(SESSION, group).document()
        assert Session.model_validate(json.loads(json.dumps(after))).document() == after
        assert after["timeline"][:1] == before["timeline"]
        assert all(after[key] == before[key] for key in ("run", "iterations", "usage"))
    assert (SESSION.document(), group) == (before, given_group)


@given(st.integers(0, 100) | st.floats(0, 100).filter(lambda number: not number.is_integer()))
def test_numbers_read_back_as_written(number):
    assert repr(read(updated(SESSION, {"dashboard.progress": number}), "dashboard.progress")) == repr(number)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("dashboard.progres", 1, "dashboard.progres: unknown key"),
        ("dashboard.current_step", "x", "dashboard.current_step: unknown key"),
        ("dashboard.progress", "25", "dashboard.progress: Input should be a valid number"),
        ("dashboard.progress", True, "dashboard.progress: Input should be a valid number"),
        ("dashboard.progress", float("nan"), "'dashboard.progress': the value is not JSON"),
        ("dashboard.title", "\ud800", "'dashboard.title': the value is not JSON"),
        ("dashboard.title", {1, 2}, "'dashboard.title': the value is not JSON"),
        ("dashboard.title", "x" * 101, "dashboard.title: String should have at most 100"),
        ("dashboard.startedAt", "yesterday", "dashboard.startedAt: Invalid isoformat"),
        ("dashboard.title.text", "x", "'dashboard.title.text': dashboard.title is not an object"),
        ("dashboard[0]", "x", "dashboard is not an array"),
        ("dashboard..title", "x", "'dashboard..title': write a path as"),
        ("", {}, "'': write a path as"),
        ("$schema", {}, "$schema: unknown key"),
        ("hypotheses[0].status", "maybe", "hypotheses[0].status: Input should be 'pending'"),
        ("hypotheses[2].status", "testing", "there is no hypotheses[2] yet"),
        ("hypotheses[3]", hypothesis("h3"), "'hypotheses[3]': hypotheses has 2 items"),
        ("hypotheses[-1].status", "testing", "write a path as"),
        ("hypotheses[1000000]", {}, "0 to 999999"),
        ("hypotheses[2]", hypothesis("h1"), "the id 'h1' is used twice"),
        ("rootCause.file", "a.py", "rootCause.component: Field required"),
        ("timeline", [], "can only grow"),
        ("timeline", [event("Earlier"), event()], "can only grow"),
        ("timeline[0].event", "Rewritten", "can only grow"),
        ("run.limit", 99, "'run': debugloop keeps this itself"),
        ("run", None, "'run': debugloop keeps this itself"),
        ("usage", {"calls": 7}, "'usage': debugloop keeps this itself"),
        ("iterations[0]", {}, "'iterations': debugloop keeps this itself"),
        ("metadata", {"formatVersion": 9}, "'metadata.formatVersion': debugloop keeps this itself"),
    ],
)
def test_a_bad_update_names_itself(path, value, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        updated(SESSION, {"dashboard.currentPhase": "Phase 2", path: value})


def test_limits():
    findings = "phases.phase-0.findings"
    assert read(updated(SESSION, {findings: nested(29)}), findings) == nested(29)
    for group, message in [
        ({findings: nested(30)}, "at most 32 deep"),
        ({findings: nested(100_000)}, "at most 32 deep"),
        ({findings + ".a" * 30: 1}, "at most 32 steps"),
        ({"a" * 1001: 1}, "at most 1000 characters"),
        ({findings: "x" * updates.SIZE_LIMIT}, "at most 8 MB"),
        ({f"{findings}.k{number}": 1 for number in range(1001)}, "at most 1000 updates"),
        ([findings], "must be an object"),
    ]:
        with pytest.raises(UsageError, match=message):
            updated(SESSION, group)


def test_objects_merge_arrays_are_replaced_and_null_unsets():
    first = updated(SESSION, {"dashboard": {"topSuspects": ["a", "b"], "hypothesisCount": 2.0}})
    second = updated(first, {"dashboard": {"topSuspects": ["c"], "hypothesisCount": None}})
    assert read(second, "dashboard") == read(SESSION, "dashboard") | {"topSuspects": ["c"]}


def test_a_group_is_applied_in_order_and_judged_as_a_whole():
    cause = {"component": "auth", "file": "auth.py", "category": "Race", "explanation": "Two writers."}
    group = {f"rootCause.{key}": value for key, value in cause.items()} | {"rootCause.evidence[0]": "A log."}
    group |= {
        "hypotheses[2]": hypothesis("h3"),
        "hypotheses[2].status": "testing",
        "timeline[1]": event("Next"),
    }
    result = updated(SESSION, group)
    assert read(result, "rootCause") == cause | {"evidence": ["A log."]}
    assert read(result, "hypotheses[2]") == hypothesis("h3", status="testing")
    assert read(result, "timeline") == [event(), event("Next")]


def test_extra_phases_may_hold_keys_of_their_own():
    result = updated(SESSION, {"phases.phase-2b.summary": "Bisected", "phases.phase-2b.commits": 12})
    assert read(result, "phases.phase-2b") == {"complete": False, "summary": "Bisected", "commits": 12}


def test_an_agent_may_keep_its_own_usage_but_not_invent_a_run():
    assert updated(Session(), {"usage.calls": 3}).usage.calls == 3
    with pytest.raises(UsageError, match="'run'"):
        updated(Session(), {"run": {"id": "s", "repo": "/", "outcome": "resolved"}})


@pytest.mark.parametrize("path", ["fix", "fix.files[0]", "hypotheses[2]", "hypotheses[0].logs", "phases.x.y"])
def test_what_is_unset_reads_as_none(path):
    assert read(SESSION, path) is None


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("dashboard.progres", "did you mean progress?"),
        ("nonsense", "its keys are dashboard, bugSummary"),
        ("fix.files.first", "fix.files is not an object"),
        ("hypotheses[9]", "hypotheses has 2 items"),
    ],
)
def test_a_read_of_what_cannot_be_is_refused(path, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        read(SESSION, path)


def test_whatever_may_be_none_has_that_as_its_default():
    """A session is stored without its nulls, so any other would not be read back as it was."""
    schema = Session.model_json_schema()
    del schema["$defs"]["Usage"]  # It keeps them.
    for name, section in schema["$defs"].items():
        for key, field in section.get("properties", {}).items():
            if {"type": "null"} in field.get("anyOf", []):
                assert key not in section.get("required", []) and field.get("default") is None, (name, key)
