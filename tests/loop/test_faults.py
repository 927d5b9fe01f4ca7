"""The short fault campaign. The assertions are in the trials."""

from random import Random

import pytest
from campaign import COMMANDS, Campaign

pytestmark = pytest.mark.usefixtures("toy")


@pytest.mark.parametrize(
    "command",
    [
        *COMMANDS,
        pytest.param("fix", marks=[pytest.mark.real_runner, pytest.mark.matrix], id="fix under pytest"),
    ],
)
def test_kill_9_loses_and_harms_nothing(tmp_path, server, command):
    Campaign(tmp_path, server, Random(command)).kill(command)


def test_a_misbehaving_server_leaves_a_resumable_session(tmp_path, server):
    Campaign(tmp_path, server, Random(1)).bad_server()


@pytest.mark.matrix
@pytest.mark.real_runner
@pytest.mark.needs("bwrap", "namespaces")
def test_a_full_disk_leaves_a_resumable_session(tmp_path, server):
    campaign = Campaign(tmp_path, server, Random(1))
    assert any(campaign.full_disk() for _ in range(3))
