"""`doctor` names the command that `fix` would choose, or the several that fit."""

import pytest
from node_projects import shop


def check_of(repo, server):
    server.answer = "ok"
    done = repo.run("doctor", "--json")
    return done.status, done.json["checks"][-2]["detail"]


@pytest.mark.matrix
def test_the_chosen_command_is_shown(project, server):
    status, detail = check_of(shop(project, "mocha"), server)
    assert status == 0 and "1 failed, 1 passed" in detail and "`npm test`" in detail


def test_several_that_fit_are_named_with_the_flag(project, server):
    package = {"package.json": '{"devDependencies": {"jest": "29", "mocha": "11"}}'}
    status, detail = check_of(project(package), server)
    assert status == 2 and "--no-install jest' or --test-cmd 'npx --no-install mocha'" in detail
