"""What a caller asks to have evaluated."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..domain.text import problems_in
from ..errors import UsageError
from ..host.commands import as_flags, given_for
from ..host.files import store_folder
from ..host.secrets.known import project_masker
from ..host.settings import Settings, load_settings
from ..session.store import new_id
from .ledger import Ledger, cases_in
from .plan import Plan
from .suite import Suite
from .variants import load_variants

NOT_FLAGS = ("test_cmd", "allow_edits", "prompts", "max_cost")


class EvaluationOptions(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    suite: str = "example"
    variants: list[str] = []
    repeats: int = Field(default=1, ge=1, le=100)
    cases: list[str] = []
    """Ids; empty means all."""
    out: Path | None = None
    max_cost: float | None = Field(default=None, ge=0)
    """For the whole run; each attempt also has the cap of its settings."""
    jobs: int = Field(default=1, ge=1, le=256)
    scheduler: str = ""
    worker_setup: str = ""
    repo: Path = Path()
    """The project whose settings apply, and whose dashboard lists the evaluation."""
    settings: Settings | None = None

    @staticmethod
    def checked(**values: Any) -> "EvaluationOptions":
        try:
            return EvaluationOptions(**values)
        except ValidationError as error:
            raise UsageError(f"bad argument: {problems_in(error)}") from error

    def ledger(self) -> Ledger:
        """Validate suite, variants and earlier results, without writing anything or calling a model."""
        variants = load_variants(self.variants, self.settings or load_settings(self.repo))
        if not self.scheduler:
            variants = [variant.with_its_model() for variant in variants]
        out = (self.out or store_folder(self.repo, "evals") / new_id()).expanduser().resolve()
        suite = Suite.load(self.suite)
        # Cases that have results there stay in the evaluation, though only those asked for are run.
        earlier = cases_in(out) & {case.id for case in suite.cases} if self.cases else set()
        return Ledger(out, Plan.of(suite.only([*self.cases, *earlier]), variants, self.repeats), self.cases)

    def arguments(self, plan: Plan) -> list[str]:
        """Of a command that runs what is missing of the plan."""

        def absolute(name: str) -> str:
            return str(Path(name).resolve()) if Path(name).exists() else name

        words = [absolute(self.suite)]
        words += [word for each in self.variants for word in ("--variant", absolute(each))]
        words += [word for case in plan.suite.cases if self.cases for word in ("--case", case.id)]
        chosen = self.model_dump(
            exclude_defaults=True, include={"repeats", "jobs", "scheduler", "worker_setup"}
        )
        for name, value in (chosen | ({"max_cost": self.max_cost} if self.max_cost else {})).items():
            words += [f"--{name.replace('_', '-')}", str(value)]
        given = given_for(self.repo, self.settings) if self.settings else {}
        flags = as_flags({name: value for name, value in given.items() if name not in NOT_FLAGS})
        return list(map(project_masker(self.repo, self.settings).mask, [*words, *flags]))
