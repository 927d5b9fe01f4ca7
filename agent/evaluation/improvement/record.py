"""What a caller asks to have improved, and what came of it, as stored in improvement.json."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ...domain.usage import Usage
from ...errors import EXIT_STATUS
from ...host.files import MEGABYTE, PRIVATE, read_stored, validated, write_atomically
from ..plan import EvaluationOptions
from ..summary import Comparison, Ending, Verdict

FORMAT_VERSION = 1
START = "start"
"""The candidate that is the given variant itself."""


class ImprovementOptions(EvaluationOptions):
    """`variants` holds the one to improve, or none. `max_cost` is for all runs in `out`."""

    out: Path
    seed: int = 0
    candidates: int = Field(default=8, ge=1, le=200)

    def evaluation(self, **values: Any) -> EvaluationOptions:
        return EvaluationOptions(
            **{name: getattr(self, name) for name in EvaluationOptions.model_fields} | values
        )


class Candidate(BaseModel):
    """Its figures are those of the learning part, or of as much of it as it was tried on."""

    name: str
    parent: str = ""
    idea: str = ""
    """In the proposer's words."""
    refusal: str = ""
    """Why it was not tried."""
    attempts: int = 0
    fixed: int = 0
    score: float | None = None
    """Once it has run on the whole learning part: its fix rate, less a little for the tokens of its fixes."""
    usage: Usage = Field(default_factory=Usage)


class Improvement(BaseModel):
    format_version: int = FORMAT_VERSION
    created_at: str
    suite: str
    baseline: str
    out: Path
    ending: Ending = "running"
    learning_cases: list[str]
    held_out_cases: list[str]
    candidates: list[Candidate] = []
    best: str = ""
    """Set when the search ends. It never changes once the held-out cases have been seen."""
    variant: Path | None = None
    """The folder of the best candidate, unless that is the given variant."""
    comparison: Comparison | None = None
    """On the held-out cases; its `a` is the given variant."""
    verdict: Verdict = "too_little_data"
    explanation: str = ""
    usage: Usage = Field(default_factory=Usage)
    warnings: list[str] = []
    next_steps: list[str] = []

    @classmethod
    def load(cls, path: Path) -> "Improvement":
        return validated(cls, read_stored(path, 16 * MEGABYTE, FORMAT_VERSION), path, "improvement")

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(self.model_dump(mode="json"), indent=1).encode(), PRIVATE)

    @property
    def exit_status(self) -> int:
        return 0 if self.ending in ("running", "complete") else EXIT_STATUS[self.ending]
