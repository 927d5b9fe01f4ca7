"""What an evaluation found, as stored in eval.json, and where it now stands."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from ..domain.status import Stage, State, Status, Tone
from ..domain.usage import Usage
from ..errors import EXIT_STATUS, Outcome
from ..host.commands import command
from ..host.files import MEGABYTE, PRIVATE, read_stored, validated, write_atomically

FORMAT_VERSION = 3
EVALUATION_LIMIT = 256 * MEGABYTE

Interval = tuple[float, float]
ResultStatus = Literal["fixed", "not_fixed", "provider_error", "setup_error", "cached"]
"""Only the first two are samples. `cached` is a repeat whose replies a server played back."""
Ending = Literal["running", "complete", "budget_exhausted", "model_unavailable", "interrupted"]
Verdict = Literal["a_better", "b_better", "same", "too_little_data"]


class _Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class Result(_Stored):
    """One run of the fix graph: a case, a variant and a repeat."""

    case: str
    variant: str
    repeat: int
    status: ResultStatus
    outcome: Outcome | None = None
    reason: str = ""
    session: str | None = None
    """The name of its folder under `sessions`."""
    model: str = ""
    check_passed: bool | None = None
    iterations: int = 0
    lines_changed: int = 0
    refused_edits: int = 0
    regressions: int = 0
    consults: int = 0
    confidence: float | None = None
    """What the model stated in its first analysis, from 0 to 1."""
    usage: Usage = Field(default_factory=Usage)
    reply_id: str = ""
    """Stands for the first reply and the server's id for it; empty if the server's ids tell nothing."""
    replies_hash: str = ""

    @model_validator(mode="after")
    def _as_its_check_says(self) -> Self:
        """Here, so that it holds for stored results too."""
        if self.status == "fixed" and self.check_passed is False:
            self.status, self.reason = "not_fixed", "The tests pass, but the case's check does not."
        return self

    @property
    def failed_check(self) -> bool:
        return self.is_sample and self.check_passed is False

    @property
    def is_sample(self) -> bool:
        return self.status in ("fixed", "not_fixed")

    @property
    def is_error(self) -> bool:
        return self.status in ("provider_error", "setup_error")

    @property
    def fixed(self) -> bool:
        return self.status == "fixed"

    @property
    def verdict(self) -> tuple[str, Tone]:
        """In words."""
        if self.failed_check:
            return "check failed", "warn"
        tones: dict[ResultStatus, Tone] = {"fixed": "good", "not_fixed": "bad", "cached": "idle"}
        return self.status.replace("_", " "), tones.get(self.status, "warn")


class Begun(_Stored):
    """An attempt with no result yet. It is under way while its evaluation is, and else was stopped."""

    case: str
    variant: str
    repeat: int
    session: str


class VariantSummary(_Stored):
    """`attempts` leaves out errors and cached repeats. Means are per attempt; None is "nothing to go by"."""

    name: str
    model: str
    prompts_hash: str
    settings: dict[str, JsonValue]
    """Those of its variant.toml."""
    cases: int
    attempts: int
    fixed: int
    failed_check: int = 0
    """Attempts whose patch passed the tests and not the check. They are not among the fixed."""
    errors: int
    cached: int
    fix_rate: float | None
    """Every case weighs the same, however many of its repeats ran."""
    interval: Interval | None
    pass_at_k: dict[int, float]
    check_rate: float | None
    """Among attempts on cases that have a check; one without a fix has not passed it."""
    iterations: float | None
    lines_changed: float | None
    """Per fix."""
    refused_edits: float | None
    regressions: float | None
    consults: float | None
    tokens: float | None
    seconds: float | None
    cost_per_attempt: float | None
    cost_per_fix: float | None
    confidence_brier: float | None
    confidence_auc: float | None


class Disagreement(_Stored):
    case: str
    a_rate: float
    b_rate: float
    a_sessions: list[str]
    b_sessions: list[str]


class Comparison(_Stored):
    """`difference` is b's fix rate less a's, on the cases that both ran.

    `interval` and `p_value` are corrected for the number of comparisons. The interval leaves out 0
    exactly when the p-value is below 0.05, and exactly then is one variant called better.
    """

    a: str
    b: str
    cases: int
    difference: float | None
    interval: Interval
    p_value: float
    verdict: Verdict
    explanation: str
    cases_needed: int | None
    differing: list[Disagreement]


class Evaluation(_Stored):
    format_version: int = FORMAT_VERSION
    id: str
    created_at: str
    suite: str
    out: Path
    ending: Ending
    cases: list[str]
    repeats: int
    planned: int
    cost_usd: float | None
    """Of every call that was logged in its folder, also for attempts that gave no result."""
    variants: list[VariantSummary]
    comparisons: list[Comparison]
    warnings: list[str]
    results: list[Result]
    begun: list[Begun] = []
    repo: Path | None = None
    arguments: list[str] = []
    """Those of the command that asks for this evaluation, but for --repo and --out."""
    earlier_variants: list[str] = []
    """Those that only an earlier command asked for. They bear on no exit status and no next step."""
    stage: Stage | None = None
    next_steps: list[str] = []
    """These two are true of the moment at which a caller is given the evaluation."""

    @classmethod
    def load(cls, path: Path) -> "Evaluation":
        """An eval.json with its figures as they were stored. A UsageError says why it cannot be read."""
        return validated(cls, read_stored(path, EVALUATION_LIMIT, FORMAT_VERSION), path, "evaluation")

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(self.model_dump(mode="json"), indent=1).encode(), PRIVATE)

    def grid(self) -> dict[tuple[str, str], list[Result]]:
        """The results of each case and variant."""
        cells = defaultdict(list)
        for result in self.results:
            cells[result.case, result.variant].append(result)
        return cells

    @property
    def sessions(self) -> list[str]:
        return [name for each in (self.results, self.begun) for one in each if (name := one.session)]

    @property
    def rejected_sessions(self) -> set[str | None]:
        """Those whose patch failed its check, of which a session itself knows nothing."""
        return {result.session for result in self.results if result.check_passed is False}

    @property
    def done(self) -> int:
        """How many attempts need not be made again."""
        return sum(not result.is_error for result in self.results)

    @property
    def open_errors(self) -> list[ResultStatus]:
        return [r.status for r in self.results if r.is_error and r.variant not in self.earlier_variants]

    @property
    def worse_than_baseline(self) -> list[str]:
        """The variants that are significantly worse than the first."""
        baseline = self.variants[0].name
        worse = (pair.b for pair in self.comparisons if pair.a == baseline and pair.verdict == "a_better")
        return [name for name in worse if name not in self.earlier_variants]

    def exit_status(self, fail_if_worse: bool = False) -> int:
        """Errors count when a variant has nothing else, or when they could be hiding a worse variant."""
        if self.ending not in ("running", "complete"):
            return EXIT_STATUS[self.ending]
        if fail_if_worse and self.worse_than_baseline:
            return 1
        if fail_if_worse or not all(v.attempts or v.name in self.earlier_variants for v in self.variants):
            if "provider_error" in self.open_errors:
                return EXIT_STATUS["model_unavailable"]
            if "setup_error" in self.open_errors:
                return EXIT_STATUS["tests_unrunnable"]
        return 0


def refresh_status(evaluation: Evaluation, held: bool = False) -> Status:
    """Bring `stage` and `next_steps` up to date."""
    state: State = evaluation.ending
    errors = evaluation.open_errors
    if state == "running" and not held:
        state = "stopped"
    elif state == "complete" and errors and len(errors) == len(evaluation.results):
        state = "model_unavailable" if "provider_error" in errors else "tests_unrunnable"
    is_whole = len(evaluation.results) >= evaluation.planned and not errors
    can_go_on = evaluation.arguments and state != "running" and not (state == "complete" and is_whole)
    again = command(evaluation.repo, "eval", *evaluation.arguments, "--out", str(evaluation.out))
    status = Status.of(state, [again] if can_go_on else [])
    evaluation.stage, evaluation.next_steps = status.stage, status.next_steps
    return status
