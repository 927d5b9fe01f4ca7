import re

import pytest
from evidence_scenes import SHOP

from debugloop.agent.errors import UsageError
from debugloop.graphs.locate import locate


def test_json_needs_no_model_and_leaves_the_project_alone(project):
    shop = project(SHOP)
    before = shop.snapshot()
    done = shop.run("locate", "--json", OPENAI_BASE_URL="", DEBUGLOOP_MODEL="", PYTHONPROFILEIMPORTTIME="1")
    assert done.status == 0
    first = done.json["suspects"][0]
    assert (first["file"], first["function"], first["start_line"], first["end_line"]) == (
        "shop/prices.py",
        "discount",
        8,
        15,
    )
    assert "saved = amount / 100" in first["source"]
    assert "pydantic" in done.stderr
    assert not re.search(r"\| +(langgraph|langchain_core|openai)\b", done.stderr)
    assert shop.snapshot() == before
    assert not (shop.path / ".debugloop").exists()


def test_people_get_reasons_and_marked_source(project):
    done = project(SHOP).run("locate", "tests/test_cart.py::test_voucher", "--top", "1")
    assert "1. discount  shop/prices.py:8-15" in done.stdout
    assert re.search(r"> +13 +saved = amount / 100", done.stdout)
    assert re.search(r"- +15 +return 0", done.stdout)
    assert "none of 2 passing tests" in done.stdout
    assert "\n2. " not in done.stdout


def test_passing_targets_have_no_suspects(project):
    result = locate(project(SHOP).path, ["tests/test_cart.py::test_plain"])
    assert (result.tests, result.suspects) == ([], [])


def test_bad_arguments_are_usage_errors(project, tmp_path):
    shop = project(SHOP)
    with pytest.raises(UsageError, match="test_absent"):
        locate(shop.path, ["tests/test_cart.py::test_absent"])
    with pytest.raises(UsageError, match="not a commit"):
        locate(shop.path, since="nowhere")
    with pytest.raises(UsageError, match="not a folder"):
        locate(tmp_path / "absent")
