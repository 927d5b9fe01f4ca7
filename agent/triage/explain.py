"""One diagnosis from the model for each group."""

from ..domain.suspects import Evidence
from ..domain.text import clip, printable
from ..errors import BudgetExhaustedError, ModelUnavailableError
from ..evidence.pack import PackedEvidence, pack
from ..host.phrases import worded_as
from ..llm.client import ContextOverflowError, ModelClient
from ..llm.prompts import Prompts
from .batch import Group
from .run import Triage

DIAGNOSIS_LIMIT = 1500
TESTS_NAMED = 8


def explain(triage: Triage) -> None:
    """In the order of their rank, until the budget is spent. A resumed batch keeps those that it has."""
    batch, settings = triage.batch, triage.settings
    triage.save()
    client = triage.model_client()
    prompts = Prompts.load(settings.prompts, embedded=client.embedded)
    try:
        for group in batch.groups:
            if group.failure and not group.diagnosis:
                triage.announce(f"Explaining {group.id}")
                with worded_as(prompts.phrases):
                    _diagnose(triage, group, client, prompts)
                triage.save()
    except (BudgetExhaustedError, ModelUnavailableError) as error:
        triage.stop = error.outcome, str(error)


def _diagnose(triage: Triage, group: Group, client: ModelClient, prompts: Prompts) -> None:
    assert group.failure
    for _ in range(2):
        tokens = min(triage.settings.evidence_tokens, client.window // 2)
        messages = prompts.messages(
            "explain",
            group=group,
            tests=[clip(test, 200) for test in group.tests[:TESTS_NAMED]],
            dossier=_dossier(triage, group, tokens),
            error=clip(group.failure.text or group.title, 4 * tokens),
        )
        try:
            reply = client.text("explain", messages, max_tokens=160)
        except ContextOverflowError:
            continue
        group.diagnosis = clip(triage.masker.mask(printable(reply.text)).strip(), DIAGNOSIS_LIMIT)
        return
    triage.warn(f"{group.id} has no diagnosis: its evidence does not fit the model's window")


def _dossier(triage: Triage, group: Group, tokens: int) -> PackedEvidence | None:
    """The source of its tests and suspects, where the suite was run here."""
    suite = triage.state.suite
    failures = {test: failure for test in group.tests[:3] if suite and (failure := suite.failure_of(test))}
    if not failures:
        return None
    return pack(triage.workspace, Evidence(suspects=group.suspects), failures, triage.masker, tokens=tokens)
