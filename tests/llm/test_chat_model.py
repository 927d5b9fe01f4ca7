import threading
from types import SimpleNamespace

import pytest
from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from scripted import analysis, conclusion
from shop import FILES, FIX

from debugloop.agent.errors import BudgetExhaustedError, ModelUnavailableError, UsageError
from debugloop.agent.llm.client import ContextOverflowError, Reply
from debugloop.graphs.api import fix, resume

ASK = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why? hunter22"}]


class Scripted(BaseChatModel):
    """Gives its replies in order, and the last one ever after."""

    replies: list
    asked: list = []
    model_id: str = "claude-sonnet-4-6"

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None):
        reply = self.replies[min(len(self.asked), len(self.replies) - 1)]
        self.asked.append(messages)
        if isinstance(reply, Exception):
            raise reply
        reply = reply() if callable(reply) else reply
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage(reply) if isinstance(reply, str) else reply)]
        )


def vendor_error(**fields):
    error = RuntimeError("No.")
    vars(error).update(fields)
    return error


def test_it_is_masked_charged_and_capped(connect):
    usage = {"input_tokens": 3000, "output_tokens": 10, "total_tokens": 4000}
    usage["input_token_details"] = {"cache_read": 2000, "cache_creation": 1000}
    content = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "half"}]
    model = Scripted(
        replies=[AIMessage(content, usage_metadata=usage, response_metadata={"stopReason": "max_tokens"})]
    )
    client = connect(chat_model=model, secrets=["hunter22"], max_cost=0.01)
    assert client.text("change", ASK) == Reply("half", cut_off=True)
    assert [(each.type, "hunter22" in each.text) for each in model.asked[0]] == [
        ("system", False),
        ("human", False),
    ]
    assert client.usage.cost_usd == pytest.approx((2000 * 0.3 + 1000 * 3.75 + 1000 * 15) / 1e6)
    with pytest.raises(BudgetExhaustedError):
        client.text("change", ASK)


@pytest.mark.parametrize(
    ("reply", "attempts", "words"),
    [
        (exceptions.ModelAuthenticationError("No."), 1, "credentials"),
        (exceptions.ModelRateLimitError("No."), 8, "rate"),
        (exceptions.ModelConnectionError("No."), 2, "cannot be reached"),
        (vendor_error(status_code=429, body={"code": "insufficient_quota"}), 1, "credit"),
        (vendor_error(status_code=429, response=SimpleNamespace(headers={"retry-after": "999"})), 1, "999 s"),
        (vendor_error(response={"ResponseMetadata": {"HTTPStatusCode": 503}}), 5, "keeps failing"),
        (ValueError("no region"), 1, "ValueError: no region"),
        (AIMessage("", response_metadata={"finish_reason": "SAFETY"}), 1, "withholds"),
        (AIMessage("", response_metadata={"finish_reason": "MAX_TOKENS"}), 1, "no answer"),
    ],
)
def test_its_faults_become_ours(connect, waits, reply, attempts, words):
    model = Scripted(replies=[reply])
    with pytest.raises(ModelUnavailableError, match=words):
        connect(chat_model=model).text("change", ASK)
    assert len(model.asked) == attempts


def test_an_overflow(connect):
    with pytest.raises(ContextOverflowError):
        connect(chat_model=Scripted(replies=[exceptions.ContextOverflowError("No.")])).text("change", ASK)


def test_one_that_hangs_meets_the_cap_on_time(connect):
    over = threading.Event()
    with pytest.raises(BudgetExhaustedError, match="--max-time"):
        connect(chat_model=Scripted(replies=[lambda: over.wait() and "late"]), max_time=0.3).text(
            "change", ASK
        )
    over.set()


def test_one_that_hangs_meets_the_request_timeout(connect, waits):
    over = threading.Event()
    model = Scripted(replies=[lambda: over.wait() and "late"])
    with pytest.raises(ModelUnavailableError, match="request_timeout"):
        connect(chat_model=model, request_timeout=0.01).text("change", ASK)
    over.set()


def test_a_run_stops_and_resumes_with_it_and_no_one_else_hears(server, project, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", server.url)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "key-4711")
    blind = "import os\ndef test_blind():\n    assert 'AWS_SECRET_ACCESS_KEY' not in os.environ\n"
    repo = project(FILES | {"test_blind.py": blind}).path

    assert fix(repo, chat_model=Scripted(replies=[analysis(), ValueError("down")])).exit_status == 4
    with pytest.raises(UsageError, match="given as a chat_model"):
        resume(repo)
    result = resume(repo, chat_model=Scripted(replies=[FIX, conclusion()]))
    assert (result.outcome, server.requests) == ("resolved", [])


def test_what_is_no_chat_model_is_refused(project):
    with pytest.raises(UsageError, match="not a str"):
        fix(project(FILES).path, chat_model="claude")
