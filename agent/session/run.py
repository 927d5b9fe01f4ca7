"""Where the loop stands: all that resuming needs beyond the session's public sections."""

from typing import Literal

from pydantic import Field, JsonValue

from ..domain.caveats import Caveat, CaveatKind
from ..domain.ending import Conclusion, Kindred
from ..domain.escalation import Escalation, EscalationKind
from ..domain.flaky import AS_USUAL, Conditions, Contrast, FlakyTarget, Polluter, Streak
from ..domain.results import Comparison, Failure
from ..domain.suspects import Evidence, Finding, Lookup
from ..errors import Outcome
from .schema import ChangeRecord, ErrorAnalysis, HypothesisUpdate, NextAction, PlannedChange, Section

Node = Literal[
    "write_test",
    "reproduce",
    "autofix",
    "bisect",
    "locate",
    "consult",
    "analyze",
    "update_hypothesis",
    "gather",
    "minimal_change",
    "test",
    "verify",
    "decide",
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
    """The stored results of the whole suite on it."""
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
    requests: list[Lookup] = []
    handover: str = ""


class Refusal(Section):
    """A reply that was sent back."""

    reply: str
    reason: str
    """As the model reads it."""
    rule: str = ""
    file: str = ""
    line: int = 0
    asks: list[str] = []
    """If it is only a question, the rules that raised it. The next reply is the answer."""


class SnapshotUpdate(Section):
    """What the runner makes of the snapshots that a patch changes."""

    tree: Tree
    """The patch and the rewritten snapshots, verified together."""
    tests: list[str]
    files: list[str]
    difference: str
    """Of these files, as masked text."""


class Trial(Section):
    """What the tests showed of a change. `decide` draws the consequences."""

    tree: Tree
    result: Comparison
    detail: str = ""
    progress: bool = False
    failing: list[str] = []
    is_hopeless: bool = False
    """Nothing can be built on it: it hangs, uses an undefined name, alters a test or passed by chance."""
    changes_snapshots: bool = False
    """Every target passes, and it breaks only other tests' snapshots."""
    update: SnapshotUpdate | None = None
    """`verify` has found that all passes once these are rewritten."""


class Held(Section):
    """A patch that passes only if other tests' snapshots are rewritten."""

    iteration: int
    patch: str
    """As the model's reply made it, by which it is known if it is sent again."""
    tree: Tree
    """Without the snapshots."""
    update: SnapshotUpdate
    conclusion: Conclusion | None = None


class Draft(Section):
    """The iteration under way."""

    diagnosis: Diagnosis | None = None
    analysis: ErrorAnalysis = Field(default_factory=ErrorAnalysis)
    update: HypothesisUpdate | None = None
    shown: list[str] = []
    """The suspects in the last prompt, among which a bare function name in a reply is looked up."""
    shown_lines: dict[str, list[tuple[int, int]]] = {}
    """By file, the code in that prompt, which a look-up need not give again."""
    lookups: list[Lookup] = []
    """What the model has asked to see, until `gather` has fetched it."""
    gathers: int = 0
    rethought: bool = False
    ahead: str = ""
    """A reply that came with an edit before one was asked for, until `minimal_change` takes it."""
    conclusion: Conclusion | None = None
    """One that came with the edit."""
    extends: bool = False
    """The kept tree passes, and this iteration is to mend kindred places too."""
    is_autofix: bool = False
    """The change is to come from the project's own tools, and no model has been asked."""
    findings: list[str] = []
    """Those of linters that the model has been asked about."""
    refusals: list[Refusal] = []
    change: ChangeRecord = Field(default_factory=ChangeRecord)
    plan: PlannedChange | None = None
    change_patch: str = ""
    tree_patch: str = ""
    new_lines: dict[str, list[int]] = {}
    commands: list[str] = []
    component: str = ""
    trial: Trial | None = None
    handover: str = ""
    """Why the model wants a person to take over."""

    @property
    def times_refused(self) -> int:
        """A question is no refusal."""
        return sum(not each.asks for each in self.refusals)


class Attempt(Section):
    """What the policy and the prompts need of a finished iteration."""

    iteration: int
    hypothesis: str = ""
    change: str = ""
    """The stored patch of its change."""
    commands: list[str] = []
    """Those of the reply's `RUN` lines. What they changed is part of the change."""
    component: str = ""
    """The suspect that the change is in, if any."""
    result: Comparison | None = None
    kept: bool = False
    progress: bool = False
    planned: bool = False
    extends: bool = False
    gained_targets: bool = False
    """More targets pass with it than before, and nothing is broken."""
    refusals: int = 0
    detail: str = ""


class Repair(Section):
    """A planned change that broke tests, and stays while small steps try to repair them."""

    before: Tree
    steps_left: int


class Consult(Section):
    iteration: int
    model: str
    advice: str


class Handover(Section):
    """What a person needs in order to take over."""

    kind: EscalationKind | Literal["limit"] = "earlier"
    reason: str
    failing: list[str]
    tried: list[str]
    ruled_out: list[str]
    look_next: list[str]
    snapshot_difference: str = ""
    """What `--update-snapshots` would rewrite."""
    timeline_length: int = 0
    """Notes past this point are a person's, and `resume` passes them on as hints."""


class Delivered(Section):
    """What has been done with the patch."""

    applied: list[str] = []
    branch: str = ""
    pull_request: str = ""
    error: str = ""
    """Why the last delivery failed."""
    retry: list[str] | None = None
    """The flags with which to ask for it again, if the patch itself is not at fault."""

    @property
    def is_done(self) -> bool:
        return bool(self.applied or self.branch or self.pull_request)


class GivenStart(Section):
    """A run of the whole suite that was made before the session, and serves as its start."""

    report: str
    base: str
    """The fingerprint of the files that it was made on."""
    in_batch: bool = False
    """The batch runs the whole suite on all its patches together, so the session need not."""
    patch: str = ""
    """The stored patch of the batch's earlier groups. The run was made with it, and the start includes it."""
    is_steady: bool = False
    """The batch has rerun the targets, and they failed each time."""
    polluters: list[str] = []
    """The tests after which the batch saw the targets fail, though they pass alone."""
    evidence: Evidence | None = None
    """What the batch found by tracing the targets, if that still holds."""


class Task(Section):
    """What the caller asked for, and told us."""

    requested: list[str] = []
    bug: str = ""
    """A bug report, from which a test is written first."""
    test_only: bool = False
    """The run stops once it has that test."""
    since: str = ""
    bisect: bool = False
    reported_change: str = ""
    reported_error: str = ""
    hints: list[str] = []
    given_start: GivenStart | None = None
    reports: list[str] = []
    """JUnit reports of these very files, which may serve as the start."""


class Reproduction(Section):
    """Writing a test from a bug report."""

    before: GivenStart | None = None
    """The suite without it."""
    refusals: list[Refusal] = []
    tries_left: int = 3
    patch: str = ""
    """The stored patch of the tests that were accepted. The start includes it."""
    diff: str = ""
    tests: list[str] = []
    failing: list[str] = []
    failure: str = ""
    untested: list[str] = []
    """Behaviours in the report that none of these tests shows. More are asked for while tries are left."""
    start: GivenStart | None = None


class Setup(Section):
    """What the run works with. No step touches it."""

    settings: dict[str, JsonValue] = {}
    flags: list[str] = []
    """The settings that were given for this session alone, and not by a file or a variable."""
    seal: str = ""
    """Shows that this user gave these settings, for this folder."""
    model: str = ""
    prompts: str = ""
    prompts_hash: str = ""
    adaptations: list[str] = []
    test_code: dict[str, list[str]] = {}
    """What the runs have shown to be test code: by file, its top-level names or `*`."""
    earlier_calls: int = 0
    earlier_seconds: float = 0
    """What was spent before the last `resume`, and so does not count against the caps."""


class Baseline(Section):
    """What is known of the project and its tests as the user left them."""

    command: str = ""
    interpreter: str = ""
    base: str = ""
    """A fingerprint of the user's files when they were copied."""
    previous_change: str = ""
    guilty_lines: dict[str, list[int]] = {}
    """What the guilty commit changed, by today's files and line numbers."""
    generated_description: str = ""
    """What we wrote into the bug summary ourselves; a model is shown only what a person wrote there."""
    unstable: list[str] = []
    """Tests whose results say nothing about a change: they vary, or their ids do."""
    needs_order: bool = False
    """The targets fail only within the whole suite, so they are never run alone."""
    needs_earlier: bool = False
    """The targets fail as they did only after the earlier tests of their files, which so run with them."""
    polluters: list[str] = []
    """The targets fail only after these tests, which so run before them."""


class Chance(Section):
    """What is known of the targets that fail by chance, or only after other tests."""

    set_aside: dict[str, CaveatKind] = {}
    """The tests that are targets no more, each with why."""
    failing_under: Conditions = AS_USUAL
    """Those in which a flaky target has failed, and so is traced."""
    contrasts: list[Contrast] = []
    polluters: list[Polluter] = []
    streaks: dict[str, dict[str, Streak]] = {}
    """By the stored patch of a tree, and then by test."""


class Trees(Section):
    """The tested states of the copy that the loop may return to."""

    start: Tree = Field(default_factory=Tree)
    kept: Tree = Field(default_factory=Tree)
    autofixed: Tree | None = None
    """The start with the tools' own fixes. The loop goes back no further."""
    last_gain: Tree | None = None
    """The last on which more targets passed. A new hypothesis starts here; `revert_all` clears it."""
    best: Tree | None = None
    """The one on which the most targets ever passed, saved as partial.patch."""
    dead_ends: list[str] = []
    failures: dict[str, Failure] = {}
    """Of the first few targets that fail on the kept tree."""


class Located(Section):
    """Where the fault may be, and what the model asked to see."""

    evidence: Evidence = Field(default_factory=Evidence)
    evidence_patch: str = ""
    """The tree that the evidence describes."""
    findings: list[Finding] = []
    """One with no text repeats an earlier one."""


class Command(Section):
    """One that the model had run, with `LOOKUP run` or `RUN`. Both texts are masked."""

    iteration: int
    kind: Literal["lookup", "run"]
    command: str
    status: int | None = None
    """None if it was cut for taking too long."""
    seconds: float
    output: str


class Turn(Section):
    role: Literal["user", "assistant"]
    content: str


class Conversation(Section):
    """What a capable model has been sent and has said under the present hypothesis, as masked text."""

    turns: list[Turn] = []
    first_iteration: int = 1
    breadth: int = 0
    """That of its evidence."""
    evidence_tokens: int = 0


class Ending(Section):
    """What is known of the patch that passes."""

    conclusion: Conclusion | None = None
    kindred: list[Kindred] = []
    """Those that the patch leaves alone."""
    was_asked: bool = False
    """The model has been shown kindred places, which happens once."""
    snapshots: list[str] = []
    """The files in which the patch rewrites snapshots, for a person to review."""


class StyleCheck(Section):
    """A formatter or linter of the project's that ran on the patch's files, and on no others."""

    tool: str
    """As a person would name it: `ruff format`, `eslint`, or the command from the settings."""
    kind: Literal["format", "lint"]
    files: list[str] = []
    findings: list[str] = []
    """What it objects to with the patch and did not without it, each as `file:line: text`."""


class Style(Section):
    """What the project's formatters and linters did."""

    checks: list[StyleCheck] = []
    """Of the patch that the run ended with. A tool that was skipped is among the warnings instead."""
    autofix: list[str] = []
    """The commands, such as `ruff format .`, whose own fixes were kept. No model wrote those lines."""
    autofix_patch: str = ""
    """The stored patch of those fixes."""
    formatted: list[str] = []
    """The stored patches of the changes that are not as the model wrote them."""


class Progress(Section):
    """The iterations, done and under way: all that the decision tree reads."""

    earlier_iterations: int = 0
    """Iterations that the caller spent before this session."""
    limit: int = 5
    consults_allowed: bool = True
    updates_snapshots: bool = False
    breadth: int = 0
    """How many misses have widened the evidence."""
    hypothesis: str = ""
    draft: Draft = Field(default_factory=Draft)
    attempts: list[Attempt] = []
    next_action: NextAction | None = None
    """What `decide` last chose."""
    repair: Repair | None = None
    held: Held | None = None
    consult: Consult | None = None
    escalation: Escalation | None = None
    """Set on the way to `escalate`, if iterations are left."""

    @property
    def iteration(self) -> int:
        """The number of the iteration under way. It never resets."""
        return self.earlier_iterations + len(self.attempts) + 1


class Run(Section):
    """How the run stands or ended, and then its parts."""

    id: str
    repo: str
    node: Node = "reproduce"
    """The node that is running, or that `resume` enters."""
    outcome: Outcome | None = None
    reason: str = ""
    """Why the run ended, in a sentence."""
    resume_flags: list[str] = []
    """Those that lift what stopped it."""
    handover: Handover | None = None
    warnings: list[Caveat] = []
    updates: int = 0
    """How often a person has updated the session. A paused graph tells by it whether its state is stale."""
    delivery: Delivered = Field(default_factory=Delivered)

    task: Task = Field(default_factory=Task)
    reproduction: Reproduction = Field(default_factory=Reproduction)
    setup: Setup = Field(default_factory=Setup)
    baseline: Baseline = Field(default_factory=Baseline)
    flaky: list[FlakyTarget] = []
    chance: Chance = Field(default_factory=Chance)
    trees: Trees = Field(default_factory=Trees)
    located: Located = Field(default_factory=Located)
    progress: Progress = Field(default_factory=Progress)
    commands: list[Command] = []
    conversation: Conversation = Field(default_factory=Conversation)
    ending: Ending = Field(default_factory=Ending)
    style: Style = Field(default_factory=Style)

    @property
    def targets(self) -> list[str]:
        return self.trees.kept.targets

    def record_streaks(self, tree: Tree) -> None:
        """`tree` is the one that the run ends with."""
        for each in self.flaky:
            streak = self.chance.streaks.get(tree.patch, {}).get(each.test)
            each.runs_after = streak.passes if streak and not streak.ending else 0

    @property
    def awaits_update(self) -> bool:
        """A held patch waits for the user's word. If that came ahead, a stopped run still asks the model."""
        progress = self.progress
        return bool(progress.held) and (self.outcome == "escalated" or not progress.updates_snapshots)
