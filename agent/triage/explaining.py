"""One diagnosis from the model for each group."""

from ..errors import BudgetExhaustedError, ModelUnavailableError
from ..evidence.dossier import Dossier
from ..evidence.model import Evidence
from ..evidence.pack import pack
from ..llm.client import ContextOverflowError, ModelClient
from ..prompts import Prompts
from ..text import clip, printable
from .batch import Group
from .desk import Desk

DIAGNOSIS_LIMIT = 1500
TESTS_NAMED = 8


def explain(desk: Desk) -> None:
    """In the order of their rank, until the budget is spent. A resumed batch keeps those that it has."""
    batch, settings = desk.batch, desk.settings
    desk.save()
    log, spent_before = desk.folder / "calls.jsonl", batch.usage.cost_usd
    with ModelClient(settings, batch.usage, log, desk.masker, notify=desk.warn, cancel=desk.cancel) as client:
        prompts = Prompts.load(settings.prompts, embedded=client.embedded)
        try:
            for group in batch.groups:
                if group.failure and not group.diagnosis:
                    desk.announce(f"Explaining {group.id}")
                    _diagnose(desk, group, client, prompts)
                    desk.save()
        except (BudgetExhaustedError, ModelUnavailableError) as error:
            desk.stop = error.outcome, str(error)
    desk.spent_on_diagnoses = max(0, (batch.usage.cost_usd or 0) - (spent_before or 0))


def _diagnose(desk: Desk, group: Group, client: ModelClient, prompts: Prompts) -> None:
    assert group.failure
    for _ in range(2):
        tokens = min(desk.settings.evidence_tokens, client.window // 2)
        messages = prompts.messages(
            "explain",
            group=group,
            tests=[clip(test, 200) for test in group.tests[:TESTS_NAMED]],
            dossier=_dossier(desk, group, tokens),
            error=clip(group.failure.text or group.title, 4 * tokens),
        )
        try:
            reply = client.text("explain", messages, max_tokens=160)
        except ContextOverflowError:
            continue
        group.diagnosis = clip(desk.masker.mask(printable(reply.text)).strip(), DIAGNOSIS_LIMIT)
        return
    desk.warn(f"{group.id} has no diagnosis: its evidence does not fit the model's window")


def _dossier(desk: Desk, group: Group, tokens: int) -> Dossier | None:
    """The source of its tests and suspects, where the suite was run here."""
    suite = desk.suite
    failures = {test: failure for test in group.tests[:3] if suite and (failure := suite.failure_of(test))}
    if not failures:
        return None
    return pack(desk.workspace, Evidence(suspects=group.suspects), failures, desk.masker, tokens=tokens)
