import os

import pytest

from debugloop.agent.domain.usage import Usage
from debugloop.agent.host.masking import Masker
from debugloop.agent.host.settings import load_settings
from debugloop.agent.llm.client import ModelClient
from debugloop.agent.llm.providers.chat_model import settings_with


@pytest.fixture
def connect(tmp_path):
    """Call it with settings to get a client that also shows its usage, notices, adaptations and log."""

    def build(*, usage=None, adaptations=(), cancel=None, secrets=(), chat_model=None, **settings):
        usage, notices, adaptations, log = usage or Usage(), [], list(adaptations), tmp_path / "calls.jsonl"
        options = {"adaptations": adaptations, "notify": notices.append, "cancel": cancel}
        chosen = load_settings(tmp_path, **settings)
        chosen = settings_with(chat_model, chosen) if chat_model else chosen
        key = os.environ.get(chosen.api_key_env, "")
        client = ModelClient(chosen, usage, log, Masker([*secrets, key]), chat_model=chat_model, **options)
        client.usage, client.notices, client.adaptations, client.log = usage, notices, adaptations, log
        return client

    return build


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, recorded in place of being waited out."""
    seconds = []
    monkeypatch.setattr("debugloop.agent.llm.budget.Budget.sleep", lambda _, wait: seconds.append(wait))
    return seconds
