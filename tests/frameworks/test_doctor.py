"""`doctor` names the command that `fix` would choose, or the several that fit."""

import pytest
from node_projects import manifest, shop

PYTEST = {"test_cart.py": "def test_cart():\n    pass\n"}


def check_of(repo, server):
    server.answer = "ok"
    done = repo.run("doctor", "--json")
    return done.status, done.json["checks"][-2]["detail"]


@pytest.mark.matrix
def test_the_chosen_command_is_shown(project, server):
    status, detail = check_of(shop(project, "mocha"), server)
    assert status == 0 and "1 failed, 1 passed" in detail and "`npm test`" in detail


def test_the_runner_that_was_passed_over_is_named(project, server):
    status, detail = check_of(project(PYTEST | {"package.json": manifest("jest")}), server)
    assert status == 0 and "-m pytest`" in detail and "--test-cmd 'npm test'" in detail


def test_several_that_fit_are_named_with_the_flag(project, server):
    status, detail = check_of(project({"Cargo.toml": "", "package.json": manifest("jest")}), server)
    assert status == 2 and "--test-cmd 'cargo test' or --test-cmd 'npm test'" in detail
