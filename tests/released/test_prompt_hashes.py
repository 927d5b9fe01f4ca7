"""Release 0.2.0 stored one hash for the user's prompts and its own. Its results still find their variants."""

import shutil

import pytest
from eval_examples import GIVE_UP, answer, make_suite, variant
from sample_sessions import RELEASED

from debugloop.agent.errors import UsageError
from debugloop.graphs.evaluate import evaluate


@pytest.fixture
def go_on(tmp_path, server):
    """The evaluation has one case, and a result for each of `default` and `timid`."""
    out = shutil.copytree(RELEASED / "evaluation/1", tmp_path / "out")
    make_suite(tmp_path, "scores")
    server.answer = answer
    return lambda *variants, **more: evaluate(tmp_path, variants, repo=tmp_path, out=out, **more)


def test_only_the_missing_attempts_are_made(go_on, tmp_path, server):
    evaluation = go_on(variant(tmp_path / "timid", system_md=GIVE_UP), repeats=2)
    assert [(result.variant, result.repeat, result.status) for result in evaluation.results] == [
        ("timid", 1, "not_fixed"),
        ("timid", 2, "not_fixed"),
        ("default", 1, "fixed"),
    ]
    assert server.purposes == ["analyze"]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("timid", {"system_md": "Try hard."}),
        ("timid", {"system_md": GIVE_UP, "consult_md": "Think."}),
        ("timid", {"variant_toml": 'prompts = "default"'}),
        ("default", {"system_md": GIVE_UP}),
    ],
)
def test_other_prompts_under_the_same_name_are_refused(go_on, tmp_path, name, files):
    with pytest.raises(UsageError, match="prompts was"):
        go_on(variant(tmp_path / name, **files))
