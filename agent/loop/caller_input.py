"""The input object of callers that ran the earlier stages themselves (`--input`)."""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from ..domain.text import clip, headline, printable
from ..host.files import MEGABYTE, parse_json, read_text, read_yaml, validated
from ..host.masking import Masker
from ..host.phrases import say
from ..host.settings import ITERATION_CEILING
from ..session.run import Diagnosis
from ..session.session import Session
from . import hypotheses

INPUT_LIMIT = 16 * MEGABYTE
_THEORY_KEYS = ("description", "hypothesis", "original_hypothesis", "root_cause_theory", "title")


class CallerInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    previous_change: dict[str, JsonValue] | str
    new_error: str
    test_output: str
    iteration_count: int = Field(default=1, ge=0, le=1000)
    """Which iteration this is."""
    hypothesis_history: list[dict[str, JsonValue] | str] = Field(default=[], max_length=100)
    max_iterations: int | None = Field(default=None, ge=1, le=ITERATION_CEILING)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: object) -> object:
        return (
            {key: value for key, value in data.items() if value is not None}
            if isinstance(data, dict)
            else data
        )


def read_input(path: Path) -> CallerInput:
    """From JSON, or from YAML if the file is named so."""
    if path.suffix.lower() in (".yaml", ".yml"):
        document = read_yaml(path, INPUT_LIMIT)
    else:
        document = parse_json(read_text(path, INPUT_LIMIT), path)
    return validated(CallerInput, document, path, "input")


def seed(session: Session, given: CallerInput, masker: Masker) -> None:
    """Start the session where the caller left off."""
    run = session.loop

    def bounded(text: str, limit: int) -> str:
        return clip(masker.mask(printable(text).strip()), limit)

    run.task.reported_change = bounded(_as_diff(given.previous_change), 20_000)
    run.task.reported_error = f"{bounded(given.new_error, 1000)}\n{bounded(given.test_output, 2000)}".strip()
    run.progress.earlier_iterations = max(0, given.iteration_count - 1)
    for entry in given.hypothesis_history:
        fields = entry if isinstance(entry, dict) else {"description": entry}
        theory = bounded(
            next((str(fields[key]) for key in _THEORY_KEYS if fields.get(key)), json.dumps(fields)), 1500
        )
        title = headline(bounded(str(fields.get("title") or theory), 1500))
        hypothesis = hypotheses.raise_new(session, Diagnosis(title=title, theory=theory, confidence=0.5))
        if fields.get("still_valid") is True or fields.get("status") in ("pending", "testing", "confirmed"):
            hypothesis.status, run.progress.hypothesis = "pending", ""
        else:
            reason = fields.get("rejectionReason") or fields.get("reason") or say("tried_earlier")
            hypotheses.rule_out(session, bounded(str(reason), 1500))


def _as_diff(change: dict[str, JsonValue] | str) -> str:
    if isinstance(change, str):
        return change
    diff = change.get("diff")
    if not isinstance(diff, str):
        return json.dumps(change, ensure_ascii=False) if change else ""
    if (file := change.get("file")) and "+++ " not in diff:
        diff = f"--- a/{file}\n+++ b/{file}\n{diff}"
    return f"{change.get('description') or ''}\n{diff}"
