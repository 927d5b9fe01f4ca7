"""Where the loop stands: all that resuming needs beyond the session's public sections."""

from typing import Literal

from pydantic import Field, JsonValue

from ..errors import Outcome
from ..evidence.model import Evidence, Finding, Request
from ..runners.results import Failure
from .iteration import ChangeRecord, Comparison, ErrorAnalysis, HypothesisUpdate
from .schema import Section

Node = Literal[
    "reproduce",
    "locate",
    "consult",
    "analyze",
    "update_hypothesis",
    "gather",
    "minimal_change",
    "test",
    "verify",
    "revert_all",
    "re_hypothesize",
    "conclude",
    "escalate",
    "end",
]


class Tree(Section):
    """A tested state of the private copy."""

    patch: str = ""
    """The stored patch that leads here from the start; empty for the start itself."""
    report: str = ""
    """The stored run of the whole suite on it."""
    changes: list[str] = []
    """The stored patches of the single changes that make it up, in order."""
    targets: list[str] = []
    """They differ between trees when mending an import uncovers tests."""
    passing: int = 0
    """How many of them pass."""


class Diagnosis(Section):
    """What the last analysis said."""

    title: str
    theory: str
    evidence: str = ""
    confidence: float
    still_valid: bool = True
    related_to_change: bool = True
    requests: list[Request] = []
    handover: str = ""


class Refusal(Section):
    reply: str
    reason: str


class Draft(Section):
    """The iteration under way."""

    diagnosis: Diagnosis | None = None
    analysis: ErrorAnalysis = Field(default_factory=ErrorAnalysis)
    update: HypothesisUpdate | None = None
    shown: list[str] = []
    """The suspects in the last prompt, among which a bare function name in a reply is looked up."""
    gathers: int = 0
    rethought: bool = False
    refusals: list[Refusal] = []
    change: ChangeRecord = Field(default_factory=ChangeRecord)
    change_patch: str = ""
    tree_patch: str = ""
    new_lines: list[int] = []
    first_of_two: bool = False
    passed: Tree | None = None
    """Set while a pass awaits verification."""


class Attempt(Section):
    """What the policy and the prompts need of a finished iteration."""

    iteration: int
    hypothesis: str = ""
    change: str = ""
    """The stored patch of its change."""
    component: str = ""
    """The suspect that the change is in, if any."""
    result: Comparison | None = None
    kept: bool = False
    progress: bool = False
    first_of_two: bool = False
    refusals: int = 0
    detail: str = ""


class Consult(Section):
    iteration: int
    model: str
    advice: str


class Handover(Section):
    """What a person needs in order to take over."""

    reason: str
    failing: list[str]
    tried: list[str]
    ruled_out: list[str]
    look_next: list[str]
    timeline_length: int = 0
    """Notes past this point are a person's, and `resume` passes them on as hints."""


class Run(Section):
    id: str
    repo: str
    node: Node = "reproduce"
    """The node that is running, or that `resume` enters."""
    outcome: Outcome | None = None
    reason: str = ""
    """Why the run ended, in a sentence."""
    escalation: str = ""
    """Why a person is needed before the iterations are used up; set on the way to `escalate`."""
    settings: dict[str, JsonValue] = {}
    flags: list[str] = []
    """The settings that were given for this session alone, and not by a file or a variable."""
    model: str = ""
    prompts: str = ""
    prompts_hash: str = ""
    adaptations: list[str] = []

    command: str = ""
    interpreter: str = ""
    requested: list[str] = []
    targets: list[str] = []
    failures: dict[str, Failure] = {}
    """Of the first few targets that fail on the kept tree."""
    unstable: list[str] = []
    """Tests whose results say nothing about a change: they vary, or their ids do."""
    needs_order: bool = False
    """The targets fail only within the whole suite, so they are never run alone."""

    base: str = ""
    """A fingerprint of the user's files when they were copied."""
    since: str = ""
    previous_change: str = ""
    reported_change: str = ""
    reported_error: str = ""
    generated_description: str = ""
    """What we wrote into the bug summary ourselves; a model is shown only what a person wrote there."""
    hints: list[str] = []

    earlier_iterations: int = 0
    """Iterations that the caller spent before this session."""
    limit: int = 5
    consults_allowed: bool = True
    start: Tree = Field(default_factory=Tree)
    kept: Tree = Field(default_factory=Tree)
    foothold: Tree | None = None
    """Where a new hypothesis starts from; `revert_all` clears it."""
    best: Tree | None = None
    """The best foothold ever reached, saved as partial.patch."""
    before_pair: Tree | None = None
    """The tree to return to if the second step of a two-file fix does not help."""
    dead_ends: list[str] = []

    evidence: Evidence = Field(default_factory=Evidence)
    evidence_patch: str = ""
    """The tree that the evidence describes."""
    findings: list[Finding] = []
    breadth: int = 0
    hypothesis: str = ""
    draft: Draft = Field(default_factory=Draft)
    attempts: list[Attempt] = []
    consult: Consult | None = None
    handover: Handover | None = None
    warnings: list[str] = []
    """What a reader of the result must know."""

    @property
    def iteration(self) -> int:
        """The number of the iteration under way. It never resets."""
        return self.earlier_iterations + len(self.attempts) + 1
