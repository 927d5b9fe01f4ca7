"""The short fault campaign. The assertions are in the trials."""

from random import Random

import pytest
from campaign import COMMANDS, Campaign


@pytest.mark.parametrize("command", COMMANDS)
def test_kill_9_loses_and_harms_nothing(tmp_path, server, command):
    Campaign(tmp_path, server, Random(command)).kill(command)


def test_a_misbehaving_server_and_a_full_disk_leave_a_resumable_session(tmp_path, server):
    campaign = Campaign(tmp_path, server, Random(1))
    campaign.bad_server()
    assert any(campaign.full_disk() for _ in range(3))
